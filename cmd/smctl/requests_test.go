package main

import (
	"testing"

	"github.com/scopememory/scopememory/rules"
)

// twoHumanSteps makes renewal-prep's preflight ask for its Slack search and its new issue.
var twoHumanSteps = editStep("renewal-prep", 3, func(s *rules.Step) { s.Approval = rules.Human })

var renewalPrep = rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "x", Recipe: "renewal-prep"}

func TestAGrantThatAnApproverLeftOutStaysOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, twoHumanSteps)
	w.serve()
	_, token := w.delegate()
	_, plan := w.api(token, "POST /v1/preflight", "{}")
	branch := plan.get("request.branch")
	w.ok("sales-lead", "approve", branch, "--only", "1")
	w.authorize(token, "slack.search_messages", searchAccounts, rules.Escalate)
	w.ok("sales-lead", "merge", branch)
	if _, plan = w.api(token, "POST /v1/preflight", "{}"); plan.get("steps.2.status") != "approved" || plan.get("steps.3.status") != "on_call" {
		t.Errorf("the plan: %s", plan)
	}
	w.authorize(token, "slack.search_messages", searchAccounts, rules.Allow)
	w.authorize(token, "linear.create_issue", newIssue, rules.Escalate)
}
