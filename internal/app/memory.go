package app

import (
	"context"

	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/internal/ledger"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// memoryRepository is the repository as package memory uses it.
type memoryRepository struct{ *App }

func (r memoryRepository) Record(ctx context.Context, subject, eventType string, data func(now rules.Time) any) error {
	return r.Ledger.Do(ctx, func(tx *ledger.Tx) error { return tx.Record(subject, eventType, data(tx.Now)) })
}

func (r memoryRepository) Records(ctx context.Context, subject string) ([]*proofs.Record, error) {
	return r.Store.Records(ctx, subject)
}

// CatchUp returns once the ledger's listeners have seen all that other daemons have stored.
func (a *App) CatchUp(ctx context.Context) error {
	if !a.Store.Shared() {
		return nil
	}
	return a.Ledger.Sync(ctx)
}

func (r memoryRepository) RecipeOf(ctx context.Context, team, session string) (recipe string) {
	if session != "" {
		_ = r.Grants.View(ctx, session, func(scene *grants.Scene) error { // a host's own id for a session is no error
			if scene.Session.Team == team {
				recipe = scene.Session.Recipe
			}
			return nil
		})
	}
	return recipe
}

func (r memoryRepository) HoldsSecret(text string) bool {
	return secrets.Contains(text) || r.Broker.Scrubber().Text(text) != text
}
