package repository

import (
	"context"
	"errors"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/review"
)

// Push pushes the policy and then, if asked, the ledger as it stood before, so that the remote has every commit that it cites.
func (r *Repository) Push(ctx context.Context, t *dolt.Transfer, ledger bool, policy func(*review.Exchange) error) error {
	if ledger {
		if err := errors.Join(r.Checkpoint(ctx), r.Store.CommitLedger(ctx)); err != nil {
			return err
		}
	}
	if err := r.Gate.Exchange(ctx, t, policy); err != nil || !ledger {
		return err
	}
	return t.PushLedger()
}
