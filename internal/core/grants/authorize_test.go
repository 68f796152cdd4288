package grants_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

func TestWaitingCallsSpendNothing(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, testkit.EditStep("renewal-prep", 2, func(s *rules.Step) { s.Calls = 5 }))
	w.Serve()
	_, token := w.Delegate()
	w.Flood(5, token, "slack.search_messages", testkit.SearchAccounts, func() {})
	branches := w.As("reviewer").Branches()
	if branches.Get("branches.2") != "" {
		t.Fatalf("five escalations opened more than one request: %s", branches)
	}
	w.As("sales-lead").
		Answer(reviewing.ApproveRequest{Branch: branches.Get("branches.1.name"), Ruling: review.Ruling{Calls: 3}, Merge: true})
	if ran := w.Flood(20, token, "slack.search_messages", testkit.SearchAccounts, func() {}); ran != 3 {
		t.Errorf("%d calls ran on a grant for three", ran)
	}
}

func TestACallerWhoHangsUpLeavesNoHalfMadeRequest(t *testing.T) {
	t.Parallel()
	a := testkit.Must(testkit.Open(t.Context(), testkit.New(t, nil).Dir))
	defer a.Close()
	attempt := grants.Attempt{Tool: "slack.search_messages", Arguments: []byte(testkit.SearchAccounts)}
	for patience := 200 * time.Microsecond; patience < 30*time.Millisecond; patience += patience / 2 {
		session := testkit.Must(a.Grants.Start(t.Context(), testkit.RenewalPrep))
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, _ = a.Grants.Authorize(ctx, session.ID, attempt) // it may be cut short anywhere
		cancel()
		request := testkit.Must(a.Grants.Authorize(t.Context(), session.ID, attempt)).Request
		if r := testkit.Must(a.Gate.Inspect(t.Context(), request.Branch())); len(r.Grants) != 1 {
			t.Errorf("after %s, the request cannot be approved: %v", patience, r.Objections)
		}
	}
}

func TestOneSessionCannotHoldEveryConnection(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	w.Serve()
	session, token := w.Delegate()
	_, plan := w.API(token, "POST /v1/preflight", "{}")
	statuses := make(chan int)
	for range grants.MaxCallsAtOnce + 1 {
		go func() {
			status, _, _ := testkit.Send(t.Context(), http.MethodGet, w.URL+"/v1/requests/"+plan.Get("request.id")+"?wait=2m", token, "")
			statuses <- status
		}()
	}
	if status := <-statuses; status != http.StatusTooManyRequests {
		t.Errorf("one wait past the limit: status %d", status)
	}
	_, other := w.Delegate()
	w.Authorize(other, "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
	w.As("sales-rep").Revoke(session)
	for range grants.MaxCallsAtOnce {
		<-statuses
	}
}
