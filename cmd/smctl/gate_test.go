package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

func quorumOfTwo(p *rules.Policy) { p.Governance.Quorum = 2 }

func (w *world) messageOf(ref string) string {
	return testkit.Document(w.Dolt("policy", "sql", "-r", "json", "-q", "SELECT message FROM dolt_log('"+ref+"') LIMIT 1")).
		Get("rows.0.message")
}

// Each cheat runs in a repository of its own, and must leave main where its honest steps put it.
var cheats = map[string]func(*world){
	"merging without approval": func(w *world) {
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.refused("1 more approval", "reviewer", "merge", "b")
		w.refused("not in team security", "sales-lead", "approve", "b")
		w.refused("is disabled", "former-rep", "approve", "b")
		must(identity.WriteNewKey(w.Path("keys", "stranger")))
		w.refused("belongs to no user", "stranger", "approve", "b")
		w.refused("only by a merge", "reviewer", "apply", w.Path("policy"), "--branch", "MAIN")
	},
	"a branch that appoints its own judge": func(w *world) {
		w.Propose("sales-rep", "b", testkit.EditUser("sales-lead", func(u *rules.User) { u.Teams = rules.Set{"sales", "security"} }))
		w.refused("not in team security", "sales-lead", "approve", "b")
		w.Propose("reviewer", "c", func(p *rules.Policy) { p.Governance.SelfApprove = true })
		w.refused("is an author", "reviewer", "approve", "c")
	},
	"an author approving, under any other's commit": func(w *world) {
		w.Propose("reviewer", "b", testkit.Searches(99))
		w.Propose("sales-rep", "b", testkit.Searches(98))
		w.refused("is an author", "reviewer", "approve", "b")
	},
	"an author who does not sign, or borrows a signature": func(w *world) {
		w.Propose("sales-rep", "honest", testkit.Searches(21))
		w.ok("reviewer", "branch", "create", "b")
		w.CommitWithDolt("b", "UPDATE recipe_steps SET calls = 99 WHERE calls = 20", w.messageOf("honest"))
		w.refused("no signed author", "reviewer", "approve", "b", "--merge")
	},
	"one person with two keys": func(w *world) {
		second := identity.PublicLine(must(identity.WriteNewKey(w.Path("keys", "second"))).PublicKey())
		w.Land("keys", testkit.EditUser("reviewer", func(u *rules.User) { u.Keys = rules.NewSet(u.Keys[0], second) }))
		w.Land("quorum", quorumOfTwo)
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.ok("reviewer", "approve", "b")
		w.refused("1 more approval", "second", "approve", "b", "--merge")
		w.ok("reviewer-2", "approve", "b", "--merge")
	},
	"a commit after approval": func(w *world) {
		w.Propose("sales-rep", "b", testkit.Searches(21))
		seen := w.ok("reviewer", "approve", "b").Get("head")
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.refused("newer commit", "sales-rep", "merge", "b")
		w.refused("changed since you looked", "reviewer", "approve", "b", "--head", seen)
	},
	"an approval that outlives its reviewer": func(w *world) {
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.ok("reviewer-2", "approve", "b")
		w.Land("leaver", testkit.EditUser("reviewer-2", func(u *rules.User) { u.Disabled = true }))
		w.refused("not an active user", "sales-rep", "merge", "b")
	},
	"merging over a rejection": func(w *world) {
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.ok("reviewer", "approve", "b")
		w.refused("may reject", "finance-lead", "reject", "b")
		w.ok("reviewer-2", "reject", "b")
		w.refused("reviewer-2 rejected it", "reviewer", "merge", "b")
		if status, _, stderr := w.smctl("reviewer", "approve", "B", "--merge"); status == 0 { // Dolt ignores letter case in places
			w.T.Errorf("it merged under another spelling: %s", stderr)
		}
	},
	"main gaining what an approved glob reaches": func(w *world) {
		w.Propose(
			"sales-rep",
			"b",
			testkit.EditStep("renewal-prep", 0, func(s *rules.Step) { s.Resources = rules.Set{"linear_team:SALES", "linear_team:ops*"} }),
		)
		w.Propose("sales-rep", "c", testkit.EditStep("partner-update", 0, func(s *rules.Step) { s.Calls = 2 }))
		w.ok("reviewer", "approve", "b")
		w.ok("reviewer", "approve", "c")
		w.Land("ops", func(p *rules.Policy) { p.Resources["linear_team:OPS"] = rules.Resource{Team: "sales"} })
		w.refused("main has moved", "reviewer", "merge", "b")
		w.ok("reviewer", "merge", "c") // to which the change is unrelated
	},
	"two edits that are safe apart": func(w *world) {
		w.Propose("sales-rep", "a", func(p *rules.Policy) { p.Resources["slack_channel:sales-accounts"] = rules.Resource{Team: "sales"} })
		w.Propose("sales-rep", "b", testkit.EditStep("renewal-prep", 2, func(s *rules.Step) { s.Approval = rules.Auto }))
		w.ok("reviewer", "approve", "a", "--merge")
		w.refused("a-restricted-channel-needs-a-person", "reviewer", "approve", "b", "--merge")
	},
	"a conflict": func(w *world) {
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.Land("a", testkit.Searches(21))
		w.refused(`recipe_steps renewal-prep 1: calls was "20", is "21" on main and "99" on the branch`, "reviewer", "approve", "b")
	},
	"dropping the test that objects": func(w *world) {
		more := testkit.EditStep("renewal-prep", 3, func(s *rules.Step) { s.Calls = 99 })
		w.Propose("sales-rep", "b", testkit.All(more, func(p *rules.Policy) { delete(p.Tests, "a-budget-is-not-refilled") }))
		w.refused("goes alone", "reviewer", "approve", "b")
		w.Propose("sales-rep", "c", testkit.All(testkit.Searches(99), func(p *rules.Policy) { p.Governance.SelfApprove = true }))
		w.refused("governance goes alone", "reviewer", "approve", "c")
	},
	"locking everyone out": func(w *world) {
		w.Propose("sales-rep", "b", func(p *rules.Policy) { p.Governance.Quorum = 3 })
		w.refused("no change could be approved", "reviewer", "approve", "b")
		keyless := func(u *rules.User) { u.Keys, u.GitHub = nil, "" }
		w.Propose("sales-rep", "c", testkit.All(testkit.EditUser("reviewer", keyless), testkit.EditUser("reviewer-2", keyless)))
		w.refused("no change could be approved", "reviewer", "approve", "c")
	},
	"tables, schemas and grants in a proposal": func(w *world) {
		for branch, c := range map[string][2]string{
			"table":  {"CREATE TABLE extra (id INT PRIMARY KEY)", `alters the table "extra"`},
			"column": {"ALTER TABLE agents ADD COLUMN note TEXT", `alters the table "agents"`},
			"grant":  {`INSERT INTO grants VALUES ('s1-r1-g1', 'x', 'slack.post_message', '[]', 0, '["sales"]', '', '1h', 9, '2100-01-01')`, "may not change grants"},
		} {
			w.ok("reviewer", "branch", "create", branch)
			w.CommitWithDolt(branch, c[0], "edit")
			w.refused(c[1], "reviewer", "approve", branch)
		}
	},
	"more in a request than was asked": func(w *world) {
		for statement, want := range map[string]string{
			"UPDATE grants SET calls = 99":          "goes beyond what the agent asked for",
			"UPDATE grants SET user = 'someone'":    "goes beyond what the agent asked for",
			"UPDATE agents SET trust = 100 WHERE 1": "may only add grants",
		} {
			w.serve()
			_, token := w.Delegate()
			_, plan := w.API(token, "POST /v1/preflight", "{}")
			must(0, w.server.stop(os.Interrupt))
			w.CommitWithDolt(plan.Get("request.branch"), statement, "edit")
			w.refused(want, "sales-lead", "approve", plan.Get("request.branch"), "--merge")
		}
	},
	"merging what replay cannot decide": func(w *world) {
		w.serve()
		_, token := w.Delegate()
		w.Authorize(token, "linear.search_issues", `{"team":"SALES","query":"acme"}`, rules.AutoApprove)
		w.Propose("sales-rep", "b", func(p *rules.Policy) {
			tool := p.Tools["linear.search_issues"]
			tool.Record = rules.Set{"query"}
			p.Tools["linear.search_issues"] = tool
			p.Rules["query.mg"] = `deny("payroll") :- call_tool("linear.search_issues"), argument("query", "payroll").`
		})
		w.refused("--accept-indeterminate", "reviewer", "approve", "b", "--merge")
		w.ok("reviewer", "approve", "b", "--accept-indeterminate", "--merge")
	},
}

