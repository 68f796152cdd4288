package main

import (
	"database/sql"
	"errors"
	"net/http"
	"os"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// openBeside opens a repository on a server as a daemon would, but with no job that follows the others.
func (w *world) openBeside() *testkit.Opened {
	a := must(testkit.OpenBeside(w.T.Context(), w.Dir))
	w.T.Cleanup(func() { _ = a.Close() })
	return a
}

func TestADaemonThatHasNotLookedMissesNoRevocation(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t, nil), t.Context()
	w.MoveToServer()
	session, token := w.Delegate()
	key := w.ok("reviewer", "key", "create", "--team", "sales", "--scope", "admin")
	a := w.openBeside()

	attempt := grants.Attempt{Tool: "linear.create_issue", Arguments: []byte(testkit.NewIssue), IdempotencyKey: "once"}
	must(a.Grants.Authorize(ctx, session, attempt))
	if !must(a.Grants.Authorize(ctx, session, attempt)).Repeated {
		t.Fatal("the retry was not repeated")
	}
	w.ok("reviewer", "revoke", session)
	if result := must(a.Grants.Authorize(ctx, session, attempt)); result.Outcome != rules.Deny {
		t.Errorf("a retry in a revoked session got %s", result.Outcome)
	}

	for credential, revoke := range map[string][]string{key.Get("key"): {"revoke", key.Get("id")}, token: {"token", "rotate", "--revoke-old"}} {
		must(a.Authenticate(ctx, "Bearer "+credential))
		w.ok("reviewer", revoke...)
		testkit.Eventually(t, revoke[0]+" takes effect", func() bool {
			_, err := a.Authenticate(ctx, "Bearer "+credential)
			return errors.As(err, new(*authority.AuthError))
		})
	}
}

func TestNothingRunsOnALedgerThatWasCutMeanwhile(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t, nil), t.Context()
	database := w.MoveToServer()
	session, _ := w.Delegate()
	key := w.Key("sales", "admin")
	w.ok("reviewer", "backup", w.Path("backup"))
	a, copier := w.openBeside(), w.openBeside()
	w.serve()
	attempt := grants.Attempt{Tool: "linear.search_issues", Arguments: []byte(testkit.SearchSales)}
	must(a.Grants.Peek(ctx, session, attempt))

	admin := must(sql.Open("mysql", database.DSN()))
	defer admin.Close()
	must(admin.ExecContext(ctx, "DELETE FROM ledger.records WHERE seq >= ?", a.Ledger.Head().Seq))
	if err := a.Ledger.Sync(ctx); !errors.Is(err, ledger.ErrUnavailable) {
		t.Errorf("looking at the cut ledger: %v", err)
	}
	testkit.Eventually(t, "the daemon is unready", func() bool { return !w.Healthy() })
	if status, reply := w.API(key, "POST /v1/recall", `{"query":"x"}`); status != http.StatusServiceUnavailable {
		t.Errorf("an API key's call: status %d: %s", status, reply)
	}
	if _, err := copier.Table.Run(
		ctx,
		"backup",
		&ops.Caller{Operator: true},
		must(json.Marshal(w.Path("backup"))),
	); !errors.Is(
		err,
		ledger.ErrUnavailable,
	) {
		t.Errorf("copying it over a good backup: %v", err)
	}
	if result, err := a.Grants.Authorize(ctx, session, attempt); !errors.Is(err, ledger.ErrUnavailable) {
		t.Errorf("a call got %q, and %v", result.Outcome, err)
	}
	_ = w.server.stop(os.Kill) // it could sign no checkpoint
}

func TestADoubtOutlastsALookThatBeganBeforeIt(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t, nil), t.Context()
	w.MoveToServer()
	a := w.openBeside()
	var midway func()
	main := must(review.OpenMain(ctx, a.Store, a.Gate.Main.Trust, a.Config.First, func(string) error { midway(); return nil }))
	w.Land("first", testkit.Searches(21))
	first := w.MainCommit()
	w.Land("second", testkit.Searches(22))
	second := w.MainCommit()

	must(0, a.Store.ResetBranch(ctx, dolt.Main, first))
	midway = func() {
		must(0, a.Store.ResetBranch(ctx, dolt.Main, second))
		main.Invalidate()
	}
	must(main.Refresh(ctx))
	if served := must(main.Snapshot(ctx)).Commit; served != second {
		t.Errorf("%s is served after word of %s", served, second)
	}
}
