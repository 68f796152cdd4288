package main

import (
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestBudgetHoldsInParallelAndAcrossACrash(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	crash := func() {
		_ = w.server.stop(os.Kill) // which it cannot survive
		w.serve()
	}
	flood := func(token string) int { return w.Flood(100, token, "linear.create_issue", testkit.NewIssue, func() {}) }

	_, token := w.Delegate()
	before := flood(token)
	crash()
	if before != 3 || flood(token) != 0 {
		t.Errorf("%d calls ran before the crash, or some ran after it; want 3 and none", before)
	}

	_, token = w.Delegate()
	w.Authorize(token, "linear.create_issue", testkit.NewIssue, rules.AutoApprove)
	crash()
	if flood(token) != 2 {
		t.Error("one call before the crash did not leave exactly two")
	}

	// A crash amid the calls may lose the reply to a use, but never the use.
	_, token = w.Delegate()
	doomed := w.server.process.Process
	ran := w.Flood(100, token, "linear.create_issue", testkit.NewIssue, sync.OnceFunc(func() { _ = doomed.Kill() }))
	crash()
	if ran+flood(token) > 3 {
		t.Error("more than three calls ran")
	}
	runs := w.ok("reviewer", "sql",
		"SELECT COUNT(*) AS runs FROM ledger.records WHERE decision IN ('ALLOW', 'AUTO_APPROVE_EPHEMERAL_GRANT')")
	if runs.Get("rows.0.runs") != "9" {
		t.Errorf("three sessions recorded %s, want 9", runs)
	}
	w.ok("reviewer", "verify")
}

func TestIdempotencyKeys(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(p *rules.Policy) { clear(p.Tests) })
	w.serve()
	session, token := w.Delegate()
	call := func(key, arguments string) (int, testkit.Document) {
		return w.API(token, "POST /v1/authorize",
			fmt.Sprintf(`{"tool":"linear.create_issue","arguments":%s,"idempotency_key":%q}`, arguments, key))
	}
	_, first := call("a", testkit.NewIssue)
	_ = w.server.stop(os.Kill) // which it cannot survive
	w.serve()
	call("b", testkit.NewIssue)
	if _, third := call("c", testkit.NewIssue); third.Get("decision") != "ALLOW" {
		t.Errorf("the third call: %s", third)
	}
	if _, again := call("a", `{"title":"Follow up", "team":"SALES"}`); again.Get("proof") != first.Get("proof") ||
		again.Get("repeated") != "true" {
		t.Errorf("a retry got %s, want the answer %s", again, first)
	}
	if status, _ := call("a", `{"team":"SALES","title":"Another"}`); status != http.StatusConflict {
		t.Errorf("another call under the same key: status %d", status)
	}
	w.Land("ask-first", testkit.EditStep("renewal-prep", 3, func(s *rules.Step) { s.Approval = rules.Human }))
	if _, again := call("a", testkit.NewIssue); again.Get("decision") != string(rules.Escalate) {
		t.Errorf("a retry of what now needs a person: %s", again)
	}
	w.ok("sales-rep", "revoke", session)
	if _, again := call("a", testkit.NewIssue); again.Get("decision") != "DENY" {
		t.Errorf("a retry after revocation: %s", again)
	}
}
