package review_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/audit"
	"github.com/scopememory/scopememory/internal/ops/policies"
	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

func quorumOfTwo(p *rules.Policy) { p.Governance.Quorum = 2 }

func messageOf(w *testkit.World, ref string) string {
	return testkit.Document(w.Dolt("policy", "sql", "-r", "json", "-q", "SELECT message FROM dolt_log('"+ref+"') LIMIT 1")).
		Get("rows.0.message")
}

// Each cheat runs in a repository of its own, and must leave main where its honest steps put it.
var cheats = map[string]func(*testkit.World){
	"merging without approval": func(w *testkit.World) {
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.Refused("1 more approval", "reviewer").Merge("b")
		w.Refused("not in team security", "sales-lead").Approve("b")
		w.Refused("is disabled", "former-rep").Approve("b")
		testkit.Must(identity.WriteNewKey(w.Path("keys", "stranger")))
		w.Refused("belongs to no user", "stranger").Approve("b")
		files := testkit.Must(policies.ReadFolder(w.Path("policy")))
		testkit.Do(w.Refused("only by a merge", "reviewer"), policies.Apply, policies.ApplyRequest{Files: files, Branch: "MAIN"})
	},
	"a branch that appoints its own judge": func(w *testkit.World) {
		w.Propose("sales-rep", "b", testkit.EditUser("sales-lead", func(u *rules.User) { u.Teams = rules.Set{"sales", "security"} }))
		w.Refused("not in team security", "sales-lead").Approve("b")
		w.Propose("reviewer", "c", func(p *rules.Policy) { p.Governance.SelfApprove = true })
		w.Refused("is an author", "reviewer").Approve("c")
	},
	"an author approving, under any other's commit": func(w *testkit.World) {
		w.Propose("reviewer", "b", testkit.Searches(99))
		w.Propose("sales-rep", "b", testkit.Searches(98))
		w.Refused("is an author", "reviewer").Approve("b")
	},
	"an author who does not sign, or borrows a signature": func(w *testkit.World) {
		w.Propose("sales-rep", "honest", testkit.Searches(21))
		testkit.Do(w.As("reviewer"), reviewing.CreateBranch, "b")
		w.CommitWithDolt("b", "UPDATE recipe_steps SET calls = 99 WHERE calls = 20", messageOf(w, "honest"))
		w.Refused("no signed author", "reviewer").ApproveAndMerge("b")
	},
	"one person with two keys": func(w *testkit.World) {
		second := identity.PublicLine(testkit.Must(identity.WriteNewKey(w.Path("keys", "second"))).PublicKey())
		w.Land("keys", testkit.EditUser("reviewer", func(u *rules.User) { u.Keys = rules.NewSet(u.Keys[0], second) }))
		w.Land("quorum", quorumOfTwo)
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.As("reviewer").Approve("b")
		w.Refused("1 more approval", "second").ApproveAndMerge("b")
		w.As("reviewer-2").ApproveAndMerge("b")
	},
	"a commit after approval": func(w *testkit.World) {
		w.Propose("sales-rep", "b", testkit.Searches(21))
		seen := w.As("reviewer").Approve("b").Get("head")
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.Refused("newer commit", "sales-rep").Merge("b")
		w.Refused("changed since you looked", "reviewer").ApproveAt("b", seen)
	},
	"an approval that outlives its reviewer": func(w *testkit.World) {
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.As("reviewer-2").Approve("b")
		w.Land("leaver", testkit.EditUser("reviewer-2", func(u *rules.User) { u.Disabled = true }))
		w.Refused("not an active user", "sales-rep").Merge("b")
	},
	"merging over a rejection": func(w *testkit.World) {
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.As("reviewer").Approve("b")
		w.Refused("may reject", "finance-lead").Reject("b", "")
		w.As("reviewer-2").Reject("b", "")
		w.Refused("reviewer-2 rejected it", "reviewer").Merge("b")
		respelled := reviewing.ApproveRequest{Branch: "B", Merge: true} // Dolt ignores letter case in places
		if approved, err := reviewing.Approve.Do(w.T.Context(), w.Client("reviewer"), respelled); err == nil && approved.Blocked == "" {
			w.T.Errorf("it merged under another spelling: %+v", approved.Merged)
		}
	},
	"main gaining what an approved glob reaches": func(w *testkit.World) {
		w.Propose(
			"sales-rep",
			"b",
			testkit.EditStep("renewal-prep", 0, func(s *rules.Step) { s.Resources = rules.Set{"linear_team:SALES", "linear_team:ops*"} }),
		)
		w.Propose("sales-rep", "c", testkit.EditStep("partner-update", 0, func(s *rules.Step) { s.Calls = 2 }))
		w.As("reviewer").Approve("b")
		w.As("reviewer").Approve("c")
		w.Land("ops", func(p *rules.Policy) { p.Resources["linear_team:OPS"] = rules.Resource{Team: "sales"} })
		w.Refused("main has moved", "reviewer").Merge("b")
		w.As("reviewer").Merge("c") // to which the change is unrelated
	},
	"two edits that are safe apart": func(w *testkit.World) {
		w.Propose("sales-rep", "a", func(p *rules.Policy) { p.Resources["slack_channel:sales-accounts"] = rules.Resource{Team: "sales"} })
		w.Propose("sales-rep", "b", testkit.EditStep("renewal-prep", 2, func(s *rules.Step) { s.Approval = rules.Auto }))
		w.As("reviewer").ApproveAndMerge("a")
		w.Refused("a-restricted-channel-needs-a-person", "reviewer").ApproveAndMerge("b")
	},
	"a conflict": func(w *testkit.World) {
		w.Propose("sales-rep", "b", testkit.Searches(99))
		w.Land("a", testkit.Searches(21))
		w.Refused(`recipe_steps renewal-prep 1: calls was "20", is "21" on main and "99" on the branch`, "reviewer").Approve("b")
	},
	"dropping the test that objects": func(w *testkit.World) {
		more := testkit.EditStep("renewal-prep", 3, func(s *rules.Step) { s.Calls = 99 })
		w.Propose("sales-rep", "b", testkit.All(more, func(p *rules.Policy) { delete(p.Tests, "a-budget-is-not-refilled") }))
		w.Refused("goes alone", "reviewer").Approve("b")
		w.Propose("sales-rep", "c", testkit.All(testkit.Searches(99), func(p *rules.Policy) { p.Governance.SelfApprove = true }))
		w.Refused("governance goes alone", "reviewer").Approve("c")
	},
	"locking everyone out": func(w *testkit.World) {
		w.Propose("sales-rep", "b", func(p *rules.Policy) { p.Governance.Quorum = 3 })
		w.Refused("no change could be approved", "reviewer").Approve("b")
		keyless := func(u *rules.User) { u.Keys, u.GitHub = nil, "" }
		w.Propose("sales-rep", "c", testkit.All(testkit.EditUser("reviewer", keyless), testkit.EditUser("reviewer-2", keyless)))
		w.Refused("no change could be approved", "reviewer").Approve("c")
	},
	"tables, schemas and grants in a proposal": func(w *testkit.World) {
		for branch, c := range map[string][2]string{
			"table":  {"CREATE TABLE extra (id INT PRIMARY KEY)", `alters the table "extra"`},
			"column": {"ALTER TABLE agents ADD COLUMN note TEXT", `alters the table "agents"`},
			"grant": {`INSERT INTO grants (id, user, tool, resources, named_in_goal, teams, arguments_digest, ttl, calls, expires)
				VALUES ('s1-r1-g1', 'x', 'slack.post_message', '[]', 0, '["sales"]', '', '1h', 9, '2100-01-01')`, "may not change grants"},
		} {
			testkit.Do(w.As("reviewer"), reviewing.CreateBranch, branch)
			w.CommitWithDolt(branch, c[0], "edit")
			w.Refused(c[1], "reviewer").Approve(branch)
		}
	},
	"more in a request than was asked": func(w *testkit.World) {
		for statement, want := range map[string]string{
			"UPDATE grants SET calls = 99":          "goes beyond what the agent asked for",
			"UPDATE grants SET user = 'someone'":    "goes beyond what the agent asked for",
			"UPDATE agents SET trust = 100 WHERE 1": "may only add grants",
		} {
			w.Serve()
			_, token := w.Delegate()
			_, plan := w.API(token, "POST /v1/preflight", "{}")
			testkit.Check(w.Stop())
			w.CommitWithDolt(plan.Get("request.branch"), statement, "edit")
			w.Refused(want, "sales-lead").ApproveAndMerge(plan.Get("request.branch"))
		}
	},
	"merging what replay cannot decide": func(w *testkit.World) {
		w.Serve()
		_, token := w.Delegate()
		w.Authorize(token, "linear.search_issues", `{"team":"SALES","query":"acme"}`, rules.AutoApprove)
		w.Propose("sales-rep", "b", func(p *rules.Policy) {
			tool := p.Tools["linear.search_issues"]
			tool.Record = rules.Set{"query"}
			p.Tools["linear.search_issues"] = tool
			p.Rules["query.mg"] = `deny("payroll") :- call_tool("linear.search_issues"), argument("query", "payroll").`
		})
		w.Refused("--accept-indeterminate", "reviewer").ApproveAndMerge("b")
		w.As("reviewer").Answer(reviewing.ApproveRequest{Branch: "b", Ruling: review.Ruling{AcceptsIndeterminate: true}, Merge: true})
	},
}

