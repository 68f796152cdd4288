package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory"
	"github.com/scopememory/scopememory/ci"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops/mirror"
	"github.com/scopememory/scopememory/review/report"
)

func init() { register(groupReview, (*cli).ciCommand) }

func (c *cli) ciCommand() *cobra.Command {
	return parent("ci", "Check pull requests in GitHub Actions", c.ciInitCommand(),
		c.ciJobCommand("check", "Check the pull request that started a workflow (the Action runs this)", (*ci.Job).Check),
		c.ciJobCommand("verify", "Verify the published history, and look for drift (the Action runs this)", (*ci.Job).Verify))
}

func (c *cli) ciInitCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Write the workflows into a git clone of the policy repository",
		Long: `Write the workflows into a git clone of the policy repository, with the Action,
and this smctl's source for the Action to build.
The workflows accept only the history of the repository that --repo names.`,
		Example: "  smctl ci init ../policy",
		Args:    positional,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			var result struct {
				Files []string `json:"files"`
				First string   `json:"first,omitzero"`
			}
			if result.First, err = repository.FirstCommit(c.repo()); err != nil {
				return err
			}
			options := ci.InitOptions{First: result.First, Force: force}
			if options.LedgerPublished, err = mirror.PublishesLedger(c.repo()); err != nil {
				return err
			}
			if result.Files, err = ci.Init(args[0], scopememory.Source, options); err != nil {
				return err
			}
			return c.show(result, func(p *printer) {
				for _, file := range result.Files {
					p.line("Wrote %s", file)
				}
				p.line("Commit them to the default branch, and give .github/ a code owner.")
				if result.First == "" {
					p.line(
						"%s holds no repository, so set the GitHub variable %s to your first commit, the last in `smctl log --json`.",
						c.repo(), ci.FirstCommitVariable)
				}
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace workflows that hold other text")
	return cmd
}

func (c *cli) ciJobCommand(name, short string, run func(*ci.Job, context.Context) error) *cobra.Command {
	job := &ci.Job{Getenv: os.Getenv, Log: c.out.w, Clone: mirror.CloneForCI}
	var failOn []string
	cmd := &cobra.Command{
		Use: name, Short: short, Example: "  smctl ci " + name + ` --first "$FIRST_COMMIT"`, Args: positional,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if job.FailOn, err = report.ParseFailOn(failOn); err != nil {
				return err
			}
			return run(job, cmd.Context())
		},
	}
	cmd.Flags().StringVar(&job.First, "first", "", "the first `commit`, which all history must verify back to")
	allowEmpty(cmd, "first") // the job then says which variable to set
	if name == "check" {
		failOnFlag(cmd, &failOn)
	} else {
		cmd.Flags().BoolVar(&job.LedgerOptional, "ledger-optional", false, "pass although the ledger is not published, or is behind")
	}
	return cmd
}
