package main

import (
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops/policies"
)

func init() { register(groupStart, (*cli).initCommand) }

func (c *cli) initCommand() *cobra.Command {
	var folder string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create a repository",
		Long: `Create the policy and ledger databases, and the repository's keys, in .smctl.

Without --policy you get a one-person starter, in which you approve your own changes.`,
		Example: `  smctl init
  smctl init --policy examples/policy --repo /srv/scopememory`,
		Args: positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.repoFlag = c.newRepo()
			created, err := policies.Init(cmd.Context(), c.repo(), folder, c.openKeyring)
			if err != nil {
				return err
			}
			return c.show(created, func(p *printer) { c.printCreated(p, created) })
		},
	}
	cmd.Flags().StringVar(&folder, "policy", "", "the `folder` of policy files to start from")
	return cmd
}

func (c *cli) printCreated(p *printer, created repository.Created) {
	p.line("Created a repository in %s, at commit %s.", repository.HomeOf(c.repo()), wording.Short(created.Commit))
	if created.Owner != "" {
		p.line("You are %s, in the team %q, with the agent %q. You approve your own changes.", created.Owner, created.Team, created.Agent)
	}
	if created.OwnerKey != "" {
		p.line("You had no SSH key at hand, so commands sign with a new one: %s", created.OwnerKey)
	}
	if created.Warning != "" {
		p.warn("no change can be approved: %s, and create the repository again.", created.Warning)
	} else if created.Keyless {
		p.note("no user has `keys`, so nobody can delegate or approve with smctl. To do so, add some and create the repository again.")
	}
	p.line("Next: `smctl export policy` writes the policy as files, and `smctl serve` starts the daemon.")
}
