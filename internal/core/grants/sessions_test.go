package grants_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/ops/sessions"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestChildrenNarrowAndShareTheBudget(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	w.Serve()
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

	w.As("sales-lead").SetStatus(session, rules.Paused)
	testkit.Check(w.Stop())
	w.Serve()
	w.Authorize(root, "linear.search_issues", testkit.SearchSales, rules.Deny)
	w.Refused("sales-lead paused", "sales-rep").SetStatus(session, rules.Active)
	w.As("sales-lead").SetStatus(session, rules.Active)
	w.As("sales-rep").Revoke(middleID)
	granted := w.Authorize(root, "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
	if reasons := w.Authorize(deepest, "linear.create_issue", testkit.NewIssue, rules.Deny).
		Get("reasons"); reasons != `["delegation_invalid"]` {
		t.Errorf("below a revoked session: %s", reasons)
	}
	w.As("sales-lead").Revoke(granted.Get("grant.grant"))
	w.Authorize(root, "linear.search_issues", testkit.SearchSales, rules.Escalate)
	w.As("reviewer").Verify()
}

func TestAUserCannotLiftAnApproversPause(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	session, _ := w.Delegate()
	w.As("sales-rep").SetStatus(session, rules.Paused)
	w.As("sales-lead").SetStatus(session, rules.Paused)
	w.Refused("sales-lead paused", "sales-rep").SetStatus(session, rules.Active)
	w.As("reviewer").SetStatus(session, rules.Active)
	w.As("sales-rep").SetStatus(session, rules.Paused)
	w.As("sales-rep").SetStatus(session, rules.Active)
}

func TestADaemonThatHasNotLookedMissesNoRevocation(t *testing.T) {
	t.Parallel()
	w, ctx := testkit.New(t, nil), t.Context()
	w.MoveToServer()
	session, token := w.Delegate()
	key := w.As("reviewer").CreateKey("sales", "admin")
	a := w.OpenBeside()

	attempt := grants.Attempt{Tool: "linear.create_issue", Arguments: []byte(testkit.NewIssue), IdempotencyKey: "once"}
	testkit.Must(a.Grants.Authorize(ctx, session, attempt))
	if !testkit.Must(a.Grants.Authorize(ctx, session, attempt)).Repeated {
		t.Fatal("the retry was not repeated")
	}
	w.As("reviewer").Revoke(session)
	if result := testkit.Must(a.Grants.Authorize(ctx, session, attempt)); result.Outcome != rules.Deny {
		t.Errorf("a retry in a revoked session got %s", result.Outcome)
	}

	for credential, revoke := range map[string]func(){
		key.Get("key"): func() { w.As("reviewer").Revoke(key.Get("id")) },
		token:          func() { testkit.Do(w.As("reviewer"), sessions.RotateTokens, true) },
	} {
		testkit.Must(a.Authenticate(ctx, "Bearer "+credential))
		revoke()
		testkit.Eventually(t, credential[:4]+"… stops working", func() bool {
			_, err := a.Authenticate(ctx, "Bearer "+credential)
			return errors.As(err, new(*authority.AuthError))
		})
	}
}
