// Package learning joins package recipes to a repository. It reads sessions
// from the ledger, commits what was learned as proposals, and turns predictions
// into requests. Like recipes, it only proposes.
package learning

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// DefaultWindow is how far back the ledger is read, unless the user says otherwise.
const DefaultWindow = rules.Duration(90 * 24 * time.Hour)

// sessionsPerRead bounds the records that are in memory at once.
const sessionsPerRead = 256

// Runs visits the sessions that a filter picks, oldest first.
func Runs(ctx context.Context, store *dolt.Store, filter proofs.SessionFilter, now rules.Time, visit func(*recipes.Run)) error {
	var ids []string
	err := store.Sessions(ctx, filter, func(row proofs.SessionRow) error {
		if row.Imported {
			visit(&recipes.Run{ID: row.ID, Team: row.Team, Imported: true}) // it is only counted
		} else {
			ids = append(ids, row.ID)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return RunsOf(ctx, store, ids, now, visit)
}

// RunsOf visits some root sessions, in the order given.
func RunsOf(ctx context.Context, store *dolt.Store, ids []string, now rules.Time, visit func(*recipes.Run)) error {
	var snapshot *rules.Snapshot
	for batch := range slices.Chunk(ids, sessionsPerRead) {
		records, err := store.Records(ctx, batch...)
		if err != nil {
			return err
		}
		bySession := map[string][]*proofs.Record{}
		for _, record := range records {
			bySession[record.Subject] = append(bySession[record.Subject], record)
		}
		for _, id := range batch {
			run, err := recipes.RunOf(bySession[id], now)
			if err != nil {
				return fmt.Errorf("session %s: %w; run `smctl verify`", id, err)
			}
			if commit := bySession[id][0].Commit; run.Recipe != "" {
				if snapshot == nil || snapshot.Commit != commit {
					if snapshot, err = store.Snapshot(ctx, commit); err != nil {
						return err
					}
				}
				run.Offered = snapshot.Policy.Recipes[run.Recipe].Steps
			}
			visit(run)
		}
	}
	return nil
}
