package ops_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/sessions"
	"github.com/scopememory/scopememory/internal/ops/upkeep"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// counter counts the calls that get past the table.
type counter struct{ calls int }

func (c *counter) count(context.Context, *ops.Caller, ops.None) (ops.None, error) {
	c.calls++
	return ops.None{}, nil
}

// callers returns one caller of each kind, by name.
func callers(w *testkit.World) map[string]*ops.Caller {
	testkit.Must(identity.WriteNewKey(w.Path("keys", "stranger")))
	// The impostor names a reviewer's public key, and signs with another.
	impostor := &identity.Keyring{Keys: w.Keyring("reviewer").Keys, SignWith: w.Keyring("stranger").SignWith}
	return map[string]*ops.Caller{
		"stranger":          {Actor: w.Keyring("stranger")},
		"impostor":          {Actor: impostor},
		"disabled user":     {Actor: w.Keyring("former-rep")},
		"disabled reviewer": {Actor: w.Keyring("reviewer-2")},
		"user":              {Actor: w.Keyring("sales-rep")},
		"approver":          {Actor: w.Keyring("sales-lead")},
		"reviewer":          {Actor: w.Keyring("reviewer")},
		"operator":          {Operator: true},
	}
}

func TestEachAudienceAdmitsOnlyItsCallers(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, testkit.EditUser("reviewer-2", func(u *rules.User) { u.Disabled = true }))
	opened := testkit.Must(testkit.Open(t.Context(), w.Dir))
	defer opened.Close()
	var set ops.Set[*counter]
	ops.Define(&set, "for users", ops.Users, ops.NoKeys, (*counter).count)
	ops.Define(&set, "for reviewers", ops.Reviewers, ops.NoKeys, (*counter).count)
	ops.Define(&set, "for operators", ops.Operators, ops.NoKeys, (*counter).count)
	service, table := new(counter), ops.NewTable(opened.Repository)
	table.Add(set.Bind(service))

	admitted := map[string][]string{
		"for users":     {"user", "approver", "reviewer", "operator"},
		"for reviewers": {"reviewer", "operator"},
		"for operators": {"operator"},
	}
	for name, caller := range callers(w) {
		for operation, names := range admitted {
			before, want := service.calls, slices.Contains(names, name)
			_, err := table.Run(t.Context(), operation, caller, []byte("{}"))
			if ran := service.calls > before; ran != want || (err == nil) != want {
				t.Errorf("%s, called by the %s: ran is %t, want %t: %v", operation, name, ran, want, err)
			}
		}
	}
}

func TestTheFilesAndOtherTeamsAreOutOfAUsersReach(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	opened := testkit.Must(testkit.Open(t.Context(), w.Dir))
	defer opened.Close()
	refused := func(user, want string, operations ...string) {
		t.Helper()
		for _, operation := range operations {
			_, err := opened.Table.Run(t.Context(), operation, &ops.Caller{Actor: w.Keyring(user)}, []byte("null"))
			if !errors.Is(err, rules.ErrRefused) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, called by %s: %v", operation, user, err)
			}
		}
	}
	refused("reviewer", "only the repository's operator", "sql", "backup", "gc", "push", "pull", "recover", "import", "tools credentials")
	refused("sales-lead", "only team security", "export", "log", "audit export", "explain", "session list", "key list", "token rotate")
}

func TestACloneRefusesSessionOperations(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	remote := dolt.Remote("file://" + t.TempDir())
	testkit.Do(w.As("reviewer"), upkeep.Push, upkeep.TransferRequest{Remote: remote})
	clone := &testkit.World{T: t, Dir: t.TempDir()}
	testkit.Must(upkeep.Clone(t.Context(), clone.Dir, remote, ""))
	testkit.Check(os.Symlink(w.Path("keys"), clone.Path("keys")))
	if got, want := clone.MainCommit(), w.MainCommit(); got != want {
		t.Errorf("the clone is at %s, want %s", got, want)
	}

	reviewer := clone.Refused(review.ErrClone.Error(), "reviewer")
	reviewer.Delegate(testkit.RenewalPrep)
	reviewer.Revoke("any")
	reviewer.CreateKey("sales", "admin")
	reviewer.ConsoleLink()
	testkit.Do(reviewer, sessions.RotateTokens, true)
}
