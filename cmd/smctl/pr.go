package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/mirror"
	"github.com/scopememory/scopememory/review/github"
)

func init() { register(groupReview, (*cli).prCommand) }

func (c *cli) prCommand() *cobra.Command {
	return parent("pr", "Review requests and proposals as GitHub pull requests",
		c.prSetupCommand(), c.prOpenCommand(), c.prSyncCommand(), c.prStatusCommand())
}

func (c *cli) prSetupCommand() *cobra.Command {
	settings, off := &github.Settings{}, false
	cmd := &cobra.Command{
		Use:   "setup [OWNER/NAME]",
		Short: "Name the GitHub repository that mirrors this one",
		Long:  "Name the GitHub repository that mirrors this one.\nsmctl signs in as the App, or else with " + github.TokenVariable + ", which the daemon needs too.\nEach run replaces all the settings.",
		Example: `  smctl pr setup example/policy
  smctl pr setup example/policy --url https://github.example.com --app-id 1234 --app-key app.pem`,
		Args: positional,
		RunE: func(cmd *cobra.Command, args []string) error {
			if off == (len(args) == 1) {
				return usageError(cmd, errors.New("name the repository as OWNER/NAME, or pass --off alone"))
			}
			var result struct {
				Repository string `json:"repository"`
				Login      string `json:"login"`
			}
			if off {
				settings = nil
			} else {
				settings.Repository, result.Repository = args[0], args[0]
			}
			var err error
			if result.Login, err = mirror.SetUpMirror(cmd.Context(), c.repo(), settings); err != nil {
				return err
			}
			return c.show(result, func(p *printer) {
				if off {
					p.line("The mirror is off. Restart the daemon if one runs.")
				} else {
					p.line("%s will mirror this repository, as %s. Run `smctl pr sync`, or restart the daemon if one runs.",
						result.Repository, result.Login)
				}
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&settings.URL, "url", "", "the `address` of a GitHub Enterprise site")
	flags.Int64Var(&settings.AppID, "app-id", 0, "act as the GitHub App with this `id`")
	flags.StringVar(&settings.AppKey, "app-key", "", "the App's private key `file`")
	flags.BoolVar(&settings.PublishLedger, "publish-ledger", false,
		"let all who can read the repository read every goal and decision, and all team memory")
	flags.BoolVar(&settings.ShowArguments, "show-arguments", false,
		"show the arguments of requests for one write or high-risk call, so that they can be approved on GitHub")
	flags.Var(durationFlag{&settings.Poll}, "poll", "how often the daemon reads GitHub (default "+github.DefaultPoll.String()+")")
	flags.BoolVar(&off, "off", false, "stop mirroring")
	return cmd
}

func (c *cli) prOpenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "open BRANCH", Short: "Give a branch a pull request", Example: "  smctl pr open more-issues",
		Args: positional, ValidArgsFunction: c.completeBranch,
		RunE: func(cmd *cobra.Command, args []string) error {
			return perform(c, cmd, mirror.OpenPull, args[0], func(p *printer, pull mirror.OpenedPull) { p.line("%s", pull.URL) })
		},
	}
}

func (c *cli) prSyncCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "sync",
		Short:   "Bring GitHub and this repository into step, once",
		Long:    "Import people's pull requests, take reviews to the gate, make git follow main,\nand open and close pull requests. A daemon does the same by itself.",
		Example: "  smctl pr sync",
		Args:    positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			synced, err := mirror.SyncPulls.Do(cmd.Context(), c.client(), ops.None{})
			if err != nil {
				return err
			}
			err = c.show(synced, func(p *printer) {
				var rows [][]any
				for _, action := range synced.Actions {
					rows = append(rows, []any{action.Did, action.Branch, strings.TrimSpace(action.URL + " " + action.Detail)})
				}
				p.table(nil, rows)
				if len(rows) == 0 && synced.Error == "" {
					p.line("Both sides are in step.")
				}
			})
			if synced.Error != "" {
				return errors.New(synced.Error)
			}
			return err
		},
	}
}

func (c *cli) prStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show pull requests, the reviews that count, and drift", Example: "  smctl pr status", Args: positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return performCheck(c, cmd, mirror.PullStatus, ops.None{}, printPullStatus,
				func(status *github.Status) bool { return status.Drift == nil })
		},
	}
}

func printPullStatus(p *printer, status *github.Status) {
	var rows [][]any
	for _, pull := range status.Pulls {
		rows = append(rows, []any{pull.Branch, pull.State, pull.Approvers, pull.URL})
	}
	p.list([]string{"BRANCH", "PULL REQUEST", "APPROVED BY", "URL"}, rows, "No branch awaits review.")
	for _, pull := range status.Pulls {
		for _, note := range pull.Notes {
			p.line("%s: %s", pull.Branch, note)
		}
	}
	switch {
	case status.Drift != nil:
		p.line("%s %s. None of it is in force; `smctl pr sync` restores the files.", p.paint(red, "Drift:"), status.Drift)
	case status.Behind:
		p.line("%s has yet to follow main; `smctl pr sync` does that.", status.Repository)
	default:
		p.line("%s holds what is in force.", status.Repository)
	}
	if status.Undone != nil {
		p.line("The last drift, now undone: %s.", status.Undone)
	}
}
