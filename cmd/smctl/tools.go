package main

import (
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/app"
)

func init() { register(groupPolicy, (*cli).toolsCommand) }

func (c *cli) toolsCommand() *cobra.Command {
	return parent("tools", "Draft catalogue entries for a server's tools", c.toolsImportCommand())
}

func (c *cli) toolsImportCommand() *cobra.Command {
	var request app.ToolsRequest
	cmd := &cobra.Command{
		Use:   "import FILE --server S --branch B",
		Short: "Draft tool entries from an MCP tools/list result",
		Long: `Draft an entry for each tool on a branch. A tool that says it only reads gets the
scope S:read and low risk; the others get S:write, and high risk unless their hints say
otherwise. Tools that the branch has already keep what reviewers decided.`,
		Example: `  smctl tools import github-tools.json --server github --branch add-github --team platform --agent coder`,
		Args:    positional,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if request.File, err = c.readFile(args[0]); err != nil {
				return err
			}
			return perform(c, cmd, app.ImportTools, request, func(p *printer, result app.ToolsResult) {
				p.line("Read %d tools of %s: %d new, %d updated, %d unchanged.", result.Tools, request.Server, len(result.Added), len(result.Updated), result.Unchanged)
				printProposed(p, result.Proposed)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Server, "server", "", "the server's `name`, which starts each tool's id")
	flags.StringVar(&request.Branch, "branch", "", "the `branch` to commit on")
	flags.StringSliceVar(&request.Teams, "team", nil, "also give this `team` the server's scopes")
	flags.StringSliceVar(&request.Agents, "agent", nil, "also give this `agent` the server's scopes")
	require(cmd, "server", "branch")
	return cmd
}
