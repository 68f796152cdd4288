package main

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

// searchNews lets renewals search a channel that no team owned before.
func searchNews(p *rules.Policy) {
	const channel = "slack_channel:news"
	p.Resources[channel] = rules.Resource{Team: "sales"}
	recipe := p.Recipes["renewal-prep"]
	recipe.Steps = append(
		slices.Clone(recipe.Steps),
		rules.Step{Tool: "slack.search_messages", Resources: rules.Set{channel}, Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: 5},
	)
	p.Recipes["renewal-prep"] = recipe
}

func TestConsolePages(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	session, token := w.Delegate()
	w.Authorize(token, "linear.search_issues", `{"team":"SALES"}`, rules.AutoApprove)
	w.Authorize(token, "linear.delete_team", `{"team":"SALES"}`, rules.Deny)
	proof := w.Authorize(token, "slack.search_messages", `{"channel":"news"}`, rules.Escalate).Get("proof")
	w.API(token, "POST /v1/delegations", `{"agent":"new-bot","scopes":["linear:read"]}`)
	w.Propose("sales-rep", "sales/news", func(p *rules.Policy) {
		searchNews(p)
		p.Resources["file:/mergers/**"] = rules.Resource{Team: "security"}
	})
	lead, reviewer, outsider := w.signedIn("sales-lead"), w.signedIn("reviewer"), w.signedIn("finance-lead")

	for path, says := range map[string][]string{
		"/proposals":            {"sales/news", "Widens access"},
		"/proposals/sales/news": {"New access, for example", "1 gained", "2 unchanged", "because of"},
		"/compare/" + proof + "?branch=sales/news": {"Under mainEscalated", "Under sales/newsAutomatic"},
		"/sessions":                           {"Do the work"},
		"/sessions/" + session:                {"1 of 20 ran", "Denied not predicted", "Automatic predicted", "new-bot active", "19 calls left"},
		"/decisions?q=SALES-REP+outside":      {"slack_channel:news"},
		"/proofs/" + proof:                    {"needs a person's approval", `decision("ESCALATE_HUMAN")`},
		"/recipes":                            {"renewal-prep"},
		"/recipes/renewal-prep":               {"first commit"},
		"/charts":                             {"100% of the 1 call", "linear.delete_team 1"},
		"/names/recipe":                       {"renewal-prep"},
		"/decisions?decision=DENY&team=sales": {"linear.delete_team"},
	} {
		lead.Get(path).is(http.StatusOK, says...).lacks("mergers")
		reviewer.Get(path).is(http.StatusOK, says...)
		if page := outsider.Get(path).lacks("renewal-", "Do the work", "news", "linear.delete_team"); page.status != http.StatusOK {
			page.is(http.StatusNotFound)
		}
		w.stranger().Get(path).is(http.StatusUnauthorized)
	}
	reviewer.Get("/proposals/sales/news").is(http.StatusOK, "mergers", "tests passed")
	lead.Get("/decisions?decision=DENY").lacks("slack_channel:news")
	lead.Get("/decisions?q=nothing").is(http.StatusOK, "Nothing matches")
	lead.Get("/sessions?before=x").is(http.StatusBadRequest, "whole number")
	lead.post("/proofs/"+proof, lead.Get("/decisions?q="+proof).form("/proofs/"+proof)).
		is(http.StatusOK, "holds The record's hash").
		lacks("FAILS")

	decided := w.ok("reviewer", "verify").Get("decisions")
	call := []string{
		"team",
		"sales",
		"user",
		"sales-rep",
		"agent",
		"renewal-bot",
		"recipe",
		"renewal-prep",
		"tool",
		"slack.search_messages",
		"arguments",
		`{"channel":"news"}`,
	}
	whatIf := func(v *visitor, more ...string) consolePage {
		return v.post("/whatif", v.Get("/whatif").form("/whatif", slices.Concat(call, more)...))
	}
	whatIf(lead, "branch", "sales/news").is(http.StatusOK, "Under mainEscalated", "Under sales/newsAutomatic")
	whatIf(lead, "session", session, "tool", "linear.search_issues", "arguments", `{"team":"SALES"}`).is(http.StatusOK, "Under mainAllowed")
	whatIf(lead, "arguments", "{").is(http.StatusOK, "Under mainRepair")
	whatIf(lead, "agent", "renewal-bt").is(http.StatusBadRequest, "unknown agent")
	whatIf(outsider).is(http.StatusBadRequest, "one of your teams")
	whatIf(outsider, "session", session).is(http.StatusNotFound)
	if after := w.ok("reviewer", "verify").Get("decisions"); after != decided {
		t.Errorf("what-if calls took the ledger from %s decisions to %s", decided, after)
	}

	w.ok("reviewer", "approve", "sales/news", "--merge")
	lead.Get("/recipes/renewal-prep").
		is(http.StatusOK, "+ slack.search_messages slack_channel:news", "by sales-rep · approved by reviewer (SSH signature)")

	revoke := lead.Get("/sessions/"+session).is(http.StatusOK, "19 calls left").form("/revoke")
	outsider.post("/revoke", outsider.Get("/").form("/signout", "id", session)).is(http.StatusNotFound)
	lead.post("/revoke", revoke).is(http.StatusOK, "revoked by sales-lead").lacks("calls left")
	w.Authorize(token, "linear.search_issues", `{"team":"SALES"}`, rules.Deny)
}