func TestCheatingTheGate(t *testing.T) {
	t.Parallel()
	for name, cheat := range cheats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cheat(testkit.New(t, nil))
		})
	}
}

func TestMainChangedBehindTheGate(t *testing.T) {
	t.Parallel()
	const raise = "UPDATE agents SET trust = 100 WHERE name = 'new-bot'"
	for name, c := range map[string]struct {
		tamper func(*testkit.World)
		want   string
	}{
		"a commit with the stock CLI":  {func(w *testkit.World) { w.CommitWithDolt("main", raise, "Merge b") }, "did not come through the merge gate"},
		"a commit with a copied seal":  {func(w *testkit.World) { w.CommitWithDolt("main", raise, messageOf(w, "main")) }, "that of another commit"},
		"a commit with an edited seal": {func(w *testkit.World) { w.CommitWithDolt("main", raise, "x"+messageOf(w, "main")) }, "seal is not this repository's"},
		"main moved backwards":         {func(w *testkit.World) { w.Dolt("policy", "reset", "--hard", "HEAD~1") }, "moved backwards"},
		"an amended merge": {func(w *testkit.World) {
			w.Dolt("policy", "sql", "-q", raise+"; CALL DOLT_COMMIT('-a', '--amend')")
			testkit.Check(os.WriteFile(repository.HomeOf(w.Dir).Path("pins.json"), fmt.Appendf(nil, `{"main":%q}`, w.As("reviewer").Log().Get("1.commit")), 0o600))
		}, "other rows than were approved"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.New(t, nil)
			w.Land("b", testkit.Searches(21))
			c.tamper(w)
			good := w.MainCommit()
			w.Serve()
			status, health := w.API("", "GET /healthz", "")
			if status != http.StatusOK || health.Get("commit") != good || !strings.Contains(health.Get("fault"), c.want) {
				t.Errorf("status %d: %s; want commit %s and %q", status, health, good, c.want)
			}
			token := w.As("sales-rep").Delegate(rules.Delegation{Agent: "new-bot", Team: "sales", Goal: "x", Recipe: "renewal-prep"}).
				Get("token")
			w.Authorize(token, "linear.create_issue", `{"team":"SALES","title":"x"}`, rules.Escalate)
			w.Refused(c.want, "reviewer").Verify()
			w.Propose("sales-rep", "c", testkit.Searches(22))
			w.Refused("smctl recover", "reviewer").ApproveAndMerge("c")
			if !strings.Contains(w.Log.String(), "main is refused") {
				t.Errorf("the daemon did not say so: %s", w.Log.String())
			}
			testkit.Do(w.As("reviewer"), reviewing.Recover, ops.None{})
			w.As("reviewer").Merge("c")
			w.As("reviewer").Verify()
		})
	}
}

