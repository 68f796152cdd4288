package main

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestAnUnseenCommitIsNeverAnswered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, reading := range []string{"diff", "check", "replay"} {
		w.propose("sales-rep", reading, trustNewBot(61))
		w.ok("reviewer", reading, reading)
		w.propose("sales-rep", reading, trustNewBot(79))
		w.ok("sales-rep", "diff", reading) // the author cannot read it for the reviewer
		w.ok("reviewer", "replay", reading)
		w.refused("79", "reviewer", "approve", reading, "--merge")
		w.refused("since you looked", "reviewer", "reject", reading, "-m", "no")
		w.ok("reviewer-2", "approve", reading)
		w.refused("since you looked", "reviewer", "merge", reading)
	}
	head := w.ok("reviewer", "diff", "diff").get("review.head")
	for _, answer := range []string{"approve", "reject", "merge"} {
		w.refused("whole", "reviewer", answer, "diff", "--head", head[:1])
		w.refused("whole", "reviewer", answer, "diff", "--head", head[:31])
		w.refused("since you looked", "reviewer", answer, "check", "--head", head)
	}
	w.ok("reviewer-2", "diff", "diff")
	w.ok("reviewer", "approve", "diff", "--merge")

	// The name is used again, for a change that nobody has read.
	w.propose("sales-rep", "diff", trustNewBot(62))
	w.ok("reviewer", "approve", "diff")
	w.ok("sales-rep", "merge", "diff")
	w.propose("sales-rep", "late", trustNewBot(63))
	w.ok("reviewer-2", "diff", "late")
	w.ok("reviewer", "approve", "late", "--merge")
	w.propose("sales-rep", "late", trustNewBot(99))
	w.refused("since you looked", "reviewer-2", "approve", "late")
}

func TestAnApprovalIsRefusedIfMainChangedWhatWasRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.propose("sales-rep", "trust", trustNewBot(85))
	head := w.ok("reviewer", "diff", "trust").get("review.head")
	w.propose("sales-rep", "scopes", func(p *rules.Policy) {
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
	w := newWorld(t, twoHumanSteps)
	w.serve()
	_, token := w.delegate()
	const shown = `{"channel":"general","text":"Lunch is at noon"}`
	branch := w.authorize(token, "slack.post_message", shown, rules.Escalate).get("request.branch")
	if got := w.ok("sales-lead", "diff", branch).get("review.arguments"); got != shown {
		t.Errorf("the approver sees %s", got)
	}
	w.ok("sales-lead", "approve", branch, "--merge")
	w.authorize(token, "slack.post_message", `{"channel":"general","text":"The payroll is attached"}`, rules.Escalate)
	w.authorize(token, "slack.post_message", shown, rules.Allow)

	_, plan := w.api(token, "POST /v1/preflight", "{}")
	ahead := w.ok("sales-lead", "diff", plan.get("request.branch")).at("review")
	if free := ahead.get("free_arguments." + ahead.get("grants.1.id")); free != `["priority","title"]` {
		t.Errorf("it leaves free %s", free)
	}
}

func TestRevokingAChildClosesItsRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	_, token := w.delegate()
	_, child := w.api(token, "POST /v1/delegations", `{"agent":"renewal-bot"}`)
	branch := w.authorize(child.get("token"), "slack.search_messages", searchAccounts, rules.Escalate).get("request.branch")
	w.ok("sales-rep", "revoke", child.get("session"))
	if branches := w.ok("sales-lead", "branch").get("branches"); strings.Contains(branches, branch) {
		t.Errorf("the branches are %s", branches)
	}
	w.refused("expired", "sales-lead", "approve", branch, "--merge")
	if again := w.authorize(token, "slack.search_messages", searchAccounts, rules.Escalate).get("request.branch"); again == branch {
		t.Error("the root waits on its revoked child's request")
	}
	w.ok("reviewer", "verify")
}
