package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/review/report"
)

func init() { register(groupReview, (*cli).replayCommand) }

// listedCalls is how many changed calls the text form lists, unless --limit says otherwise.
const listedCalls = 20

type replayFlags struct {
	options replay.Options
	shard   string
	proof   string
	merge   bool
}

func (c *cli) replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay BRANCH",
		Short: "Show what a branch would have done to the recorded calls",
		Long: `Run every recorded session again, under main and under main merged with the branch,
and report the calls that would get further (gained) or less far (lost).`,
		Example: `  smctl replay more-issues
  smctl replay more-issues --proof p42
  smctl replay more-issues --team sales --since 7d --coverage
  smctl replay more-issues --shard 1/2 --json > 1.json
  smctl replay --merge 1.json 2.json`,
		ValidArgsFunction: c.completeBranch,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.runReplay(cmd, args, &f) },
	}
	flags := cmd.Flags()
	flags.Var(timeFlag{&f.options.Filter.Since}, "since", "count only calls from this date, time or age, like 2030-01-31 or 7d")
	flags.Var(timeFlag{&f.options.Filter.Until}, "until", "count only calls before this date, time or age")
	flags.StringVar(&f.options.Filter.Team, "team", "", "count only this `team`'s sessions")
	flags.StringVar(&f.options.Filter.Recipe, "recipe", "", "count only the sessions of this `recipe`")
	flags.BoolVar(&f.options.Coverage, "coverage", false, "list every rule and step that history never exercised")
	flags.IntVarP(&f.options.Limit, "limit", "n", 0, "list this many changed calls (default 20, or 1000 with --json)")
	flags.StringVar(&f.shard, "shard", "", "replay only part `i/n` of history")
	flags.StringVar(&f.proof, "proof", "", "show this call's proofs under both policies, by its `id`")
	flags.BoolVar(&f.merge, "merge", false, "merge the shards' JSON reports that the arguments name")
	for _, other := range []string{"since", "until", "team", "recipe", "coverage", "shard"} {
		cmd.MarkFlagsMutuallyExclusive("merge", "proof", other)
	}
	return cmd
}

func (c *cli) runReplay(cmd *cobra.Command, args []string, f *replayFlags) error {
	if cmd.Flags().Changed("limit") && (f.options.Limit < 1 || f.options.Limit > replay.MaxLimit) {
		return fmt.Errorf("--limit is from 1 to %d; the totals are exact whatever it is", replay.MaxLimit)
	}
	if f.options.Limit == 0 && !c.json {
		f.options.Limit = listedCalls
	}
	if f.merge {
		return c.mergeReplays(args, f.options.Limit)
	}
	if err := positional(cmd, args); err != nil {
		return err
	}
	if f.proof != "" {
		return perform(c, cmd, reviewing.CompareProofs, reviewing.CompareRequest{Branch: args[0], Proof: f.proof}, printComparison)
	}
	if f.shard != "" {
		if err := f.options.Shard.UnmarshalText([]byte(f.shard)); err != nil {
			return err
		}
	}
	text := func(p *printer, r *replay.Report) {
		printReplay(p, r)
		if len(r.Changes) > 0 {
			p.line("\nSee a call's two proofs with `smctl replay %s --proof %s`.", args[0], r.Changes[0].Proof)
		}
	}
	hadHistory := func(r *replay.Report) bool { return r.MissingHistory == "" }
	return performCheck(c, cmd, reviewing.Replay, reviewing.ReplayRequest{Branch: args[0], Options: f.options}, text, hadHistory)
}

func (c *cli) mergeReplays(paths []string, limit int) error {
	if len(paths) == 0 {
		return errors.New("usage: smctl replay --merge FILE...; name each shard's JSON report")
	}
	parts := make([]*replay.Report, len(paths))
	for i, path := range paths {
		file, err := c.readFile(path)
		if err != nil {
			return err
		}
		if parts[i], err = replay.ReadShard(file.Data); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if limit > 0 {
			parts[i].Limit = min(parts[i].Limit, limit)
		}
	}
	whole, err := replay.MergeShards(parts)
	if err != nil {
		return err
	}
	return c.show(whole, func(p *printer) { printReplay(p, whole) })
}

func printReplay(p *printer, r *replay.Report) {
	p.report(max(reportRows, len(r.Changes))).Section(report.ReplaySection(r))
}

// report returns a renderer that draws the printer's tables, of at most some rows.
func (p *printer) report(maxRows int) report.Text {
	tones := map[string]tone{string(replay.Gained): yellow, string(replay.Indeterminate): bold, string(replay.Lost): red}
	return report.Text{Out: p, Rows: maxRows, Table: func(header []string, cells [][]string) {
		rows := make([][]any, len(cells))
		for i, row := range cells {
			for _, cell := range row {
				rows[i] = append(rows[i], p.paint(tones[cell], cell))
			}
		}
		p.table(strings.Fields(strings.ToUpper(strings.Join(header, " "))), rows)
	}}
}
