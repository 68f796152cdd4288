// Package learning joins package recipes to a repository. It reads sessions
// from the ledger, commits what was learned as proposals, and turns predictions
// into requests. Like recipes, it only proposes.
package learning

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// DefaultWindow is how far back the ledger is read, unless the user says otherwise.
const DefaultWindow = rules.Duration(90 * 24 * time.Hour)

const (
	// sessionsPerRead bounds the records that are in memory at once.
	sessionsPerRead = 256
	// sessionsPerQuery is small because Dolt takes long to plan a query with a long list.
	sessionsPerQuery = 32
)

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
		bySession, err := recordsOf(ctx, store, batch)
		if err != nil {
			return err
		}
		for _, id := range batch {
			run, err := recipes.RunOf(bySession[id], now)
			if err != nil {
				return fmt.Errorf("session %s: %w; run `smctl verify`", id, err)
			}
			start := bySession[id][0]
			if snapshot == nil || snapshot.Commit != start.Commit {
				if snapshot, err = store.Snapshot(ctx, start.Commit); err != nil {
					return err
				}
			}
			run.NoteRecipes(snapshot.Engine, start.Session)
			visit(run)
		}
	}
	return nil
}

// recordsOf reads some sessions' records on all cores.
func recordsOf(ctx context.Context, store *dolt.Store, ids []string) (map[string][]*proofs.Record, error) {
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(runtime.GOMAXPROCS(0))
	bySession := map[string][]*proofs.Record{}
	for some := range slices.Chunk(ids, sessionsPerQuery) {
		group.Go(func() error {
			records, err := store.Records(ctx, some...)
			mu.Lock()
			defer mu.Unlock()
			for _, record := range records {
				bySession[record.Subject] = append(bySession[record.Subject], record)
			}
			return err
		})
	}
	return bySession, group.Wait()
}
