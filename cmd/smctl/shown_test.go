package main

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestAnUnseenCommitIsNeverAnswered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, reading := range []string{"diff", "check", "replay"} {
		w.Propose("sales-rep", reading, testkit.TrustNewBot(61))
		w.ok("reviewer", reading, reading)
		w.Propose("sales-rep", reading, testkit.TrustNewBot(79))
		w.ok("sales-rep", "diff", reading) // the author cannot read it for the reviewer
		w.ok("reviewer", "replay", reading)
		w.refused("79", "reviewer", "approve", reading, "--merge")
		w.refused("since you looked", "reviewer", "reject", reading, "-m", "no")
		w.ok("reviewer-2", "approve", reading)
		w.refused("since you looked", "reviewer", "merge", reading)
	}
	head := w.ok("reviewer", "diff", "diff").Get("review.head")
	for _, answer := range []string{"approve", "reject", "merge"} {
		w.refused("whole", "reviewer", answer, "diff", "--head", head[:1])
		w.refused("whole", "reviewer", answer, "diff", "--head", head[:31])
		w.refused("since you looked", "reviewer", answer, "check", "--head", head)
	}
	w.ok("reviewer-2", "diff", "diff")
	w.ok("reviewer", "approve", "diff", "--merge")

	// The name is used again, for a change that nobody has read.
	w.Propose("sales-rep", "diff", testkit.TrustNewBot(62))
	w.ok("reviewer", "approve", "diff")
	w.ok("sales-rep", "merge", "diff")
	w.Propose("sales-rep", "late", testkit.TrustNewBot(63))
	w.ok("reviewer-2", "diff", "late")
	w.ok("reviewer", "approve", "late", "--merge")
	w.Propose("sales-rep", "late", testkit.TrustNewBot(99))
	w.refused("since you looked", "reviewer-2", "approve", "late")
}

func TestAnApprovalIsRefusedIfMainChangedWhatWasRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(85))
	head := w.ok("reviewer", "diff", "trust").Get("review.head")
	w.Propose("sales-rep", "scopes", func(p *rules.Policy) {
		agent := p.Agents["new-bot"]
		agent.Scopes = rules.NewSet(append(agent.Scopes, "slack:write")...)
		p.Agents["new-bot"] = agent
	})
	w.ok("reviewer-2", "approve", "scopes", "--merge")
	w.refused("main has changed", "reviewer", "approve", "trust")
	w.refused("main has changed", "reviewer", "approve", "trust", "--head", head)
	w.ok("reviewer", "diff", "trust")
	w.ok("reviewer", "approve", "trust")
}

func TestARequestShowsEveryArgumentOrSaysWhichAreFree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.TwoHumanSteps)
	w.serve()
	_, token := w.Delegate()
	const shown = `{"channel":"general","text":"Lunch is at noon"}`
	branch := w.Authorize(token, "slack.post_message", shown, rules.Escalate).Get("request.branch")
	if got := w.ok("sales-lead", "diff", branch).Get("review.arguments"); got != shown {
		t.Errorf("the approver sees %s", got)
	}
	w.ok("sales-lead", "approve", branch, "--merge")
	w.Authorize(token, "slack.post_message", `{"channel":"general","text":"The payroll is attached"}`, rules.Escalate)
	w.Authorize(token, "slack.post_message", shown, rules.Allow)

	_, plan := w.API(token, "POST /v1/preflight", "{}")
	ahead := w.ok("sales-lead", "diff", plan.Get("request.branch")).At("review")
	if free := ahead.Get("free_arguments." + ahead.Get("grants.1.id")); free != `["priority","title"]` {
		t.Errorf("it leaves free %s", free)
	}
}

func TestRevokingAChildClosesItsRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	_, token := w.Delegate()
	_, child := w.API(token, "POST /v1/delegations", `{"agent":"renewal-bot"}`)
	branch := w.Authorize(child.Get("token"), "slack.search_messages", testkit.SearchAccounts, rules.Escalate).Get("request.branch")
	w.ok("sales-rep", "revoke", child.Get("session"))
	if branches := w.ok("sales-lead", "branch").Get("branches"); strings.Contains(branches, branch) {
		t.Errorf("the branches are %s", branches)
	}
	w.refused("expired", "sales-lead", "approve", branch, "--merge")
	if again := w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate).Get("request.branch"); again == branch {
		t.Error("the root waits on its revoked child's request")
	}
	w.ok("reviewer", "verify")
}
