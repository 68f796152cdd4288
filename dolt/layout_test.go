package dolt

import (
	"errors"
	"reflect"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

// alter commits SQL statements on a new branch.
func alter(t *testing.T, s *Store, branch, parent string, statements ...string) (head string) {
	t.Helper()
	check(t, s.CreateBranch(t.Context(), branch, parent))
	check(t, s.on(t.Context(), "policy/"+branch, func(q session) (err error) {
		for _, statement := range statements {
			check(t, q.exec(statement))
		}
		head, err = q.commitAll(Note{Message: "Alter"})
		return err
	}))
	return head
}

func setKind(name string, kind rules.Kind) func(*rules.Policy) {
	return func(p *rules.Policy) { p.Kinds[name] = kind }
}

func TestATableOfFormat1GainsColumnsWhenOneIsFilled(t *testing.T) {
	s, first := newStore(t)
	seeded, _ := propose(t, s, "seeded", first, setKind("old", rules.Kind{IgnoreCase: true}))
	old := alter(t, s, "old", seeded, "ALTER TABLE kinds DROP COLUMN form")
	if changes := must(s.Changes(t.Context(), seeded, old)); len(changes) != 0 {
		t.Fatalf("empty columns changed rows: %v", changes)
	}
	email := rules.Kind{Form: rules.EmailForm}
	plain, _ := propose(t, s, "plain", old, setKind("plain", rules.Kind{IgnoreCase: true}))
	one, _ := propose(t, s, "one", old, setKind("one", email))
	two, want := propose(t, s, "two", old, setKind("two", email))
	want.Kinds["plain"], want.Kinds["one"] = rules.Kind{IgnoreCase: true}, email

	merged := plain
	for _, head := range []string{one, two} {
		merged = must(s.Merge(t.Context(), merged, head, Note{Message: "Merge"})).Commit
	}
	for _, commit := range []string{old, merged} {
		advanced := must(s.Snapshot(t.Context(), commit)).Policy
		s.snapshots = snapshotCache{}
		queried := newDraft(emptySnapshot())
		check(t, s.with(t.Context(), func(q session) error { return q.queryTable(queried, tableNamed("kinds"), first, commit) }))
		scanned := must(s.Snapshot(t.Context(), commit)).Policy
		if !reflect.DeepEqual(advanced.Kinds, scanned.Kinds) || !reflect.DeepEqual(queried.policy.Kinds, scanned.Kinds) {
			t.Errorf("advanced %v, queried %v, scanned %v", advanced.Kinds, queried.policy.Kinds, scanned.Kinds)
		}
	}
	if got := must(s.Snapshot(t.Context(), merged)).Policy.Kinds; !reflect.DeepEqual(got, want.Kinds) {
		t.Errorf("merged %v, want %v", got, want.Kinds)
	}

	reverted := must(s.Revert(t.Context(), merged, plain)).Commit
	if _, kept := must(s.Snapshot(t.Context(), reverted)).Policy.Kinds["plain"]; kept {
		t.Error("a commit of format 1 was not reverted")
	}
	rival, _ := propose(t, s, "rival", old, setKind("one", rules.Kind{IgnoreCase: true}))
	var conflicts Conflicts
	if _, err := s.Merge(t.Context(), merged, rival, Note{Message: "Merge"}); !errors.As(err, &conflicts) {
		t.Errorf("two versions of one row merged: %v", err)
	}
}

func TestOnlyTheKnownColumnsMayBeAdded(t *testing.T) {
	s, first := newStore(t)
	old := alter(t, s, "old", first, "ALTER TABLE kinds DROP COLUMN form")
	for branch, statements := range map[string][]string{
		"unknown": {"ALTER TABLE kinds ADD COLUMN shape varchar(64)"},
		"type":    {"ALTER TABLE kinds ADD COLUMN form int"},
		"default": {"ALTER TABLE kinds ADD COLUMN form varchar(64) DEFAULT 'email'"},
		"place":   {"ALTER TABLE kinds ADD COLUMN form varchar(64) AFTER `name`"},
		"index":   {"ALTER TABLE kinds ADD COLUMN form varchar(64)", "CREATE UNIQUE INDEX once ON kinds (form)"},
	} {
		if _, err := s.Changes(t.Context(), old, alter(t, s, branch, old, statements...)); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", branch, err)
		}
	}
}

// People signed this digest with a release whose table had no later columns.
func TestEmptyLaterColumnsLeaveTheDigestAlone(t *testing.T) {
	added := PolicyChanges(&rules.Policy{}, &rules.Policy{Kinds: map[string]rules.Kind{"repo": {IgnoreCase: true}}})
	asReleased := Changes{{table: &table{name: "kinds", keys: 1, columns: []string{"name", "ignore_case"}}, New: Row{"repo", "1"}}}
	if added.Digest() != asReleased.Digest() {
		t.Error("the digest differs")
	}
}

func TestATableThatFormat1LacksAppearsWithItsFirstRow(t *testing.T) {
	s, first := newStore(t)
	old := alter(t, s, "old", first, "DROP TABLE limits")
	limit := rules.Limit{Tools: rules.Set{"crm.*"}, Per: rules.PerUser, Window: rules.DefaultTTL, Max: "2.5", Then: rules.ThenAsk}
	one, _ := propose(t, s, "one", old, func(p *rules.Policy) { p.Limits["one"] = limit })
	two, want := propose(t, s, "two", old, func(p *rules.Policy) { p.Limits["two"] = limit })
	want.Limits["one"] = limit
	merged := must(s.Merge(t.Context(), one, two, Note{Message: "Merge"})).Commit
	for commit, want := range map[string]map[string]rules.Limit{old: {}, merged: want.Limits} {
		advanced := must(s.Snapshot(t.Context(), commit)).Policy.Limits
		s.snapshots = snapshotCache{}
		if read := must(s.Snapshot(t.Context(), commit)).Policy.Limits; !reflect.DeepEqual(read, want) ||
			!reflect.DeepEqual(advanced, want) {
			t.Errorf("read %v, advanced %v, want %v", read, advanced, want)
		}
	}
	odd := alter(t, s, "odd", old, "CREATE TABLE limits (name varchar(256) PRIMARY KEY)")
	if _, err := s.Changes(t.Context(), old, odd); !errors.Is(err, ErrInvalid) {
		t.Errorf("another table of that name: %v", err)
	}
}
