package upkeep_test

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/upkeep"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestNothingRunsOnALedgerThatWasCutMeanwhile(t *testing.T) {
	t.Parallel()
	w, ctx := testkit.New(t, nil), t.Context()
	database := w.MoveToServer()
	session, _ := w.Delegate()
	key := w.Key("sales", "admin")
	testkit.Do(w.As("reviewer"), upkeep.Backup, w.Path("backup"))
	a, copier := w.OpenBeside(), w.OpenBeside()
	w.Serve()
	attempt := grants.Attempt{Tool: "linear.search_issues", Arguments: []byte(testkit.SearchSales)}
	testkit.Must(a.Grants.Peek(ctx, session, attempt))

	admin := testkit.Must(sql.Open("mysql", database.DSN()))
	defer admin.Close()
	testkit.Must(admin.ExecContext(ctx, "DELETE FROM ledger.records WHERE seq >= ?", a.Ledger.Head().Seq))
	if err := a.Ledger.Sync(ctx); !errors.Is(err, ledger.ErrUnavailable) {
		t.Errorf("looking at the cut ledger: %v", err)
	}
	testkit.Eventually(t, "the daemon is unready", func() bool { return !w.Healthy() })
	if status, reply := w.API(key, "POST /v1/recall", `{"query":"x"}`); status != http.StatusServiceUnavailable {
		t.Errorf("an API key's call: status %d: %s", status, reply)
	}
	_, err := copier.Table.Run(ctx, "backup", &ops.Caller{Operator: true}, testkit.Must(json.Marshal(w.Path("backup"))))
	if !errors.Is(err, ledger.ErrUnavailable) {
		t.Errorf("copying it over a good backup: %v", err)
	}
	if result, err := a.Grants.Authorize(ctx, session, attempt); !errors.Is(err, ledger.ErrUnavailable) {
		t.Errorf("a call got %q, and %v", result.Outcome, err)
	}
	_ = w.Stop() // it could sign no checkpoint
}

func TestABackupThatFailsHalfWayStillVerifies(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	testkit.Do(w.As("reviewer"), upkeep.Backup, w.Path("backup"))
	w.Land("later", testkit.Searches(21))
	w.Delegate()

	policy := w.Path("backup", "policy")
	testkit.Check(errors.Join(os.Rename(policy, w.Path("aside")), os.WriteFile(policy, nil, 0o600)))
	_, err := upkeep.Backup.Do(t.Context(), w.Client("reviewer"), w.Path("backup"))
	if err == nil || errors.Is(err, rules.ErrRefused) {
		t.Fatalf("backing up where the policy cannot go: %v", err)
	}
	testkit.Check(errors.Join(os.Remove(policy), os.Rename(w.Path("aside"), policy)))
	restored := &testkit.World{T: t, Dir: w.Path("restored")}
	testkit.Must(upkeep.Restore(t.Context(), restored.Dir, w.Path("backup"), false))
	restored.As("reviewer").Verify()
}

func TestAMoveLeavesNoHalfCopy(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	database := w.StartSQLServer()
	testkit.Do(w.As("reviewer"), upkeep.Backup, w.Path("backup"))
	testkit.Check(os.Remove(w.Path("backup", "policy", "manifest")))
	store := testkit.Must(dolt.Open(t.Context(), dolt.Location{DSN: database.DSN()}))
	defer store.Close()
	if store.Restore(t.Context(), "file://"+w.Path("backup")) == nil {
		t.Fatal("a copy without its policy was taken")
	}

	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for _, err := os.Stat(w.Path("server", "ledger")); err != nil && ctx.Err() == nil; time.Sleep(time.Millisecond) {
			_, err = os.Stat(w.Path("server", "ledger"))
		}
	}()
	if _, err := repository.Move(ctx, w.Dir, database.DSN(), ""); err != nil {
		t.Fatalf("a move that was interrupted once the server had begun: %v", err)
	}
	database.Kill()
	database.Start()
	w.As("reviewer").Verify()
}
