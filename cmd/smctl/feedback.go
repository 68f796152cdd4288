package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/advice/learning"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/audit"
)

func init() { register(groupHistory, (*cli).feedbackCommand) }

func (c *cli) feedbackCommand() *cobra.Command {
	return &cobra.Command{
		Use: "feedback", Short: "List what agents said of their access", Example: "  smctl feedback", Args: positional,
		Long: "List the reports that agents made with auth.submit_workflow_feedback. They are the agents' own words, and grant nothing.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return performList(c, cmd, audit.ListFeedback, ops.None{}, "feedback", printFeedback)
		},
	}
}

func printFeedback(p *printer, feedback []learning.Feedback) {
	var rows [][]any
	for _, f := range feedback {
		rows = append(
			rows,
			[]any{f.Session, cmp.Or(f.Recipe, "-"), f.Outcome, cmp.Or(clean(f.Missing), "-"), cmp.Or(clean(f.Unneeded), "-"), f.Comment},
		)
	}
	p.list([]string{"SESSION", "RECIPE", "OUTCOME", "MISSING", "UNNEEDED", "COMMENT"}, rows, "No agent has given feedback.")
}
