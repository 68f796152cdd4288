package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

// limitResults adds up an argument that main does not record.
func limitResults(p *rules.Policy) {
	clear(p.Tests)
	p.Limits["results"] = rules.Limit{
		Tools: rules.Set{"linear.search_issues"}, Per: rules.PerUser, Window: rules.Duration(time.Hour),
		Sum: "first", Max: "100000", Then: rules.ThenDeny,
	}
}

// searchTwice makes two calls that run, of which limitResults would refuse the second.
func (w *world) searchTwice() {
	_, token := w.Delegate()
	w.Authorize(token, "linear.search_issues", `{"team":"SALES","first":76543}`, rules.AutoApprove)
	w.Authorize(token, "linear.search_issues", `{"team":"SALES","first":76543}`, rules.Allow)
}

func TestShadowDecidesLiveCallsAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(p *rules.Policy) { clear(p.Tests) })
	w.Propose("sales-rep", "fewer", limitResults)
	if status, stdout, stderr := w.smctl("reviewer", "shadow", "fewer"); status == 0 {
		t.Errorf("it started without a daemon: %s", stdout)
	} else {
		testkit.Holds(t, stderr+string(stdout), "smctl serve")
	}
	w.serve()
	if started := w.ok("reviewer", "shadow", "fewer"); started.Get("running") != "true" || started.Get("calls") != "0" {
		t.Fatalf("%s", started)
	}
	w.searchTwice()
	expect := func(document testkit.Document, at, running string) {
		t.Helper()
		for field, want := range map[string]string{
			"calls": "2", "lost": "1", "indeterminate": "0", "examples.0.cause.name": "results", "running": running,
		} {
			if got := document.Get(at + field); got != want {
				t.Fatalf("%s is %q, want %q: %s", at+field, got, want, document)
			}
		}
	}
	expect(w.ok("reviewer", "shadow", "fewer"), "", "true")
	expect(w.ok("reviewer", "diff", "fewer"), "review.shadow.", "true")

	must(0, w.server.stop(os.Interrupt))
	check := w.ok("reviewer", "check", "fewer")
	expect(check, "shadow.", "false")
	if check.Get("replay.indeterminate") != "2" || check.Get("shadow.ended") != "its daemon stopped" {
		t.Errorf("%s", check)
	}
	if _, ledger, _ := w.smctl("reviewer", "audit", "export"); !strings.Contains(string(ledger), `"shadow"`) ||
		strings.Contains(string(ledger), `"76543"`) || strings.Contains(string(ledger), "153086") {
		t.Errorf("the ledger lacks the findings, or holds an amount: %s", ledger)
	}
	w.ok("reviewer", "verify")

	w.Propose("sales-rep", "fewer", func(p *rules.Policy) { limitResults(p); limitSearches(p) })
	if stale := w.ok("reviewer", "check", "fewer").Get("shadow.calls"); stale != "" {
		t.Error("the findings outlived an edit of the branch")
	}
}

func TestShadowJoinsThePullRequest(t *testing.T) {
	w := newMirrorWorld(t, func(p *rules.Policy) { clear(p.Tests) })
	w.Propose("sales-rep", "fewer", limitResults)
	w.sync("followed main", "opened fewer")
	w.serve()
	w.ok("reviewer", "shadow", "fewer")
	w.searchTwice()
	if stopped := w.ok("reviewer", "shadow", "fewer", "--stop"); stopped.Get("ended") != "it was stopped" {
		t.Errorf("%s", stopped)
	}
	w.ok("reviewer", "pr", "sync")
	comments := w.Pull(1).Comments
	if len(comments) != 1 {
		t.Fatalf("%+v", comments)
	}
	testkit.Holds(t, comments[0].Body, "Shadow: 2 live calls: 0 gained, 1 lost", "limit results")
}
