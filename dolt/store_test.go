package dolt

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) (store *Store, first string) {
	t.Helper()
	store = must(Open(t.Context(), Location{Dir: t.TempDir()}))
	t.Cleanup(func() { check(t, store.Close()) })
	return store, must(store.Create(t.Context(), examples.Policy(), []byte("key"), "-start"))
}

// propose commits an edit of the policy at a commit on a new branch.
func propose(t *testing.T, s *Store, branch, parent string, edit func(*rules.Policy)) (string, *rules.Policy) {
	t.Helper()
	before := must(s.Snapshot(t.Context(), parent)).Policy
	after := before.Clone()
	edit(after)
	check(t, s.CreateBranch(t.Context(), branch, parent))
	changes := PolicyChanges(before, after)
	head := must(s.Commit(t.Context(), branch, parent, changes, Note{Author: "ann", Message: "--amend 'x'\n\nbody"}))
	if stored := must(s.Changes(t.Context(), parent, head)); stored.Digest() != changes.Digest() {
		t.Fatalf("stored %v, want %v", stored, changes)
	}
	return head, after
}

func TestTelemetryIsOff(t *testing.T) {
	if os.Getenv("DOLT_METRICS_DISABLED") == "" {
		t.Error("the driver's switch is not set")
	}
}

func TestPolicyComesBackWhole(t *testing.T) {
	s, first := newStore(t)
	if got := must(s.Snapshot(t.Context(), first)).Policy; !reflect.DeepEqual(got, examples.Policy()) {
		t.Errorf("read %+v\nwant %+v", got, examples.Policy())
	}
	if key := must(s.RepositoryKey(t.Context(), first)); string(key) != "key" {
		t.Errorf("key %q", key)
	}
	head, want := propose(t, s, "edit", first, func(p *rules.Policy) {
		delete(p.Users, "sales-rep")
		delete(p.Recipes, "partner-update")
		p.Resources[`file:/it's "q"; \[é\] ?`] = rules.Resource{Team: "sales", External: true}
		p.Resources[`file:/IT'S "q"; \[é\] ?`] = rules.Resource{}
		recipe := p.Recipes["renewal-prep"]
		recipe.Steps, recipe.Description, recipe.Expires = recipe.Steps[1:], strings.Repeat("long\x00 ", 20_000), 1234
		p.Recipes["renewal-prep"] = recipe
	})
	advanced := must(s.Snapshot(t.Context(), head))
	s.snapshots = snapshotCache{}
	for how, got := range map[string]*rules.Snapshot{"advanced": advanced, "read whole": must(s.Snapshot(t.Context(), head))} {
		if !reflect.DeepEqual(got.Policy, want) {
			t.Errorf("%s: the policy differs from the one committed", how)
		}
	}
	if got := must(s.Snapshot(t.Context(), first)).Policy; !reflect.DeepEqual(got, examples.Policy()) {
		t.Error("going back by the difference gave another policy")
	}
	if log := must(s.Log(t.Context(), first, head)); len(log) != 1 || log[0].Parents[0] != first ||
		log[0].Message != "--amend 'x'\n\nbody" {
		t.Errorf("log %+v", log)
	}
	for ref, want := range map[string]string{"edit": head, head[:8]: head, head: head, "edit~1": first} {
		if got := must(s.Resolve(t.Context(), ref)); got != want {
			t.Errorf("%s is %s, want %s", ref, got, want)
		}
	}
}

func TestMergeIsByCellAndShowsConflicts(t *testing.T) {
	s, first := newStore(t)
	trust := func(n int, disabled bool) func(*rules.Policy) {
		return func(p *rules.Policy) {
			p.Agents["new-bot"] = rules.Agent{Trust: n, Disabled: disabled, Scopes: p.Agents["new-bot"].Scopes}
		}
	}
	a, _ := propose(t, s, "a", first, trust(70, false))
	b, _ := propose(t, s, "b", first, trust(60, true))
	c, _ := propose(t, s, "c", first, trust(80, false))

	merged := must(s.Merge(t.Context(), a, b, Note{Message: "merge"}))
	if agent := must(s.Snapshot(t.Context(), merged.Commit)).Policy.Agents["new-bot"]; agent.Trust != 70 || !agent.Disabled {
		t.Errorf("merged %+v", agent)
	}
	forward := must(s.Merge(t.Context(), first, a, Note{Message: "merge"}))
	check(t, s.FastForward(t.Context(), Main, first, forward.Commit))
	if log := must(s.Log(t.Context(), first, must(s.BranchHead(t.Context(), Main)))); !reflect.DeepEqual(
		log[0].Parents,
		[]string{first, a},
	) {
		t.Errorf("parents %v, want %s and %s", log[0].Parents, first, a)
	}
	if err := s.FastForward(t.Context(), Main, first, merged.Commit); !errors.Is(err, ErrConflict) {
		t.Errorf("moving a branch that has moved: %v", err)
	}
	_, err := s.Merge(t.Context(), a, c, Note{Message: "merge"})
	if want := `agents new-bot: trust was "60", is "70" on main and "80" on the branch`; err == nil ||
		!strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
	check(t, s.SweepScratch(t.Context()))
}

