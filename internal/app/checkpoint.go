package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/ledger"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// Checkpoint signs the end of the ledger, if it has grown, and pins that outside the databases.
func (a *App) Checkpoint(ctx context.Context) error {
	a.pinsMu.Lock()
	last := a.checkpointed
	a.pinsMu.Unlock()
	if writable := a.Keys != nil && a.ledgerFault == nil; !writable || a.Ledger.Head().Seq == last {
		return nil
	}
	var signed string
	err := a.Ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		if signed, err = proofs.SignCheckpoint(tx.Head(), a.Keys.Repository); err != nil {
			return err
		}
		last = tx.Head().Seq + 1
		return tx.Record(proofs.CheckpointSubject, proofs.CheckpointEvent, signed)
	})
	if err != nil {
		return err
	}
	return a.pin(func(p *pins) { p.Checkpoint, a.checkpointed = signed, last })
}

// PinnedCheckpoint returns the last checkpoint that was signed here, or "".
func (a *App) PinnedCheckpoint() string {
	a.pinsMu.Lock()
	defer a.pinsMu.Unlock()
	return a.pins.Checkpoint
}

// LedgerFault returns why the ledger may be read but not written, or nil.
func (a *App) LedgerFault() error { return a.ledgerFault }

// checkLedgerPin stops all writing if the ledger was cut or rewritten: that could
// bring back spent grants and revoked sessions.
func (a *App) checkLedgerPin(ctx context.Context) error {
	if a.pins.Checkpoint == "" {
		return nil
	}
	pinned, err := proofs.OpenCheckpoint(a.pins.Checkpoint, a.Keys.Public())
	if err != nil {
		return fmt.Errorf("%s: %w", a.Home.Path(pinsFile), err)
	}
	stored, err := a.Store.HeadAt(ctx, pinned.Seq)
	if err != nil && !errors.Is(err, dolt.ErrNotFound) {
		return err
	}
	if stored.Hash != pinned.Hash {
		a.ledgerFault = rules.Refusef("the ledger no longer holds record %d as it was signed, so it was cut or rewritten; run `smctl verify`, and restore a backup", pinned.Seq)
		a.Ledger.Refuse(a.ledgerFault)
	}
	return nil
}
