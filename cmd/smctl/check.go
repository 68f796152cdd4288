package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/review/report"
)

func init() { register(groupReview, (*cli).checkCommand) }

// reportRows bounds each list of a report's text form.
const reportRows = 50

var checkFormats = []string{"text", "json", "markdown", "junit"}

type checkFlags struct {
	format   string
	failOn   []string
	maxBytes int
}

// checkResult is a check with its verdict, for scripts.
type checkResult struct {
	OK       bool     `json:"ok"`
	Failures []string `json:"failures"`
	*report.Check
}

func (c *cli) checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check BRANCH",
		Short: "Validate, test, diff and replay a branch, as CI does",
		Long: `Merge the branch with main, then validate the result, run its tests, check whether it widens
access, and replay history under it. Missing approvals do not fail a check.`,
		Example: `  smctl check more-issues --fail-on gained,widens
  smctl check more-issues --format junit > check.xml`,
		Args: positional, ValidArgsFunction: c.completeBranch,
		RunE: func(cmd *cobra.Command, args []string) error { return c.runCheck(cmd, args[0], &f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "text", "text, json, markdown or junit")
	flags.StringSliceVar(&f.failOn, "fail-on", nil, "also fail on these `findings`: gained, lost, widens")
	flags.IntVar(&f.maxBytes, "max-bytes", 65_000, "cut Markdown's lists to fit this `size`")
	for flag, choices := range map[string][]string{"format": checkFormats, "fail-on": {"gained", "lost", "widens"}} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flags exist
	}
	return cmd
}

func (c *cli) runCheck(cmd *cobra.Command, branch string, f *checkFlags) error {
	format := strings.ToLower(f.format)
	failOn, err := report.ParseFailOn(f.failOn)
	switch {
	case err != nil:
		return err
	case !slices.Contains(checkFormats, format):
		return fmt.Errorf("there is no format %q; choose from %s", f.format, strings.Join(checkFormats, ", "))
	case c.json && cmd.Flags().Changed("format") && format != "json":
		return fmt.Errorf("--json and --format %s ask for two formats; give one", format)
	case f.maxBytes < report.MinMarkdownBytes:
		return fmt.Errorf("--max-bytes must be at least %d, to hold the totals", report.MinMarkdownBytes)
	}
	c.json = c.json || format == "json"
	check, err := app.Check.Do(cmd.Context(), c.client(), branch)
	if err != nil {
		return err
	}
	check.FailOn = failOn
	failures := check.Failures()
	err = c.show(checkResult{len(failures) == 0, failures, check}, func(p *printer) {
		switch format {
		case "markdown":
			p.write(report.Markdown(check, f.maxBytes))
		case "junit":
			p.failure = report.JUnit(p, check)
		default:
			p.report(reportRows).Check(check)
		}
	})
	if err == nil && len(failures) > 0 {
		return errFailed
	}
	return err
}
