package audit

import (
	"context"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/replay"
)

// SavedCheckpoint is a signed note that fixes the ledger through a position.
type SavedCheckpoint struct {
	Seq        uint64 `json:"seq"`
	Checkpoint string `json:"checkpoint"`
}

func (s *Service) saveCheckpoint(ctx context.Context, _ *ops.Caller, _ ops.None) (saved SavedCheckpoint, err error) {
	keys, err := s.Repo.Keys()
	if err != nil {
		return saved, err
	}
	if fault := s.Repo.LedgerFault(); fault != nil {
		return saved, fault
	}
	head, err := s.Repo.Store.Head(ctx)
	if err != nil {
		return saved, err
	}
	signed, err := proofs.SignCheckpoint(head, keys.Repository)
	return SavedCheckpoint{head.Seq, signed}, err
}

func (s *Service) exportLedger(ctx context.Context, caller *ops.Caller, options replay.ExportOptions) (ops.None, error) {
	options.Progress = caller.Progress
	return ops.None{}, replay.Export(ctx, s.Repo.Store, caller.Output, options)
}