var (
	proofLink   = regexp.MustCompile(`href="/proofs/(p\d+)"`)
	sessionLink = regexp.MustCompile(`/sessions/\w+`)
	olderLink   = regexp.MustCompile(`id="older" href="([^"]*)"`)
)

func TestConsoleLogListsEachDecisionOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	var tokens, made []string
	for i := range 14 {
		_, token := w.Delegate()
		tokens = append(tokens, token)
		for j := range 10 {
			made = append(made, w.Authorize(tokens[(i*j)%len(tokens)], "linear.delete_team", `{"team":"SALES"}`, rules.Deny).Get("proof"))
		}
	}
	for _, user := range []string{"reviewer", "sales-lead"} {
		var listed []string
		for v, path := w.signedIn(user), "/decisions?q=delete"; path != ""; {
			page := v.Get(path).is(http.StatusOK)
			for _, link := range proofLink.FindAllStringSubmatch(page.html, -1) {
				listed = append(listed, link[1])
			}
			path = ""
			if olderLink.MatchString(page.html) {
				path = html.UnescapeString(olderLink.FindStringSubmatch(page.html)[1])
			}
		}
		slices.Sort(listed)
		if !slices.Equal(listed, rules.NewSet(made...)) {
			t.Errorf("%s is shown %d of %d decisions: %v", user, len(listed), len(made), listed)
		}
	}
}

func TestConsoleOnSeveralDaemons(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	announced := make(chan testkit.Document, 8)
	slack := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if posts.Add(1) == 1 {
			reply.WriteHeader(http.StatusTooManyRequests)
		} else {
			announced <- must(io.ReadAll(r.Body))
		}
	}))
	t.Cleanup(slack.Close)
	w := newWorld(t, nil)
	w.MoveToServer()
	w.env = []string{"SMCTL_WEBHOOK_URL=" + slack.URL}
	first, second := w.on(w.serve()), w.on(w.serve())

	code := url.Values{"code": {must(url.Parse(w.ok("sales-lead", "console", "--url", first.server.URL).Get("url"))).Query().Get("code")}}
	lead := first.stranger()
	lead.post("/signin", code).is(http.StatusOK)
	second.stranger().post("/signin", code).is(http.StatusUnauthorized, "has been used")

	_, token := w.delegate("--goal", "<!channel> Do the work")
	for _, channel := range []string{"<!here>", "news"} {
		request := first.Authorize(token, "slack.search_messages", fmt.Sprintf(`{"channel":%q}`, channel), rules.Escalate).Get("request.id")
		testkit.Eventually(t, "the request is announced", func() bool { return len(announced) > 0 })
		text := (<-announced).Get("text")
		if !strings.Contains(text, "/requests/"+request+"|") || !strings.Contains(text, "slack.search_messages") ||
			strings.Contains(text, "<!") {
			t.Errorf("request %s is announced as %q", request, text)
		}
	}

	lead.url = second.server.URL
	lead.post("/approve", lead.Get("/").form("/approve")).is(http.StatusOK, "The agent can go on")
	if len(announced) > 0 {
		t.Errorf("announced twice: %s", <-announced)
	}
}