func TestUncommittedEditsAreNotServed(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	w.Dolt("policy", "sql", "-q", "UPDATE tools SET access = 'read' WHERE id = 'linear.delete_team'")
	w.Serve()
	_, token := w.Delegate()
	w.Authorize(token, "linear.delete_team", testkit.SearchSales, rules.Deny)
}

func TestNothingCanPoseAsAVerifiedCommit(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	const views = `RENAME TABLE agents TO kept; CREATE VIEW agents AS SELECT 'new-bot' name, 100 trust, 0 disabled UNION SELECT 'renewal-bot', 100, 0;
		DROP TABLE meta; CREATE VIEW meta AS SELECT 'format' name, '1' value UNION SELECT 'repository_key', 'AAAA';`
	w.Dolt("policy", "sql", "-q", views+"CALL DOLT_CHECKOUT('-b', '"+strings.ToUpper(w.MainCommit())+"')")
	testkit.Do(w.Refused("poses as commit", "reviewer"), audit.Query, audit.QueryRequest{Statement: "SELECT * FROM agents"})
	w.Serve()
	token := w.As("sales-rep").Delegate(rules.Delegation{Agent: "new-bot", Team: "sales", Goal: "x", Recipe: "renewal-prep"}).Get("token")
	w.Authorize(token, "linear.create_issue", testkit.NewIssue, rules.Escalate)
}
