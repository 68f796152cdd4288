package review_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// withPush gives the sales team a tool that writes files, and has switches.
func withPush(p *rules.Policy) {
	p.Tools["git.push"] = rules.Tool{
		Scope: "linear:write", Access: rules.Write, Risk: rules.Medium, Resources: rules.Set{"file:{path}"},
		InputSchema: `{"properties":{"branch":{"type":"string"},"force":{"type":"boolean"},"path":{"type":"string"}}}`,
	}
}

func push(path, more string) string { return fmt.Sprintf(`{"path":%q,"branch":"dev"%s}`, path, more) }

func answerFor(branch string, reach review.Reach, resource string) reviewing.ApproveRequest {
	return reviewing.ApproveRequest{Branch: branch, Merge: true, Ruling: review.Ruling{Reach: reach, Resource: resource}}
}

func TestAnApprovalForTheSessionHoldsItsSwitches(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, withPush)
	w.Serve()
	_, token := w.Delegate()
	branch := w.Authorize(token, "git.push", push("/docs/sales/a/x", ""), rules.Escalate).Get("request.branch")
	if wider := w.As("sales-lead").Diff(branch).Get("wider"); wider != `["file:/docs/sales/a/**","file:/docs/sales/**"]` {
		t.Errorf("it offers %s", wider)
	}
	w.Refused("no team owns", "sales-lead").Answer(answerFor(branch, review.ForSession, "file:/docs/**"))
	w.Refused("does not hold", "sales-lead").Answer(answerFor(branch, review.ForSession, "file:/docs/finance/**"))
	w.As("sales-lead").Answer(answerFor(branch, review.ForSession, "file:/docs/sales/**"))
	for range 3 {
		w.Authorize(token, "git.push", push("/docs/sales/b", `,"force":false`), rules.Allow)
	}
	w.Authorize(token, "git.push", push("/docs/sales/b", `,"force":true`), rules.Escalate)
	w.Authorize(token, "git.push", push("/docs/sales/contracts/c", ""), rules.Escalate)
	_, other := w.Delegate()
	w.Authorize(other, "git.push", push("/docs/sales/b", ""), rules.Escalate)
	w.As("reviewer").Verify()
}

func TestAlwaysGoesThroughTheGate(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, withPush)
	w.Serve()
	_, token := w.Delegate()
	branch := w.Authorize(token, "git.push", push("/srv/site/a", ""), rules.Escalate).Get("request.branch")
	standing := w.As("sales-lead").Answer(answerFor(branch, review.Always, "file:/srv/site/**")).At("standing")
	if standing.Get("merged") != "" || standing.Get("waiting") == "" {
		t.Fatalf("an approver changed the policy alone: %s", standing)
	}
	w.Authorize(token, "git.push", push("/srv/site/a", ""), rules.Allow)
	_, later := w.Delegate()
	w.Authorize(later, "git.push", push("/srv/site/b", ""), rules.Escalate)

	if replay := w.As("reviewer").Check(standing.Get("branch")).At("replay"); replay.Get("indeterminate") != "0" {
		t.Errorf("the replay is %s", replay)
	}
	w.As("reviewer").ApproveAndMerge(standing.Get("branch"))
	w.Authorize(later, "git.push", push("/srv/site/b", ""), rules.AutoApprove)
	w.Authorize(later, "git.push", push("/srv/site/b", `,"force":true`), rules.Escalate)
	w.As("reviewer").Verify()
}

func TestAlwaysMergesAtOnceForSomeoneWhoReviewsAlone(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, func(p *rules.Policy) {
		withPush(p)
		p.Governance = rules.Governance{Reviewers: "sales", Quorum: 1, SelfApprove: true}
	})
	w.Serve()
	_, token := w.Delegate()
	branch := w.Authorize(token, "git.push", push("/docs/sales/a", ""), rules.Escalate).Get("request.branch")
	w.As("sales-lead").Answer(answerFor(branch, review.Always, ""))
	_, later := w.Delegate()
	w.Authorize(later, "git.push", push("/docs/sales/a", ""), rules.AutoApprove)

	restricted := w.Authorize(later, "git.push", push("/docs/sales/contracts/c", ""), rules.Escalate).Get("request.branch")
	w.Refused("a resource is restricted", "sales-lead").Answer(answerFor(restricted, review.Always, ""))
	_, credit := w.Delegate("crm:write", rules.ActionsScope)
	risky := w.Authorize(credit, "crm.issue_credit", `{"amount":5}`, rules.Escalate).Get("request.branch")
	w.Refused("high-risk", "sales-lead").Answer(answerFor(risky, review.ForSession, ""))
}

func TestWritesThatWaitForOneFolderAreAllShown(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, withPush)
	w.Serve()
	_, token := w.Delegate()
	calls, branches := make([]string, 6), make([]string, 6)
	var racing sync.WaitGroup
	for i := range calls {
		calls[i] = push(fmt.Sprint("/docs/sales/", i), "")
		racing.Go(func() { branches[i] = w.Authorize(token, "git.push", calls[i], rules.Escalate).Get("request.branch") })
	}
	racing.Wait()
	if len(rules.NewSet(branches...)) != 1 {
		t.Fatalf("the requests are %v", branches)
	}
	testkit.Holds(t, w.As("sales-lead").Diff(branches[0]).Get("exact_arguments"), calls...)
	w.As("sales-lead").ApproveAndMerge(branches[0])
	for _, call := range calls {
		w.Authorize(token, "git.push", call, rules.Allow)
	}
}
