package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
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
	runs := w.ok(
		"reviewer",
		"sql",
		"SELECT COUNT(*) AS runs FROM ledger.records WHERE decision IN ('ALLOW', 'AUTO_APPROVE_EPHEMERAL_GRANT')",
	)
	if runs.Get("rows.0.runs") != "9" {
		t.Errorf("three sessions recorded %s, want 9", runs)
	}
	w.ok("reviewer", "verify")
}

func TestWaitingCallsSpendNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.EditStep("renewal-prep", 2, func(s *rules.Step) { s.Calls = 5 }))
	w.serve()
	_, token := w.Delegate()
	w.Flood(5, token, "slack.search_messages", testkit.SearchAccounts, func() {})
	branches := w.ok("reviewer", "branch")
	if branches.Get("branches.2") != "" {
		t.Fatalf("five escalations opened more than one request: %s", branches)
	}
	w.ok("sales-lead", "approve", branches.Get("branches.1.name"), "--calls", "3", "--merge")
	if ran := w.Flood(20, token, "slack.search_messages", testkit.SearchAccounts, func() {}); ran != 3 {
		t.Errorf("%d calls ran on a grant for three", ran)
	}
}

func TestChildrenNarrowAndShareTheBudget(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	session, root := w.Delegate()
	child := func(parent, body string) (id, token string) {
		_, reply := w.API(parent, "POST /v1/delegations", body)
		return reply.Get("session"), reply.Get("token")
	}
	middleID, middle := child(root, `{"agent":"renewal-bot","scopes":["linear:write"]}`)
	_, leaf := child(middle, `{"agent":"renewal-bot"}`)
	for _, token := range []string{root, middle, leaf} {
		if w.Flood(1, token, "linear.create_issue", testkit.NewIssue, func() {}) != 1 {
			t.Error("one of three calls did not run")
		}
	}
	denied := w.Authorize(leaf, "linear.search_issues", testkit.SearchSales, rules.Deny)
	waiting := w.Authorize(root, "linear.create_issue", testkit.NewIssue, rules.Escalate)
	_, stranger := w.Delegate()
	for _, c := range []struct {
		token, route, body string
		want               int
	}{
		{middle, "POST /v1/delegations", `{"agent":"renewal-bot","scopes":["linear:read"]}`, http.StatusForbidden},
		{middle, "POST /v1/delegations", `{"agent":"nobody"}`, http.StatusBadRequest},
		{root, "GET /v1/proofs/" + denied.Get("proof"), "", http.StatusOK},
		{leaf, "GET /v1/proofs/" + waiting.Get("proof"), "", http.StatusNotFound},
		{stranger, "GET /v1/proofs/" + denied.Get("proof"), "", http.StatusNotFound},
		{stranger, "GET /v1/requests/" + waiting.Get("request.id"), "", http.StatusNotFound},
	} {
		if status, reply := w.API(c.token, c.route, c.body); status != c.want {
			t.Errorf("%s %s: status %d, want %d: %s", c.route, c.body, status, c.want, reply)
		}
	}
	deepest := leaf
	for range rules.MaxChain - 3 {
		_, deepest = child(deepest, `{"agent":"renewal-bot"}`)
	}
	if status, _ := w.API(deepest, "POST /v1/delegations", `{"agent":"renewal-bot"}`); status != http.StatusForbidden {
		t.Errorf("a chain past its limit: status %d", status)
	}

	w.ok("sales-lead", "session", "pause", session)
	must(0, w.server.stop(os.Interrupt))
	w.serve()
	w.Authorize(root, "linear.search_issues", testkit.SearchSales, rules.Deny)
	w.refused("sales-lead paused", "sales-rep", "session", "resume", session)
	w.ok("sales-lead", "session", "resume", session)
	w.ok("sales-rep", "revoke", middleID)
	granted := w.Authorize(root, "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
	if reasons := w.Authorize(deepest, "linear.create_issue", testkit.NewIssue, rules.Deny).
		Get("reasons"); reasons != `["delegation_invalid"]` {
		t.Errorf("below a revoked session: %s", reasons)
	}
	w.ok("sales-lead", "revoke", granted.Get("grant.grant"))
	w.Authorize(root, "linear.search_issues", testkit.SearchSales, rules.Escalate)
	w.ok("reviewer", "verify")
}

func TestIdempotencyKeys(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(p *rules.Policy) { clear(p.Tests) })
	w.serve()
	session, token := w.Delegate()
	call := func(key, arguments string) (int, testkit.Document) {
		return w.API(
			token,
			"POST /v1/authorize",
			fmt.Sprintf(`{"tool":"linear.create_issue","arguments":%s,"idempotency_key":%q}`, arguments, key),
		)
	}
	_, first := call("a", testkit.NewIssue)
	_ = w.server.stop(os.Kill) // which it cannot survive
	w.serve()
	call("b", testkit.NewIssue)
	if _, third := call("c", testkit.NewIssue); third.Get("decision") != "ALLOW" {
		t.Errorf("the third call: %s", third)
	}
	if _, again := call(
		"a",
		`{"title":"Follow up", "team":"SALES"}`,
	); again.Get("proof") != first.Get("proof") ||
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

func TestHighRiskArgumentsAreShownAndNotStored(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	_, token := w.delegate("--scope", "crm:write", "--scope", "actions:execute")
	const marker = "zq8wk1xv7mpl3"
	credit := `{"amount":50,"memo":"` + marker + `"}`
	branch := w.Authorize(token, "crm.issue_credit", credit, rules.Escalate).Get("request.branch")
	if shown := w.ok("sales-lead", "diff", branch).Get("review.arguments.memo"); shown != marker {
		t.Errorf("the approver is shown %q", shown)
	}
	w.ok("sales-lead", "approve", branch, "--merge")
	w.Authorize(token, "crm.issue_credit", `{"amount":50,"memo":"another"}`, rules.Escalate)
	w.Authorize(token, "crm.issue_credit", credit, rules.Allow)
	must(0, filepath.WalkDir(string(repository.HomeOf(w.Dir)), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(string(must(os.ReadFile(path))), marker) {
			t.Errorf("%s holds the argument", path)
		}
		return err
	}))
}

