package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/ops/sessions"
	"github.com/scopememory/scopememory/rules"
)

func init() { register(groupOperate, (*cli).keyCommand) }

func (c *cli) keyCommand() *cobra.Command {
	return parent("key", "Create and list API keys", c.keyCreateCommand(), c.keyListCommand())
}

func (c *cli) keyCreateCommand() *cobra.Command {
	var request sessions.KeyRequest
	cmd := &cobra.Command{
		Use:   "create --team T --scope S",
		Short: "Create an API key, and print it once",
		Long: `Create an API key for one team's memory and audit trail. It cannot authorize tool calls.
Reviewers may create keys for any team, and approvers for their own. Only reviewers may
give the scope admin. Only the key goes to standard output; "smctl revoke ID" revokes it.`,
		Example: "  smctl key create --team sales --scope memory:read --scope memory:write --name wiki-sync --ttl 90d",
		Args:    positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return perform(c, cmd, sessions.CreateKey, request, func(p *printer, key sessions.CreatedKey) {
				c.err.line("Key %s of team %s. Scopes: %s. Expires: %s.", key.ID, key.Team, key.Scopes, timeOrNever(key.Expires))
				c.err.line("Copy it now: it is not shown again.")
				p.line("%s", key.Secret)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Team, "team", "", "the `team` that the key belongs to")
	flags.StringSliceVar(&request.Scopes, "scope", nil, "a `scope`: memory:read, memory:write, graph:write, audit:read or admin; repeat it")
	flags.StringVar(&request.Name, "name", "", "a `label` that says what the key is for")
	flags.Var(durationFlag{&request.TTL}, "ttl", "how long the key lasts (default: until it is revoked)")
	require(cmd, "team", "scope")
	return cmd
}

func (c *cli) keyListCommand() *cobra.Command {
	var team string
	cmd := &cobra.Command{
		Use: "list", Short: "List the API keys", Example: "  smctl key list --team sales", Args: positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return perform(c, cmd, sessions.ListKeys, team, func(p *printer, list sessions.KeyList) {
				var rows [][]any
				for _, k := range list.Keys {
					rows = append(rows, []any{k.ID, k.Status, k.Team, k.Scopes, k.CreatedBy, timeOrNever(k.Expires), cmp.Or(k.Name, "-")})
				}
				p.list([]string{"KEY", "STATUS", "TEAM", "SCOPES", "CREATOR", "EXPIRES", "NAME"}, rows, "No API keys.")
			})
		},
	}
	cmd.Flags().StringVar(&team, "team", "", "only this `team`'s")
	return cmd
}

func timeOrNever(t rules.Time) string {
	if t == 0 {
		return "never"
	}
	return t.String()
}
