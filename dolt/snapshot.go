package dolt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

func (c *snapshotCache) add(snapshot *rules.Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent = append(c.recent, snapshot); len(c.recent) > keptSnapshots {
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
	var changes Changes
	err := s.with(ctx, func(q session) error {
		for _, t := range tables() {
			query := "SELECT " + strings.Join(t.columnNames("to_"), ", ") + " FROM " + tableAt(s.first, commit, t.name)
			if err := q.eachRows(query, t, 1, func(rows []Row) { changes = append(changes, Change{table: t, New: rows[0]}) }); err != nil {
				return fmt.Errorf("reading %s at commit %s: %w", t.name, commit, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(changes) == 0 {
		return nil, errors.Join(ErrInvalid, errors.New("its tables are empty"))
	}
	return s.apply(emptySnapshot(), changes, commit)
}

// tableAt is the SQL for a table's rows at a commit, with "to_" before each column's
// name. It is their difference from the empty commit before the first, because other
// ways can be made to lie without any commit: a view in the working set stands in for
// a table AS OF a commit, and a branch named as the hash in capitals for `policy/<hash>`.
func tableAt(first, commit, table string) string {
	return "dolt_diff('" + first + "~1', '" + commit + "', '" + table + "')"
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
	snapshot, err := s.apply(from, changes, commit)
	return snapshot, changes, err
}

func (s *Store) apply(base *rules.Snapshot, changes Changes, commit string) (*rules.Snapshot, error) {
	snapshot, err := Apply(base, changes)
	if err != nil {
		return nil, err
	}
	snapshot.Commit = commit
	s.snapshots.add(snapshot)
	return snapshot, nil
}
