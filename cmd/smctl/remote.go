package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/upkeep"
	"github.com/scopememory/scopememory/review"
)

func init() { register(groupOperate, (*cli).pushCommand, (*cli).pullCommand, (*cli).cloneCommand) }

func (c *cli) pushCommand() *cobra.Command {
	var request upkeep.TransferRequest
	cmd := &cobra.Command{
		Use:   "push [REMOTE]",
		Short: "Send main and the branches to a Dolt remote",
		Long:  "Send main and the branches to a Dolt remote: a folder or a git repository.\nThe last one that worked is the default. Keys never travel.",
		Example: `  smctl push /backups/policy --ledger
  smctl push git@github.com:example/policy.git --branch more-issues`,
		Args: positional,
		RunE: c.transfer(upkeep.Push, &request, "Pushed to"),
	}
	cmd.Flags().StringSliceVar(&request.Branches, "branch", nil, "send only this `branch`, beside main; repeat it")
	cmd.Flags().BoolVar(&request.Force, "force", false, "replace branches that others have changed there; never main")
	cmd.Flags().BoolVar(&request.Ledger, "ledger", false, "send the ledger too, with every goal and decision, and all team memory")
	return cmd
}

func (c *cli) pullCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "pull [REMOTE]",
		Short:   "Take main and the branches from a Dolt remote",
		Long:    "Take main and the branches from a Dolt remote. Its main is taken only if its approvals\nverify and it moves forward. A clone also takes the ledger, if the remote has one.",
		Example: "  smctl pull",
		Args:    positional,
		RunE:    c.transfer(upkeep.Pull, &upkeep.TransferRequest{}, "Pulled from"),
	}
}

func (c *cli) transfer(
	operation ops.Operation[upkeep.TransferRequest, upkeep.Transferred],
	request *upkeep.TransferRequest,
	done string,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 {
			if request.Remote, err = dolt.ParseRemote(args[0]); err != nil {
				return err
			}
		}
		text := func(p *printer, result upkeep.Transferred) {
			if len(result.Moves) == 0 && !result.Ledger {
				p.line("Nothing was new.")
			}
			printTransferred(p, done, result)
		}
		return performCheck(c, cmd, operation, *request, text, func(result upkeep.Transferred) bool {
			return !slices.ContainsFunc(result.Moves, func(move review.Move) bool { return move.Kept != "" })
		})
	}
}

func (c *cli) cloneCommand() *cobra.Command {
	var first string
	cmd := &cobra.Command{
		Use:   "clone REMOTE [DIR]",
		Short: "Copy a repository from a Dolt remote, and verify it",
		Long: `Copy a repository from a Dolt remote, and verify it.
A clone has no private key of the repository. It can propose, push, diff, replay,
check and verify, but not approve, merge or serve. DIR defaults to --repo.`,
		Example: "  smctl clone git@github.com:example/policy.git mine --first 8ub2jv1o0fk6l3qm7s9c4t5d2e1h0a6g",
		Args:    positional,
		RunE: func(cmd *cobra.Command, args []string) error {
			remote, err := dolt.ParseRemote(args[0])
			if err != nil {
				return err
			}
			result, err := upkeep.Clone(cmd.Context(), append(args, c.newRepo())[1], remote, first)
			if err != nil {
				return err
			}
			return c.show(result, func(p *printer) {
				printTransferred(p, "Cloned", result)
				if first == "" {
					p.line("That commit was taken on trust. Compare it with the one that `smctl push` printed.")
				}
			})
		},
	}
	cmd.Flags().StringVar(&first, "first", "", "refuse a repository whose first `commit` is another")
	return cmd
}

func printTransferred(p *printer, done string, result upkeep.Transferred) {
	var rows [][]any
	for _, move := range result.Moves {
		switch {
		case move.Kept != "":
			rows = append(rows, []any{move.Branch, p.paint(red, "kept: "+move.Kept)})
		case move.To == "":
			rows = append(rows, []any{move.Branch, "removed"})
		default:
			rows = append(rows, []any{move.Branch, "now at " + wording.Short(move.To)})
		}
	}
	if result.Ledger {
		rows = append(rows, []any{"(the ledger)", "now up to date"})
	}
	p.table(nil, rows)
	p.line("%s %s. The first commit is %s.", done, result.Remote, result.First)
}
