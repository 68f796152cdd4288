package main

import (
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops/upkeep"
)

func init() { register(groupOperate, (*cli).salvageCommand) }

func (c *cli) salvageCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "salvage",
		Short: "Go on after the ledger's journal was damaged",
		Long: `Keep the damaged journal and its intact records. Then end every session, revoke every API key,
replace the token key and sign everyone out, so that nothing that a lost record spent or revoked
comes back. If the journal is not damaged, nothing changes.`,
		Example: "  smctl salvage",
		Args:    positional,
		RunE: func(cmd *cobra.Command, _ []string) error {
			recovery, err := upkeep.Salvage(cmd.Context(), c.repo())
			if err != nil {
				return err
			}
			result := struct {
				Recovery *authority.Recovery `json:"recovery"`
			}{recovery}
			return c.show(result, func(p *printer) {
				if recovery == nil {
					p.line("The journal is not damaged. Nothing was changed.")
					return
				}
				p.line(
					"Kept the first %s. Ended %s, revoked %s, and signed everyone out.",
					wording.Count(int(recovery.KeptThrough), "record"),
					wording.Count(recovery.EndedSessions, "live session"),
					wording.Count(recovery.RevokedKeys, "API key"),
				)
				p.line("The damaged files are in %s.", repository.HomeOf(c.repo()).Path(recovery.Folder))
				p.line("Next: `smctl verify`. Then repeat any review, or change of memory, from the last seconds before the crash.")
			})
		},
	}
}
