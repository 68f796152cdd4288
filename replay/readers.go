package replay

import (
	"context"
	"sync"

	"github.com/scopememory/scopememory/rules"
)

// Bounds on what readers remember.
const (
	maxCatalogues = 16
	maxCommits    = 4096
)

// readers finds, for each commit that history cites, an engine that reads calls
// as that commit did. Most commits only add grants, so they share one.
type readers struct {
	history History
	base    *rules.Snapshot

	mu         sync.Mutex
	byCommit   map[string]*rules.Engine
	last       *rules.Snapshot
	catalogues int
}

func newReaders(history History, base *rules.Snapshot) *readers {
	return &readers{history: history, base: base, last: base, byCommit: map[string]*rules.Engine{}}
}

func (r *readers) at(ctx context.Context, commit string) (*rules.Engine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if engine := r.byCommit[commit]; engine != nil {
		return engine, nil
	}
	snapshot, err := r.find(ctx, commit)
	if err != nil {
		return nil, err
	}
	if r.catalogues > maxCatalogues || len(r.byCommit) > maxCommits {
		r.byCommit, r.catalogues = map[string]*rules.Engine{}, 0
	}
	r.last, r.byCommit[commit] = snapshot, snapshot.Engine
	return snapshot.Engine, nil
}

func (r *readers) find(ctx context.Context, commit string) (*rules.Snapshot, error) {
	for _, known := range []*rules.Snapshot{r.last, r.base} {
		if same, err := r.history.ReadCallsAlike(ctx, known.Commit, commit); same || err != nil {
			return known, err
		}
	}
	r.catalogues++
	return r.history.Snapshot(ctx, commit)
}
