package main

import (
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/doctor"
)

func init() { register(groupOperate, (*cli).doctorCommand) }

func (c *cli) doctorCommand() *cobra.Command {
	var request app.ExamineRequest
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check keys, daemon, upstreams, credentials and hooks, and name each fix", Args: positional,
		Example: "  smctl doctor\n  smctl doctor --upstreams .mcp.json   # before there is a daemon",
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := doctor.Run(cmd.Context(), c.client(), request)
			tones := map[app.Health]tone{app.Healthy: green, app.Warning: yellow, app.Failed: red}
			if err := c.show(report, func(p *printer) {
				var rows [][]any
				for _, check := range report.Checks {
					rows = append(rows, []any{p.paint(tones[check.Status], check.Status), check.Area, check.Message})
				}
				p.table([]string{"STATUS", "AREA", "FINDING"}, rows)
			}); err != nil || report.OK {
				return err
			}
			return errFailed
		},
	}
	cmd.Flags().StringVar(&request.Upstreams, "upstreams", "", "check this `file` of MCP servers, if no daemon is running")
	cmd.Flags().StringVar(&request.Commands, "commands", "", "check this `file` of programs, if no daemon is running")
	return cmd
}