func TestCheatingTheGate(t *testing.T) {
	t.Parallel()
	for name, cheat := range cheats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cheat(newWorld(t, nil))
		})
	}
}

func TestMainChangedBehindTheGate(t *testing.T) {
	t.Parallel()
	const raise = "UPDATE agents SET trust = 100 WHERE name = 'new-bot'"
	for name, c := range map[string]struct {
		tamper func(*world)
		want   string
	}{
		"a commit with the stock CLI":  {func(w *world) { w.CommitWithDolt("main", raise, "Merge b") }, "did not come through the merge gate"},
		"a commit with a copied seal":  {func(w *world) { w.CommitWithDolt("main", raise, w.messageOf("main")) }, "that of another commit"},
		"a commit with an edited seal": {func(w *world) { w.CommitWithDolt("main", raise, "x"+w.messageOf("main")) }, "seal is not this repository's"},
		"main moved backwards":         {func(w *world) { w.Dolt("policy", "reset", "--hard", "HEAD~1") }, "moved backwards"},
		"an amended merge": {func(w *world) {
			w.Dolt("policy", "sql", "-q", raise+"; CALL DOLT_COMMIT('-a', '--amend')")
			must(0, os.WriteFile(repository.HomeOf(w.Dir).Path("pins.json"), fmt.Appendf(nil, `{"main":%q}`, w.ok("reviewer", "log").Get("commits.1.commit")), 0o600))
		}, "other rows than were approved"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			w.Land("b", testkit.Searches(21))
			c.tamper(w)
			good := w.MainCommit()
			w.serve()
			status, health := w.API("", "GET /healthz", "")
			if status != http.StatusOK || health.Get("commit") != good || !strings.Contains(health.Get("fault"), c.want) {
				t.Errorf("status %d: %s; want commit %s and %q", status, health, good, c.want)
			}
			token := w.ok("sales-rep", "delegate", "--agent", "new-bot", "--team", "sales", "--goal", "x", "--recipe", "renewal-prep").
				Get("token")
			w.Authorize(token, "linear.create_issue", `{"team":"SALES","title":"x"}`, rules.Escalate)
			w.refused(c.want, "reviewer", "verify")
			w.Propose("sales-rep", "c", testkit.Searches(22))
			w.refused("smctl recover", "reviewer", "approve", "c", "--merge")
			if !strings.Contains(w.server.log.String(), "main is refused") {
				t.Errorf("the daemon did not say so: %s", w.server.log.String())
			}
			w.ok("reviewer", "recover")
			w.ok("reviewer", "merge", "c")
			w.ok("reviewer", "verify")
		})
	}
}

func TestUncommittedEditsAreNotServed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.Dolt("policy", "sql", "-q", "UPDATE tools SET access = 'read' WHERE id = 'linear.delete_team'")
	w.serve()
	_, token := w.Delegate()
	w.Authorize(token, "linear.delete_team", testkit.SearchSales, rules.Deny)
}

func TestNothingCanPoseAsAVerifiedCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	const views = `RENAME TABLE agents TO kept; CREATE VIEW agents AS SELECT 'new-bot' name, 100 trust, 0 disabled UNION SELECT 'renewal-bot', 100, 0;
		DROP TABLE meta; CREATE VIEW meta AS SELECT 'format' name, '1' value UNION SELECT 'repository_key', 'AAAA';`
	w.Dolt("policy", "sql", "-q", views+"CALL DOLT_CHECKOUT('-b', '"+strings.ToUpper(w.MainCommit())+"')")
	w.refused("poses as commit", "reviewer", "sql", "SELECT * FROM agents")
	w.serve()
	token := w.ok("sales-rep", "delegate", "--agent", "new-bot", "--team", "sales", "--goal", "x", "--recipe", "renewal-prep").Get("token")
	w.Authorize(token, "linear.create_issue", testkit.NewIssue, rules.Escalate)
}
