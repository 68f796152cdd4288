package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

var renewalPrep = rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "x", Recipe: "renewal-prep"}

func TestAGrantThatAnApproverLeftOutStaysOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.TwoHumanSteps)
	w.serve()
	_, token := w.Delegate()
	_, plan := w.API(token, "POST /v1/preflight", "{}")
	branch := plan.Get("request.branch")
	w.ok("sales-lead", "approve", branch, "--only", "1")
	w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate)
	w.ok("sales-lead", "merge", branch)
	_, plan = w.API(token, "POST /v1/preflight", "{}")
	if plan.Get("steps.2.status") != "approved" || plan.Get("steps.3.status") != "on_call" {
		t.Errorf("the plan: %s", plan)
	}
	w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Allow)
	w.Authorize(token, "linear.create_issue", testkit.NewIssue, rules.Escalate)
}

func TestACallerWhoHangsUpLeavesNoHalfMadeRequest(t *testing.T) {
	t.Parallel()
	a := must(testkit.Open(t.Context(), newWorld(t, nil).Dir))
	defer a.Close()
	attempt := grants.Attempt{Tool: "slack.search_messages", Arguments: []byte(testkit.SearchAccounts)}
	for patience := 200 * time.Microsecond; patience < 30*time.Millisecond; patience += patience / 2 {
		session := must(a.Grants.Start(t.Context(), renewalPrep))
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, _ = a.Grants.Authorize(ctx, session.ID, attempt) // it may be cut short anywhere
		cancel()
		request := must(a.Grants.Authorize(t.Context(), session.ID, attempt)).Request
		if r := must(a.Gate.Inspect(t.Context(), request.Branch())); len(r.Grants) != 1 {
			t.Errorf("after %s, the request cannot be approved: %v", patience, r.Objections)
		}
	}
}

func TestAPredictionDoesNotRideOnAnApprovalOfWhatWasShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	a := must(testkit.Open(t.Context(), w.Dir))
	session := must(a.Grants.Start(t.Context(), renewalPrep))
	branch := must(a.Grants.Preflight(t.Context(), session.ID)).Request.Branch()
	must(0, a.Close())
	w.ok("sales-lead", "diff", branch)

	a = must(testkit.Open(t.Context(), w.Dir))
	must(a.Grants.Request(t.Context(), session.ID, rules.FromPrediction, "", func(current *grants.SessionState) ([]rules.Grant, error) {
		grant, _ := current.AskAhead(current.State.Tree, current.Session, &current.Policy.Recipes["renewal-prep"].Steps[3], current.Now)
		return []rules.Grant{grant}, nil
	}))
	must(0, a.Close())
	w.refused("has gained", "sales-lead", "approve", branch, "--merge")
	w.ok("sales-lead", "diff", branch)
	if merged := w.ok("sales-lead", "approve", branch, "--merge"); merged.Get("grants.1.tool") != "linear.create_issue" {
		t.Errorf("got %s", merged)
	}
}

func TestAnApproverSeesEveryDigit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	_, token := w.delegate("--scope", "crm:write", "--scope", "actions:execute")
	const account = "18014398509481985.0"
	branch := w.Authorize(token, "crm.issue_credit", `{"amount":50,"account":`+account+`}`, rules.Escalate).Get("request.branch")
	if shown := w.ok("sales-lead", "diff", branch).Get("review.arguments.account"); shown != account {
		t.Errorf("the approver is shown %s", shown)
	}
}

func TestAUserCannotLiftAnApproversPause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	session, _ := w.Delegate()
	w.ok("sales-rep", "session", "pause", session)
	w.ok("sales-lead", "session", "pause", session)
	w.refused("sales-lead paused", "sales-rep", "session", "resume", session)
	w.ok("reviewer", "session", "resume", session)
	w.ok("sales-rep", "session", "pause", session)
	w.ok("sales-rep", "session", "resume", session)
}

// An unset variable in a script must not turn a limit into none.
func TestEmptyLimitsAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, args := range [][]string{
		{"approve", "b", "--only", ""},
		{"approve", "b", "--head", ""},
		{"delegate", "--agent", "renewal-bot", "--goal", "x", "--scope", ""},
	} {
		if status, _, stderr := w.smctl(
			"sales-rep",
			args...); status != exitError ||
			!strings.Contains(stderr, args[len(args)-2]+" is empty") {
			t.Errorf("%q: exit status %d: %s", args, status, stderr)
		}
	}
}
