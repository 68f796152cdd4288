package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/host/project"
	"github.com/scopememory/scopememory/internal/host/setup"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/policies"
)

func init() { register(groupStart, (*cli).setupCommand) }

func (c *cli) setupCommand() *cobra.Command {
	var request setup.Setup
	var yes bool
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Govern the project in the current folder",
		Long: `Find the MCP servers that Claude Code and Codex have here, start them to read their tools,
show what will run unasked and what will ask, and take one confirmation. Then start your
agent with smctl run.

It is safe to run again, and in other projects. The repository is kept outside the project.`,
		Example: `  smctl setup && smctl run -- claude
  smctl setup --yes --allow read --upstreams servers.json`,
		Args: positional,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !slices.Contains([]string{"", "read", "edit", "asked"}, request.Allow) {
				return usageError(cmd, errors.New("--allow is read, edit or asked"))
			}
			if _, isTerminal := terminalOf(c.stdin); !isTerminal && !yes {
				return errors.New("there is no terminal to confirm on; run this in one, or pass --yes")
			}
			if request.Dir, err = os.Getwd(); err != nil {
				return err
			}
			dialogue := &setupDialogue{cli: c, p: c.out, yes: yes}
			if c.json {
				dialogue.p = c.err
			}
			request.Store, request.Repository, request.KeyFile = project.UserStore(), c.namedRepo(), c.keyPath()
			request.Person, request.Open = dialogue, c.openOrCreate
			plan, err := request.Do(cmd.Context())
			if err != nil {
				return err
			}
			return c.showCheck(plan, plan.Waiting == "", func(p *printer) { printSetUp(p, plan) })
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&yes, "yes", "y", false, "confirm without asking")
	flags.StringVar(&request.Upstreams, "upstreams", "", "take the servers of this `file`, shaped like .mcp.json, in place of the hosts'")
	flags.StringVar(
		&request.Allow,
		"allow",
		"",
		"the `level` that runs unasked in the project: read, edit or asked (default: as before, or edit)",
	)
	flags.StringVar(&request.Team, "team", "", "the `team` that you act in (default: your only one)")
	return cmd
}

// openOrCreate makes the repository in a folder this command's own, and creates it if there is none.
func (c *cli) openOrCreate(ctx context.Context, repo string) (ops.Client, error) {
	c.repoFlag, c.keyring = repo, nil
	exists := func() bool {
		_, err := os.Lstat(string(repository.HomeOf(repo)))
		return err == nil
	}
	if !exists() {
		_, err := policies.Init(ctx, repo, "", c.openKeyring)
		if err != nil && !exists() { // the setup of another project may have come first
			return nil, err
		}
	}
	return c.client(), nil
}

func printSetUp(p *printer, plan *setup.Plan) {
	p.paragraph()
	switch {
	case plan.Waiting != "":
		p.line("The branch %s is not merged yet: %s", plan.Branch, plan.Waiting)
		p.line("Once a reviewer has run `smctl approve %s --merge`, start your agent with `smctl run -- claude`.", plan.Branch)
		return
	case plan.Settled:
		p.line("This project is set up already, and nothing has changed.")
	default:
		p.line("%s The repository is in %s.", p.paint(green, "Done."), tilde(cmp.Or(plan.MoveTo, plan.Project.Repository)))
	}
	p.line("  smctl run -- claude   starts your agent (or: smctl run -- codex)")
	p.line("  smctl watch           answers its requests, in another terminal")
}
