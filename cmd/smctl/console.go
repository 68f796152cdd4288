package main

import (
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/ops/sessions"
)

func init() { register(groupReview, (*cli).consoleCommand) }

func (c *cli) consoleCommand() *cobra.Command {
	var url string
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs you in to the review console",
		Long: `Sign for a link to the running daemon's console. It works once, within ten minutes,
and whoever opens it acts as you.`,
		Example: "  smctl console",
		Args:    positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return perform(c, cmd, sessions.ConsoleLink, url, func(p *printer, link authority.Link) {
				c.err.line("This link signs %s in, once, until %s:", link.User, link.Expires)
				p.line("%s", link.URL)
			})
		},
	}
	cmd.Flags().StringVar(&url, "url", "", "the `URL` of a daemon that shares the database (default: this repository's daemon)")
	return cmd
}
