package main

import (
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/review"
)

func init() { register(groupReview, (*cli).diffCommand) }

// diffResult puts the diff's own fields at the top, where scripts look for them.
type diffResult struct {
	*replay.DiffReport
	Review *review.Review `json:"review"`
}

func (c *cli) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "diff BRANCH",
		Short:   "Show what a branch would change, in terms of access",
		Example: "  smctl diff more-issues",
		Args:    positional, ValidArgsFunction: c.completeBranch,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := app.Inspect.Do(cmd.Context(), c.client(), args[0])
			if err == nil {
				err = r.Unmergeable()
			}
			if err != nil {
				return err
			}
			standing := *r
			standing.Diff = nil
			return c.show(diffResult{r.Diff, &standing}, func(p *printer) {
				printRequest(p, r)
				printDiff(p, r.Diff)
				printStanding(p, r)
			})
		},
	}
}

func printDiff(p *printer, diff *replay.DiffReport) {
	for _, change := range diff.Changes {
		p.line("%s", change.Text)
	}
	p.line("Widens access: %s", diff.Widens)
}