func TestAMoveThatACrashCutShortIsFinished(t *testing.T) {
	s, first := newStore(t)
	addUser := func(name string) func(*rules.Policy) {
		return func(p *rules.Policy) { p.Users[name] = rules.User{} }
	}
	second, _ := propose(t, s, "a", first, addUser("a"))
	third, _ := propose(t, s, "b", second, addUser("b"))
	fourth, _ := propose(t, s, "c", third, addUser("c"))
	onMain := func(statement string, args ...any) {
		check(t, s.on(t.Context(), "policy/main", func(q session) error { return q.exec(statement, args...) }))
	}
	onMain("CALL DOLT_RESET('--soft', ?)", second) // which moves the branch alone
	check(t, s.FastForward(t.Context(), Main, second, third))
	onMain("DELETE FROM recipe_steps")
	if err := s.FastForward(t.Context(), Main, third, fourth); err == nil || !strings.Contains(err.Error(), "not committed") {
		t.Errorf("over someone's edit: %v", err)
	}
}

func TestOnlyRowsOfKnownTablesMayChange(t *testing.T) {
	s, first := newStore(t)
	for branch, statements := range map[string][]string{
		"table":     {"CREATE TABLE extra (id INT PRIMARY KEY)"},
		"column":    {"ALTER TABLE agents ADD COLUMN note TEXT"},
		"drop":      {"DROP TABLE kinds"},
		"meta":      {"UPDATE meta SET value = 'mine' WHERE name = 'repository_key'"},
		"view":      {"CREATE VIEW v AS SELECT 1"},
		"trigger":   {"CREATE TRIGGER raise BEFORE INSERT ON grants FOR EACH ROW SET NEW.calls = 1000"},
		"procedure": {"CREATE PROCEDURE p() SELECT 1"},
		"ignore":    {"INSERT INTO dolt_ignore VALUES ('%', true)", "CALL DOLT_ADD('-f', 'dolt_ignore')"},
		"orphan":    {"INSERT INTO user_teams VALUES ('ghost', 'security')"},
		"parent":    {"DELETE FROM users WHERE name = 'reviewer'"},
	} {
		check(t, s.CreateBranch(t.Context(), branch, first))
		var head string
		check(t, s.on(t.Context(), "policy/"+branch, func(q session) (err error) {
			for _, statement := range statements {
				check(t, q.exec(statement))
			}
			head, err = q.commitAll(Note{Message: branch})
			return err
		}))
		if _, _, err := s.Advance(t.Context(), must(s.Snapshot(t.Context(), first)), head); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v, want ErrInvalid", branch, err)
		}
	}
}

func TestLedgerRefusesARivalForOnePlace(t *testing.T) {
	s, _ := newStore(t)
	var head proofs.Head
	session := &rules.Session{
		ID:       "s1",
		User:     "ann",
		Team:     "sales",
		Agents:   []string{"bot"},
		Goal:     "it's a goal",
		Imported: true,
		Started:  5,
	}
	start := must(head.Append(&proofs.Record{Subject: "s1", Session: session}))
	rivalHead := head
	decision := &proofs.Decision{Session: "s1", Call: rules.Call{Tool: "a.b", Digest: rules.Digest{0xff, 0, '\''}}}
	check(t, s.Append(t.Context(), []proofs.Entry{start, must(head.Append(&proofs.Record{Subject: "s1", Decision: decision}))}))
	rival := must(rivalHead.Append(&proofs.Record{Subject: "s1", Writer: 2, Decision: decision}))
	if err := s.Append(t.Context(), []proofs.Entry{rival}); !errors.Is(err, ErrConflict) {
		t.Errorf("got %v, want ErrConflict", err)
	}
	if got := must(s.Head(t.Context())); got != head {
		t.Errorf("head %v, want %v", got, head)
	}
	if records := must(s.Records(t.Context(), "s1")); len(records) != 2 || !reflect.DeepEqual(records[1].Decision, decision) {
		t.Errorf("records %+v", records)
	}
	var rows []proofs.SessionRow
	check(t, s.Sessions(t.Context(), proofs.SessionFilter{Teams: []string{"sales"}}, func(row proofs.SessionRow) error {
		rows = append(rows, row)
		return nil
	}))
	if want, _ := start.SessionRow(); len(rows) != 1 || rows[0] != want {
		t.Errorf("sessions %+v, want %+v", rows, want)
	}
	check(t, s.Hold(t.Context(), "x", []byte{0, 0xff}))
	if got := must(s.Held(t.Context(), "x")); string(got) != "\x00\xff" {
		t.Errorf("held %q", got)
	}
}

func TestAMalformedDSNIsNotQuoted(t *testing.T) {
	for _, dsn := range []string{"root:sesame/", "root:sesame/x@tcp(127.0.0.1:1)", "root:sesame(1)/x@tcp(127.0.0.1:1)"} {
		if _, err := Open(t.Context(), Location{DSN: dsn}); err == nil || strings.Contains(err.Error(), "sesame") ||
			!strings.Contains(err.Error(), "must look like") {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}
