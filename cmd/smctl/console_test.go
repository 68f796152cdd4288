package main

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/daemon/oidc/oidctest"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestConsoleSignIn(t *testing.T) {
	t.Parallel()
	provider := oidctest.New(t)
	w := newWorld(t, func(p *rules.Policy) {
		p.Users["sales-lead"] = rules.User{Teams: rules.Set{"sales"}, Email: "lead@example.com"}
	})
	if status, _, stderr := w.smctl("sales-lead", "console"); status != exitError || !strings.Contains(stderr, "smctl serve") {
		t.Errorf("without a daemon: exit status %d: %s", status, stderr)
	}
	w.serve(provider.Flags()...)
	_, token := w.Delegate()
	request := w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate).Get("request.id")

	agent := w.stranger()
	agent.header.Set("Authorization", "Bearer "+token)
	page := agent.Get("/").is(http.StatusUnauthorized, "smctl console").lacks("renewal-bot")
	if policy := page.header.Get(
		"Content-Security-Policy",
	); !strings.Contains(policy, "default-src 'none'") ||
		strings.Contains(policy, "unsafe") {
		t.Errorf("the content policy is %q", policy)
	}
	agent.post("/signin", url.Values{"code": {token}}).is(http.StatusUnauthorized)

	lead, code := w.stranger(), url.Values{"code": {w.linkCode("sales-lead")}}
	lead.Get("/requests/" + request).is(http.StatusUnauthorized)
	w.stranger().Get("/signin?"+code.Encode()).is(http.StatusOK, "Continue as sales-lead") // a preview spends nothing
	page = lead.post("/signin", code).is(http.StatusOK, "Blocking now")
	if page.path != "/requests/"+request {
		t.Errorf("signing in led to %s", page.path)
	}
	w.stranger().post("/signin", code).is(http.StatusUnauthorized, "has been used")

	lead.post("/approve", page.form("/approve", "csrf", w.signedIn("reviewer").Get("/").form("/signout").Get("csrf"))).
		is(http.StatusForbidden)
	lead.header.Set("Sec-Fetch-Site", "same-site")
	lead.post("/approve", page.form("/approve")).is(http.StatusForbidden)
	lead.header.Del("Sec-Fetch-Site")

	home, copied := must(url.Parse(w.URL)), w.stranger()
	copied.client.Jar.SetCookies(home, lead.client.Jar.Cookies(home))
	copied.Get("/").is(http.StatusOK)
	lead.post("/signout", page.form("/signout"))
	copied.Get("/").is(http.StatusUnauthorized)

	lead.Get("/signin/callback?state=&code=x").is(http.StatusUnauthorized, "not begun in this browser")
	provider.Email = "nobody@example.com"
	lead.Get("/signin/oidc").is(http.StatusUnauthorized, "No active user")
	provider.Email = "lead@example.com"
	lead.post("/approve", lead.Get("/signin/oidc").form("/approve")).is(http.StatusOK, "The agent can go on")
	if log := string(w.ok("reviewer", "log")); !strings.Contains(log, `"method": "oidc"`) {
		t.Errorf("the merge does not say how its approver signed in:\n%s", log)
	}

	rep := w.signedIn("sales-rep")
	w.Propose("reviewer-2", "leavers", func(p *rules.Policy) {
		p.Users["sales-lead"] = rules.User{Teams: rules.Set{"sales"}}
		p.Users["sales-rep"] = rules.User{Teams: rules.Set{"sales"}, Capabilities: rules.Set{"issue_credit"}}
	})
	w.ok("reviewer", "approve", "leavers", "--merge")
	lead.Get("/").is(http.StatusUnauthorized)
	rep.Get("/").is(http.StatusUnauthorized)
}

func TestConsoleAnswersRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	lead, rep, outsider := w.signedIn("sales-lead"), w.signedIn("sales-rep"), w.signedIn("finance-lead")
	lead.Get("/").is(http.StatusOK, "Nobody is waiting")

	_, token := w.Delegate()
	_, plan := w.API(token, "POST /v1/preflight", "{}")
	request := plan.Get("request.id")
	page := lead.Get("/").
		is(http.StatusOK, "Predicted", "Do the work", "slack_channel:sales-accounts restricted", "2 calls within 1h", "None lately")
	outsider.Get("/").is(http.StatusOK, "Nobody is waiting")
	outsider.Get("/requests/" + request).is(http.StatusNotFound)
	for person, status := range map[*visitor]int{rep: http.StatusForbidden, outsider: http.StatusNotFound} {
		person.post("/approve", page.form("/approve", "csrf", person.Get("/").lacks("/approve").form("/signout").Get("csrf"))).is(status)
	}
	lead.post("/approve", page.form("/approve", "gained", "other")).is(http.StatusForbidden, "changed since you looked")
	for _, action := range []string{"/approve", "/reject", "/merge"} {
		for _, head := range []string{"", page.form("/approve").Get("head")[:12]} {
			lead.post(action, page.form("/approve", "head", head, "reason", "No")).is(http.StatusBadRequest, "what you were shown")
		}
	}
	lead.post("/approve", page.form("/approve", "only", request+"-g1", "calls", "", "minutes", "5")).
		is(http.StatusBadRequest, "how many calls")
	lead.post("/approve", page.form("/approve", "calls", "1", "minutes", "5")).is(http.StatusBadRequest, "no step is ticked")
	lead.post("/approve", page.form("/approve", "only", request+"-g1", "calls", "0")).is(http.StatusBadRequest, "calls must be")
	lead.post("/approve", page.form("/approve", "only", request+"-g1", "calls", "1", "minutes", "5")).
		is(http.StatusOK, "The agent can go on")
	lead.Get("/requests/"+request).is(http.StatusOK, "Approved by sales-lead", "1 call within 5m")
	w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Allow)

	request = w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate).Get("request.id")
	page = lead.Get("/").is(http.StatusOK, "Blocking now", "1 cut down")
	lead.post("/reject", page.form("/reject", "reason", " ")).is(http.StatusBadRequest, "give a reason")
	lead.post("/reject", page.form("/reject", "reason", "Use the public channel")).is(http.StatusOK, "Rejected")
	if _, reply := w.API(token, "GET /v1/requests/"+request, ""); !strings.Contains(string(reply), "Use the public channel") {
		t.Errorf("the agent is told: %s", reply)
	}

	_, token = w.delegate("--scope", "actions:execute", "--scope", "crm:write")
	w.Authorize(token, "crm.issue_credit", `{"amount":50,"customer":"Globex"}`, rules.Escalate)
	lead.Get("/").is(http.StatusOK, `"customer": "Globex"`)
	w.signedIn("reviewer").Get("/").is(http.StatusOK, "Globex").lacks("/approve")
	rep.Get("/").is(http.StatusOK, "crm.issue_credit").lacks("Globex")
}
