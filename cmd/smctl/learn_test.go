package main

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

const (
	salesTeam  = `{"team":"SALES"}`
	salesIssue = `{"team":"SALES","title":"t"}`
)

// approvedIssue runs a session in which a person approves the filing of one issue.
func (w *world) approvedIssue(user, goal string) (session string) {
	w.T.Helper()
	started := w.ok(user, "delegate", "--agent", "renewal-bot", "--team", "sales", "--goal", goal)
	waiting := w.Authorize(started.Get("token"), "linear.create_issue", salesIssue, rules.Escalate)
	w.ok("sales-lead", "approve", waiting.Get("request.branch"), "--merge")
	w.Authorize(started.Get("token"), "linear.create_issue", salesIssue, rules.Allow)
	return started.Get("session")
}

// awaitBranch returns the first branch whose name has a prefix, once the daemon has made one.
func (w *world) awaitBranch(prefix string) testkit.Document {
	w.T.Helper()
	for range 1200 {
		branches := w.ok("reviewer", "branch").At("branches")
		for i := 0; branches.Get(strconv.Itoa(i)) != ""; i++ {
			if branch := branches.At(strconv.Itoa(i)); strings.HasPrefix(branch.Get("name"), prefix) {
				return branch
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	w.T.Fatalf("no branch %s… appeared", prefix)
	return nil
}

func TestLearningFromTheLedger(t *testing.T) {
	t.Parallel()
	const goal = "Log the customer's complaint as a ticket"
	w := newWorld(t, func(p *rules.Policy) { p.Users["other-rep"] = rules.User{Teams: rules.Set{"sales"}} })
	w.serve()
	expect := func(kind string, flags ...string) testkit.Document {
		t.Helper()
		result := w.ok("sales-lead", append([]string{"learn", "--team", "sales"}, flags...)...)
		if result.Get("proposals.0.kind") != kind || result.Get("proposals.1") != "" {
			t.Fatalf("want one proposal of kind %q, got %s", kind, result)
		}
		return result.At("proposals.0")
	}
	w.approvedIssue("sales-rep", goal)
	w.approvedIssue("sales-rep", goal)
	w.ok("sales-lead", "revoke", w.approvedIssue("other-rep", goal))
	expect("") // one user, and a revoked session

	w.approvedIssue("other-rep", goal)
	if step := expect("new", "--dry-run").At("steps.0"); step.Get("approval") != "human" ||
		step.Get("resources") != `["linear_team:SALES"]` {
		t.Errorf("got the step %s", step)
	}
	must(0, w.server.stop(os.Interrupt))
	w.serve("--learn-every", "1h")
	w.ok("reviewer", "approve", w.awaitBranch("learn/new-").Get("name"), "--merge")

	for i := range 5 {
		w.approvedIssue([]string{"sales-rep", "other-rep"}[i%2], goal)
	}
	promotion := expect("promote", "--branch", "learned")
	if !strings.HasPrefix(promotion.Get("branch"), "learn/promote-") {
		t.Errorf("a promotion shares the branch %s", promotion.Get("branch"))
	}
	w.ok("reviewer", "approve", promotion.Get("branch"), "--merge")
	_, token := w.delegate("--goal", goal)
	w.Authorize(token, "linear.create_issue", salesIssue, rules.AutoApprove)

	row := w.ok("reviewer", "stats", "--team", "sales").At("recipes.0")
	for field, want := range map[string]string{"recipe": promotion.Get("recipe"), "sessions": "6", "automatic": "1", "waits": "5", "approved_ahead": "0", "access_unused": "0"} {
		if row.Get(field) != want {
			t.Errorf("%s is %s, want %s", field, row.Get(field), want)
		}
	}
}

func TestAPredictionIsApprovedBeforeTheCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	_, bound := w.Delegate()
	w.Authorize(bound, "linear.search_issues", salesTeam, rules.AutoApprove) // which must ask for nothing

	session, token := w.delegate("--goal", "Create an issue about Acme's overdue enterprise renewal paperwork before Friday")
	if _, plan := w.API(token, "POST /v1/preflight", "{}"); plan.Get("recipe") != "" {
		t.Fatalf("the goal is bound: %s", plan)
	}
	request := w.awaitBranch("request/")
	if request.Get("request.session") != session || request.Get("request.origin") != "prediction" ||
		w.ok("reviewer", "branch").Get("branches.2") != "" {
		t.Fatalf("got %s", w.ok("reviewer", "branch"))
	}
	w.ok("sales-lead", "approve", request.Get("name"), "--merge")
	w.Authorize(token, "linear.create_issue", salesIssue, rules.Allow)
	if total := w.ok("reviewer", "stats").
		At("total"); total.Get("approved_ahead") != "1" || total.Get("predicted") != "1" ||
		total.Get("waits") != "0" {
		t.Errorf("got %s", total)
	}
}
