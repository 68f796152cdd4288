package graph

import (
	"context"
	"errors"
	"slices"

	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

const (
	// batchSize is the most entries that one transaction writes.
	batchSize = 1000
	// maxAttempts is how often one sync starts again because a rival has written.
	maxAttempts = 5
)

// Source is the repository that the graph is drawn from.
type Source interface {
	// Now returns the state of the repository, and its main.
	Now(ctx context.Context) (Stamp, *rules.Snapshot, error)
	// Passed reports whether the repository was ever in a state. After a restore it may not have been.
	Passed(ctx context.Context, stamp Stamp) (bool, error)
	Snapshot(ctx context.Context, commit string) (*rules.Snapshot, error)
	// Diff returns the key of each row that differs between two commits.
	Diff(ctx context.Context, from, to string) ([]Key, error)
	// Sessions visits the root sessions that started after a position of the ledger.
	Sessions(ctx context.Context, after uint64, visit func(proofs.SessionRow) error) error
	// Memory is [memory.Service.Changes].
	Memory(ctx context.Context, team string, after uint64, limit int) (memory.Changes, error)
}

// Sync brings a store up to the repository's present state, and returns that main.
// Wherever it is cut off, the next one finishes the work. Several daemons may sync one store.
func Sync(ctx context.Context, source Source, store Store) (*rules.Snapshot, error) {
	for attempt := 1; ; attempt++ {
		main, err := syncOnce(ctx, source, store)
		if !errors.Is(err, ErrMoved) || attempt == maxAttempts {
			return main, err
		}
	}
}

func syncOnce(ctx context.Context, source Source, store Store) (*rules.Snapshot, error) {
	held, err := store.Stamp(ctx) // first, so that it is not ahead of now
	if err != nil {
		return nil, err
	}
	now, main, err := source.Now(ctx)
	if err != nil || held == now {
		return main, err
	}
	passed, err := source.Passed(ctx, held)
	if err == nil && !passed {
		held, err = Stamp{}, store.Clear(ctx)
	}
	if err != nil {
		return nil, err
	}
	w := &writer{source: source, store: store, held: held}
	// A diff to main would miss what the unfinished one changed and main has changed back.
	if held.Toward != "" && held.Toward != now.Commit {
		if err := w.advance(ctx, Stamp{Commit: held.Toward, Seq: now.Seq, Hash: now.Hash}); err != nil {
			return nil, err
		}
	}
	return main, w.advance(ctx, now)
}

// writer sends a store the entries that differ between its stamp and another, in batches.
type writer struct {
	source Source
	store  Store
	held   Stamp
	toward string
	batch  []Entry
}

func (w *writer) advance(ctx context.Context, to Stamp) error {
	after, err := w.source.Snapshot(ctx, to.Commit)
	if err != nil {
		return err
	}
	before := &rules.Snapshot{Engine: &rules.Engine{Policy: &rules.Policy{}}}
	if w.held.Commit != "" {
		if before, err = w.source.Snapshot(ctx, w.held.Commit); err != nil {
			return err
		}
	}
	w.toward = to.Commit
	if err := w.addPolicy(ctx, before, after); err != nil {
		return err
	}
	if err := w.source.Sessions(ctx, uint64(w.held.Seq),
		func(row proofs.SessionRow) error { return w.add(ctx, sessionEntry(row)) }); err != nil {
		return err
	}
	if err := w.addMemory(ctx, before.Policy, after.Policy); err != nil {
		return err
	}
	return w.flush(ctx, to)
}

func (w *writer) addPolicy(ctx context.Context, before, after *rules.Snapshot) error {
	keys, err := w.changedKeys(ctx, before, after)
	for i := 0; err == nil && i < len(keys); i++ {
		if slices.Contains(sections, keys[i].Section) {
			err = w.add(ctx, entryAt(after, keys[i]))
		}
	}
	return err
}

func (w *writer) changedKeys(ctx context.Context, before, after *rules.Snapshot) ([]Key, error) {
	switch before.Commit {
	case "":
		return keysOf(after, sections...), nil
	case after.Commit:
		return nil, nil
	}
	keys, err := w.source.Diff(ctx, before.Commit, after.Commit)
	if slices.ContainsFunc(keys, func(key Key) bool { return slices.Contains([]string{"resources", "kinds", "tools"}, key.Section) }) {
		// Another listed resource may now hold what a step or a grant names, and a glob may name other tools.
		keys = append(keys, slices.DeleteFunc(keysOf(after, "recipes", "grants"), func(key Key) bool {
			return slices.Equal(entryAt(before, key).Edges, entryAt(after, key).Edges)
		})...)
	}
	return keys, err
}

// addMemory follows the memory of the teams on main: all of a team's comes and goes with the team.
func (w *writer) addMemory(ctx context.Context, before, after *rules.Policy) error {
	for _, team := range rules.NewSet(append(rules.Names(before.Teams), rules.Names(after.Teams)...)...) {
		_, was := before.Teams[team]
		_, is := after.Teams[team]
		position := uint64(0)
		if was && is {
			position = uint64(w.held.Seq)
		}
		if err := w.addTeamMemory(ctx, team, position, !is); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) addTeamMemory(ctx context.Context, team string, position uint64, gone bool) error {
	for {
		page, err := w.source.Memory(ctx, team, position, batchSize)
		if err != nil || page.Through == position {
			return err
		}
		position = page.Through
		var entries []Entry
		for i := range page.Entities {
			entries = append(entries, entityEntry(&page.Entities[i]))
		}
		for i := range page.Edges {
			entries = append(entries, factEntry(&page.Edges[i]))
		}
		for _, entry := range entries {
			if gone {
				entry = Entry{Node: Node{ID: entry.ID}, Gone: true}
			}
			if err := w.add(ctx, entry); err != nil {
				return err
			}
		}
	}
}

func (w *writer) add(ctx context.Context, entry Entry) error {
	w.batch = append(w.batch, entry)
	if len(w.batch) < batchSize {
		return nil
	}
	partway := w.held
	partway.Toward = w.toward
	return w.flush(ctx, partway)
}

func (w *writer) flush(ctx context.Context, to Stamp) error {
	last := make(map[string]int, len(w.batch))
	for i := range w.batch {
		last[w.batch[i].ID] = i
	}
	entries := w.batch[:0]
	for i, entry := range w.batch {
		if last[entry.ID] == i {
			entries = append(entries, entry)
		}
	}
	err := w.store.Apply(ctx, w.held, to, entries)
	w.held, w.batch = to, w.batch[:0]
	return err
}
