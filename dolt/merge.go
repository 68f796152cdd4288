package dolt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/scopememory/scopememory/internal/base/wording"
)

// ScratchPrefix starts the names of the short-lived branches on which commits for main are made.
const ScratchPrefix = "gate/"

// Conflict is a row that two commits changed in different ways. A side on which it is absent is nil.
type Conflict struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	Base    Row      `json:"base,omitzero"`
	Main    Row      `json:"main,omitzero"`
	Branch  Row      `json:"branch,omitzero"`
}

// Conflicts is the error of a merge that cannot be made.
type Conflicts []Conflict

func (c Conflicts) Error() string {
	lines := []string{wording.Count(len(c), "row") + " in conflict with main:"}
	for _, conflict := range c {
		lines = append(lines, "  "+conflict.String())
	}
	return strings.Join(lines, "\n")
}

func (c Conflict) String() string {
	t := tableNamed(c.Table)
	key := Change{table: t, Old: c.Main, New: c.Branch}
	switch {
	case c.Main == nil:
		return fmt.Sprintf("%s %s: main removed it, and the branch changes it", c.Table, key.Key())
	case c.Branch == nil:
		return fmt.Sprintf("%s %s: main changed it, and the branch removes it", c.Table, key.Key())
	}
	var cells []string
	for i, column := range c.Columns {
		if base := cellAt(c.Base, i); c.Main[i] != c.Branch[i] && (c.Base == nil || base != c.Main[i] && base != c.Branch[i]) {
			cells = append(
				cells,
				fmt.Sprintf("%s was %.80q, is %.80q on main and %.80q on the branch", column, base, c.Main[i], c.Branch[i]),
			)
		}
	}
	return fmt.Sprintf("%s %s: %s", c.Table, key.Key(), strings.Join(cells, "; "))
}

// Candidate is a commit that is on no branch yet.
type Candidate struct {
	Commit  string
	store   *Store
	scratch string
}

// Release lets go of the candidate. Unless a branch has moved to it, it may then be collected.
func (c *Candidate) Release(ctx context.Context) {
	_ = c.store.DeleteBranch(context.WithoutCancel(ctx), c.scratch) // SweepScratch removes one that is left
}

// Prepare makes a commit after base with some row changes.
func (s *Store) Prepare(ctx context.Context, base string, changes Changes, note Note) (*Candidate, error) {
	return s.candidate(ctx, base, func(q session) (string, error) { return q.commit(changes, note) })
}

// Merge makes the commit that merges head into base, cell by cell. It may return [Conflicts].
func (s *Store) Merge(ctx context.Context, base, head string, note Note) (*Candidate, error) {
	return s.candidate(ctx, base, func(q session) (string, error) {
		if err := q.exec("START TRANSACTION"); err != nil {
			return "", err
		}
		var conflicted int
		var ignored any
		if err := q.one("CALL DOLT_MERGE('--no-ff', '--no-commit', ?)", values(head), &ignored, &ignored, &conflicted,
			&ignored); err != nil {
			return "", err
		}
		if conflicted > 0 {
			return "", q.conflicts()
		}
		return q.commitAll(note)
	})
}

// Revert makes the commit after base that undoes an earlier one.
func (s *Store) Revert(ctx context.Context, base, commit string) (*Candidate, error) {
	return s.candidate(ctx, base, func(q session) (reverted string, err error) {
		err = q.exec("CALL DOLT_REVERT('--author', ?, ?)", committerName+" <"+committerEmail+">", commit)
		if err == nil {
			err = q.one("SELECT HASHOF('HEAD')", nil, &reverted)
		}
		if err != nil || reverted == base {
			return "", fmt.Errorf(
				"commit %s cannot be reverted by itself, since later commits changed the same cells; export main and undo it by hand",
				commit,
			)
		}
		return reverted, nil
	})
}

func (s *Store) candidate(ctx context.Context, base string, build func(session) (string, error)) (*Candidate, error) {
	c := &Candidate{store: s, scratch: ScratchPrefix + strings.ToLower(rand.Text()[:12])}
	if err := s.CreateBranch(ctx, c.scratch, base); err != nil {
		return nil, err
	}
	err := s.change(ctx, "policy/"+c.scratch, func(q session) (err error) {
		c.Commit, err = build(q)
		return err
	})
	if err != nil {
		c.Release(ctx)
		return nil, err
	}
	return c, nil
}

// conflicts returns the error that describes the session's unfinished merge.
func (q session) conflicts() error {
	var conflicted []*table
	var name string
	err := q.each("SELECT `table` FROM dolt_conflicts", nil, values(&name), func() error {
		if t := tableNamed(name); t != nil {
			conflicted = append(conflicted, t)
		}
		return nil
	})
	var found Conflicts
	for _, t := range conflicted {
		names := make([]string, len(t.columns))
		for i := range names {
			names[i] = t.columnName(i)
		}
		err = errors.Join(err, q.eachRows("`dolt_conflicts_"+t.name+"`", t, []string{"base_", "our_", "their_"}, func(rows []Row) error {
			found = append(found, Conflict{Table: t.name, Columns: names, Base: rows[0], Main: rows[1], Branch: rows[2]})
			return nil
		}))
	}
	if err != nil || len(found) == 0 {
		return errors.Join(fmt.Errorf("%w: its tables cannot be merged with main's", ErrInvalid), err)
	}
	return found
}

// SweepScratch removes the scratch branches that a crash left behind. No merge may be under way.
func (s *Store) SweepScratch(ctx context.Context) error {
	var left []string
	var name string
	err := s.with(ctx, func(q session) error {
		return q.each("SELECT name FROM dolt_branches WHERE name LIKE ?", values(ScratchPrefix+"%"), values(&name), func() error {
			left = append(left, name)
			return nil
		})
	})
	for _, branch := range left {
		err = errors.Join(err, s.DeleteBranch(ctx, branch))
	}
	return err
}
