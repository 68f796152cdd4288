package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/review"
)

func init() { register(groupHistory, (*cli).logCommand, (*cli).blameCommand) }

func (c *cli) logCommand() *cobra.Command {
	var request reviewing.LogRequest
	cmd := &cobra.Command{
		Use:   "log",
		Short: "List the commits of main, with who approved them",
		Example: `  smctl log
  smctl log --proposals -n 0 --json`,
		Args: positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return performList(c, cmd, reviewing.Log, request, "commits", printLog)
		},
	}
	cmd.Flags().IntVarP(&request.Limit, "limit", "n", 50, "how many commits to list; 0 lists all")
	cmd.Flags().BoolVar(&request.OnlyProposals, "proposals", false, "leave out the commits that only add or prune grants")
	return cmd
}

func printLog(p *printer, entries []review.Entry) {
	var rows [][]any
	for _, entry := range entries {
		rows = append(rows, []any{p.paint(yellow, wording.Short(entry.Commit)), entry.At, approvedBy(entry), entry.Subject})
	}
	p.table([]string{"COMMIT", "WHEN", "APPROVED BY", "CHANGE"}, rows)
}

func approvedBy(entry review.Entry) string {
	if entry.Merge == nil || len(entry.Merge.Approvals) == 0 {
		return "-"
	}
	var people []string
	for _, approval := range entry.Merge.Approvals {
		people = append(people, fmt.Sprintf("%s (%s)", approval.User, approval.Method))
	}
	return strings.Join(people, ", ")
}

func (c *cli) blameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "blame [NAME]",
		Short: "Show who approved some access, when, and on what evidence",
		Long: `List every commit that changed a recipe, tool, resource, user, team, agent, rule file
or grant. Without a name, show the last change of every entry.`,
		Example: `  smctl blame renewal-prep
  smctl blame slack_channel:ext-partners
  smctl blame grants`,
		Args: positional,
		RunE: func(cmd *cobra.Command, args []string) error {
			return performList(c, cmd, reviewing.Blame, strings.Join(args, ""), "entries", printBlame)
		},
	}
}

func printBlame(p *printer, found []review.Attribution) {
	var rows [][]any
	for _, a := range found {
		rows = append(
			rows,
			[]any{
				strings.TrimSuffix(a.Section+"/"+a.Name, "/"),
				p.paint(yellow, wording.Short(a.Commit)),
				a.At,
				approvedBy(a.Entry),
				evidenceOf(a.Entry),
			},
		)
	}
	p.table([]string{"ENTRY", "COMMIT", "WHEN", "APPROVED BY", "EVIDENCE"}, rows)
}

func evidenceOf(entry review.Entry) string {
	if entry.Merge == nil {
		return "part of the first commit"
	}
	e := entry.Merge.Evidence
	if entry.Merge.Kind != review.KindProposal {
		return entry.Subject
	}
	history := "no history to replay"
	if e.Replayed > 0 {
		history = fmt.Sprintf("of %s, %d gained, %d lost, %d indeterminate",
			wording.Count(e.Replayed, "call"), e.Gained, e.Lost, e.Indeterminate)
	}
	return fmt.Sprintf("%s; widens: %s; %s passed; %s", entry.Subject, e.Widens, wording.Count(e.TestsPassed, "test"), history)
}
