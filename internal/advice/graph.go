package advice

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/advice/graph"
	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// graphSource is the repository as package graph uses it.
type graphSource struct {
	repo   *repository.Repository
	memory *memory.Service
}

func (s graphSource) Now(ctx context.Context) (graph.Stamp, *rules.Snapshot, error) {
	main, err := s.repo.Main(ctx)
	if err != nil {
		return graph.Stamp{}, nil, err
	}
	// The writer's head, not the store's: memory has seen every record up to it.
	if err := s.repo.CatchUp(ctx); err != nil {
		return graph.Stamp{}, nil, err
	}
	head := s.repo.Ledger.Head()
	return graph.Stamp{Commit: main.Commit, Seq: int64(head.Seq), Hash: hex.EncodeToString(head.Hash[:])}, main, nil
}

func (s graphSource) Passed(ctx context.Context, stamp graph.Stamp) (passed bool, err error) {
	passed = true
	if stamp.Seq != 0 {
		var head proofs.Head
		head, err = s.repo.Store.HeadAt(ctx, uint64(stamp.Seq))
		passed = hex.EncodeToString(head.Hash[:]) == stamp.Hash
	}
	for _, commit := range []string{stamp.Commit, stamp.Toward} {
		if passed && err == nil && commit != "" {
			passed, err = s.leadsToMain(ctx, commit)
		}
	}
	if errors.Is(err, dolt.ErrNotFound) {
		return false, nil
	}
	return passed, err
}

// leadsToMain keeps a mirror from getting an unmerged branch by naming its commit in a stamp.
func (s graphSource) leadsToMain(ctx context.Context, commit string) (bool, error) {
	main, err := s.repo.Main(ctx)
	if err != nil || commit == main.Commit {
		return err == nil, err
	}
	if main, err = s.repo.Gate.Main.Refresh(ctx); err != nil { // the daemon that wrote the stamp may be ahead of this one
		return false, err
	}
	base, err := s.repo.Store.MergeBase(ctx, commit, main.Commit)
	if err != nil {
		_, missing := s.repo.Store.Resolve(ctx, commit) // it is slower, but tells a missing commit from a failure
		return false, errors.Join(err, missing)
	}
	return base == commit, err
}

func (s graphSource) Snapshot(ctx context.Context, commit string) (*rules.Snapshot, error) {
	return s.repo.Store.Snapshot(ctx, commit)
}

func (s graphSource) Diff(ctx context.Context, from, to string) ([]graph.Key, error) {
	changes, err := s.repo.Store.Changes(ctx, from, to)
	keys := make([]graph.Key, len(changes))
	for i := range changes {
		keys[i] = graph.Key{Section: changes[i].Section(), Name: changes[i].Entry()}
	}
	return keys, err
}

func (s graphSource) Sessions(ctx context.Context, after uint64, visit func(proofs.SessionRow) error) error {
	return s.repo.Store.Sessions(ctx, proofs.SessionFilter{After: after}, visit)
}

func (s graphSource) Memory(ctx context.Context, team string, after uint64, limit int) (memory.Changes, error) {
	return s.memory.Changes(ctx, team, after, limit)
}
