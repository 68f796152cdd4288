package main

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/rules"
)

const (
	salesTeam  = `{"team":"SALES"}`
	salesIssue = `{"team":"SALES","title":"t"}`
)

// approvedIssue runs a session in which a person approves the filing of one issue.
func (w *world) approvedIssue(user, goal string) (session string) {
	w.t.Helper()
	started := w.ok(user, "delegate", "--agent", "renewal-bot", "--team", "sales", "--goal", goal)
	waiting := w.authorize(started.get("token"), "linear.create_issue", salesIssue, rules.Escalate)
	w.ok("sales-lead", "approve", waiting.get("request.branch"), "--merge")
	w.authorize(started.get("token"), "linear.create_issue", salesIssue, rules.Allow)
	return started.get("session")
}

// awaitBranch returns the first branch whose name has a prefix, once the daemon has made one.
func (w *world) awaitBranch(prefix string) document {
	w.t.Helper()
	for range 1200 {
		branches := w.ok("reviewer", "branch").at("branches")
		for i := 0; branches.get(strconv.Itoa(i)) != ""; i++ {
			if branch := branches.at(strconv.Itoa(i)); strings.HasPrefix(branch.get("name"), prefix) {
				return branch
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	w.t.Fatalf("no branch %s… appeared", prefix)
	return nil
}

func TestLearningFromTheLedger(t *testing.T) {
	t.Parallel()
	const goal = "Log the customer's complaint as a ticket"
	w := newWorld(t, func(p *rules.Policy) { p.Users["other-rep"] = rules.User{Teams: rules.Set{"sales"}} })
	w.serve()
	expect := func(kind string, flags ...string) document {
		t.Helper()
		result := w.ok("sales-lead", append([]string{"learn", "--team", "sales"}, flags...)...)
		if result.get("proposals.0.kind") != kind || result.get("proposals.1") != "" {
			t.Fatalf("want one proposal of kind %q, got %s", kind, result)
		}
		return result.at("proposals.0")
	}
	w.approvedIssue("sales-rep", goal)
	w.approvedIssue("sales-rep", goal)
	w.ok("sales-lead", "revoke", w.approvedIssue("other-rep", goal))
	expect("") // one user, and a revoked session

	w.approvedIssue("other-rep", goal)
	if step := expect(
		"new",
		"--dry-run",
	).at("steps.0"); step.get("approval") != "human" ||
		step.get("resources") != `["linear_team:SALES"]` {
		t.Errorf("got the step %s", step)
	}
	must(0, w.server.stop(os.Interrupt))
	w.serve("--learn-every", "1h")
	w.ok("reviewer", "approve", w.awaitBranch("learn/new-").get("name"), "--merge")

	for i := range 5 {
		w.approvedIssue([]string{"sales-rep", "other-rep"}[i%2], goal)
	}
	promotion := expect("promote", "--branch", "learned")
	if !strings.HasPrefix(promotion.get("branch"), "learn/promote-") {
		t.Errorf("a promotion shares the branch %s", promotion.get("branch"))
	}
	w.ok("reviewer", "approve", promotion.get("branch"), "--merge")
	_, token := w.delegate("--goal", goal)
	w.authorize(token, "linear.create_issue", salesIssue, rules.AutoApprove)

	row := w.ok("reviewer", "stats", "--team", "sales").at("recipes.0")
	for field, want := range map[string]string{"recipe": promotion.get("recipe"), "sessions": "6", "automatic": "1", "waits": "5", "approved_ahead": "0", "access_unused": "0"} {
		if row.get(field) != want {
			t.Errorf("%s is %s, want %s", field, row.get(field), want)
		}
	}
}

func TestAPredictionIsApprovedBeforeTheCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	_, bound := w.delegate()
	w.authorize(bound, "linear.search_issues", salesTeam, rules.AutoApprove) // which must ask for nothing

	session, token := w.delegate("--goal", "Create an issue about Acme's overdue enterprise renewal paperwork before Friday")
	if _, plan := w.api(token, "POST /v1/preflight", "{}"); plan.get("recipe") != "" {
		t.Fatalf("the goal is bound: %s", plan)
	}
	request := w.awaitBranch("request/")
	if request.get("request.session") != session || request.get("request.origin") != "prediction" ||
		w.ok("reviewer", "branch").get("branches.2") != "" {
		t.Fatalf("got %s", w.ok("reviewer", "branch"))
	}
	w.ok("sales-lead", "approve", request.get("name"), "--merge")
	w.authorize(token, "linear.create_issue", salesIssue, rules.Allow)
	if total := w.ok("reviewer", "stats").
		at("total"); total.get("approved_ahead") != "1" || total.get("predicted") != "1" ||
		total.get("waits") != "0" {
		t.Errorf("got %s", total)
	}
}
