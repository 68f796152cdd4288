package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

// TestConsoleFollowsTheLedger looks at each page before and after records that outdate what it keeps, and after a restart.
func TestConsoleFollowsTheLedger(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	lead, reviewer := w.signedIn("sales-lead"), w.signedIn("reviewer")
	ask := func(channel string) (session, token, branch string) {
		session, token = w.Delegate()
		return session, token, w.Authorize(token, "slack.search_messages", fmt.Sprintf(`{"channel":%q}`, channel), rules.Escalate).
			Get("request.branch")
	}
	w.Propose("sales-rep", "news", searchNews)
	_, token, _ := ask("news")
	approval := lead.Get("/").is(http.StatusOK, "1 open request", "None lately").form("/approve")
	proposal := reviewer.Get("/proposals/news").is(http.StatusOK, "1 gained").form("/approve")
	lead.Get("/charts").is(http.StatusOK, "0 denied in all")

	_, _, other := ask("news")
	w.ok("sales-lead", "approve", other, "--merge")
	revoked, _, _ := ask("gossip")
	lead.Get("/").is(http.StatusOK, "2 open requests", "1 approved")
	lead.Get("/sessions").lacks("revoked")
	w.ok("sales-lead", "revoke", revoked)
	w.Authorize(token, "linear.delete_team", `{"team":"SALES"}`, rules.Deny)
	isCurrent := func() {
		t.Helper()
		lead.Get("/").is(http.StatusOK, "1 open request", "1 approved").lacks("gossip")
		lead.Get("/sessions").is(http.StatusOK, "revoked", "active")
		lead.Get("/charts").is(http.StatusOK, "1 denied in all", "3 sessions")
		reviewer.Get("/proposals/news").is(http.StatusOK, "2 gained")
	}
	isCurrent()

	// Main has gained a grant since these forms were shown.
	reviewer.post("/approve", proposal).is(http.StatusOK, "approved reviewer")
	must(0, w.server.stop(os.Interrupt))
	lead.url = w.serve().URL
	reviewer.url = lead.url
	isCurrent()
	lead.post("/approve", approval).is(http.StatusOK, "The agent can go on")

	lead.Get("/recipes/renewal-prep").lacks("slack_channel:news")
	reviewer.post("/merge", reviewer.Get("/proposals/news").form("/merge")).is(http.StatusOK, "No proposals are open")
	w.Propose("sales-rep", "reorder", func(p *rules.Policy) {
		recipe := p.Recipes["renewal-prep"]
		last := recipe.Steps[len(recipe.Steps)-1]
		last.Calls = 4
		recipe.Steps = slices.Insert(slices.Clone(recipe.Steps[:len(recipe.Steps)-1]), 0, last)
		p.Recipes["renewal-prep"] = recipe
	})
	w.ok("reviewer", "approve", "reorder", "--merge")
	const step = "slack.search_messages slack_channel:news (auto, %d calls, 15m)"
	lead.Get("/recipes/renewal-prep").
		is(http.StatusOK, fmt.Sprintf("- "+step+"+ "+step, 5, 4), fmt.Sprintf("+ "+step, 5), "first commit").
		lacks("- linear.")
}

// The console keeps only so many records for an inbox that nobody opens.
func TestConsoleCatchesUpAfterManyRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	lead := w.signedIn("sales-lead")
	ask := func() (token, branch string) {
		_, token = w.Delegate()
		return token, w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate).Get("request.branch")
	}
	_, answered := ask()
	lead.Get("/").is(http.StatusOK, "1 open request", "None lately")
	w.ok("sales-lead", "approve", answered, "--merge")
	ask()
	retrying, _ := ask()
	for range 1100 {
		w.Authorize(retrying, "slack.search_messages", testkit.SearchAccounts, rules.Escalate)
	}
	lead.Get("/").is(http.StatusOK, "2 open requests")
	testkit.Eventually(t, "the answer is found", func() bool { return strings.Contains(lead.Get("/").text(), "1 approved") })
}
