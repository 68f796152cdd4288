package dolt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/scopememory/scopememory/rules"
)

// keptSnapshots bounds the cache. Snapshots share what did not change, so most cost little.
const keptSnapshots = 32

type snapshotCache struct {
	mu     sync.Mutex
	recent []*rules.Snapshot // the latest last
}

// find returns the snapshot of the commit, or else the latest one to start from, or nil.
func (c *snapshotCache) find(commit string) *rules.Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(s *rules.Snapshot) bool { return s.Commit == commit }); i >= 0 {
		found := c.recent[i]
		c.recent = append(slices.Delete(c.recent, i, i+1), found)
	}
	if len(c.recent) == 0 {
		return nil
	}
	return c.recent[len(c.recent)-1]
}

// add names a new snapshot by its commit, and keeps it.
func (c *snapshotCache) add(snapshot *rules.Snapshot, commit string) {
	snapshot.Commit = commit
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = append(c.recent, snapshot)
	if len(c.recent) > keptSnapshots {
		c.recent = slices.Delete(c.recent, 0, 1)
	}
}

// Snapshot returns the policy at a commit, given by its full hash. Only the
// first call reads every table; later ones advance by the difference.
func (s *Store) Snapshot(ctx context.Context, commit string) (*rules.Snapshot, error) {
	if near := s.snapshots.find(commit); near != nil {
		// Any other error may mean that the nearby commit was on no branch, and has been collected.
		if snapshot, _, err := s.Advance(ctx, near, commit); err == nil || errors.Is(err, ErrInvalid) {
			return snapshot, err
		}
	}
	if !isHash(commit) {
		return nil, fmt.Errorf("commit %q: %w", commit, ErrNotFound)
	}
	if s.first == "" {
		return nil, errors.New("the first commit is unknown; call Create or RepositoryKey before Snapshot")
	}
	d := newDraft(emptySnapshot())
	err := s.with(ctx, func(q session) error {
		for _, t := range tables() {
			if err := q.queryTable(d, t, s.first, commit); err != nil {
				return fmt.Errorf("reading %s at commit %s: %w", t.name, commit, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !d.policyChanged {
		return nil, fmt.Errorf("%w: its tables are empty", ErrInvalid)
	}
	snapshot, err := d.snapshot()
	if err == nil {
		s.snapshots.add(snapshot, commit)
	}
	return snapshot, err
}

// Advance returns the snapshot of a commit, and the rows in which it differs from another.
// The two share all that is the same.
func (s *Store) Advance(ctx context.Context, from *rules.Snapshot, commit string) (*rules.Snapshot, Changes, error) {
	if from.Commit == commit {
		return from, nil, nil
	}
	changes, err := s.Changes(ctx, from.Commit, commit)
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := Apply(from, changes)
	if err == nil {
		s.snapshots.add(snapshot, commit)
	}
	return snapshot, changes, err
}
