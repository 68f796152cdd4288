package main

import (
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/review/report"
)

func init() { register(groupReview, (*cli).shadowCommand) }

func (c *cli) shadowCommand() *cobra.Command {
	var stop bool
	cmd := &cobra.Command{
		Use:   "shadow BRANCH",
		Short: "Decide live calls under a branch too, and change nothing",
		Long: `Have the running daemon decide each call under main merged with the branch too, with its whole arguments.
No call is affected. Run it again to see the findings so far; check, diff and the console show them too.`,
		Example: `  smctl shadow more-issues
  smctl shadow more-issues --stop`,
		Args: positional, ValidArgsFunction: c.completeBranch,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := reviewing.ShadowRequest{Branch: args[0], Stop: stop}
			return perform(c, cmd, reviewing.Shadow, request, func(p *printer, findings *replay.ShadowReport) {
				printShadow(p, findings)
				if findings.Running {
					p.line("\nRun this again for the findings so far, and end it with `smctl shadow %s --stop`.", args[0])
				}
			})
		},
	}
	cmd.Flags().BoolVar(&stop, "stop", false, "stop, and keep the findings")
	return cmd
}

func printShadow(p *printer, findings *replay.ShadowReport) {
	if findings != nil {
		p.paragraph()
		p.report(reportRows).Section(report.ShadowSection(findings))
	}
}