func TestLapsedRequestsAndGrantsAreTidied(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	a := must(testkit.Open(t.Context(), w.Dir))
	defer a.Close()
	keyring := must((&cli{keyFlag: w.Path("keys", "sales-lead")}).openKeyring())
	var sessions []*rules.Session
	for range 2 {
		delegation := rules.Delegation{
			User:   "sales-rep",
			Team:   "sales",
			Agent:  "renewal-bot",
			Goal:   "x",
			Recipe: "renewal-prep",
			TTL:    rules.Duration(3 * time.Second),
		}
		sessions = append(sessions, must(a.Grants.Start(t.Context(), delegation)))
	}
	merged, waiting := must(
		a.Grants.Preflight(t.Context(), sessions[0].ID),
	).Request, must(
		a.Grants.Preflight(t.Context(), sessions[1].ID),
	).Request
	must(a.Gate.Approve(t.Context(), merged.Branch(), review.Ruling{}, keyring))
	must(a.Gate.Merge(t.Context(), merged.Branch(), review.Seen{}, keyring, nil))
	if status := must(a.Grants.Wait(t.Context(), sessions[1].ID, waiting.ID, time.Minute)).Status; status != rules.RequestExpired {
		t.Errorf("the unanswered request is %s", status)
	}
	must(0, errors.Join(a.Gate.CloseLapsed(t.Context(), ""), a.Gate.Prune(t.Context()), a.Gate.Main.Verify(t.Context(), nil)))
	if branches, grants := must(a.Gate.Branches(t.Context())), must(a.Main(t.Context())).Grants; len(branches) != 1 || len(grants) != 0 {
		t.Errorf("left over: %v, %v", branches, grants)
	}
}
