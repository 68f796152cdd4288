package main

import (
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

// The archive is a repository in which the first release drafted the same three tools by import and by sync. A person then
// lowered the risk of imported.ping, and three calls ran: a search with no repository, mail to two addresses, and mail to one.
func TestEarlierDraftsAreNamedAndRepaired(t *testing.T) {
	t.Parallel()
	w := unpackRepository(t, "testdata/drafts-of-format-1.tar.gz")
	verifies := func() {
		if got := w.ok("reviewer", "verify").Get("decisions"); got != "3" {
			t.Errorf("%s decisions verify, of 3", got)
		}
	}
	doctor := func() string {
		_, findings, _ := w.smctl("reviewer", "doctor")
		return string(findings)
	}
	verifies()
	const unsafe = "imported.search_issues, imported.send, synced.ping, synced.search_issues, synced.send, the kind recipient;"
	if got := doctor(); !strings.Contains(got, unsafe) || !strings.Contains(got, "smctl tools repair") {
		t.Errorf("doctor says %s", got)
	}

	w.ok("reviewer", "tools", "repair", "--branch", "repair")
	w.mentions(w.ok("reviewer", "diff", "repair"), "have the form email", "recipient:{bcc?}", "imported.send is now high risk")
	w.ok("reviewer", "approve", "repair", "--merge", "--accept-indeterminate")
	verifies()

	// What today's drafter calls medium risk needs no repair.
	const tools = `{"tools": [{"name": "add", "annotations": {"destructiveHint": false}}]}`
	must(0, os.WriteFile(w.Path("tools.json"), []byte(tools), 0o600))
	w.mentions(w.ok("reviewer", "tools", "import", w.Path("tools.json"), "--server", "new", "--branch", "new"), "no input schema")
	w.ok("reviewer", "approve", "new", "--merge")
	if got := doctor(); strings.Contains(got, "tools repair") {
		t.Errorf("after the repair, doctor says %s", got)
	}

	w.serve()
	token := w.ok("reviewer", "delegate", "--goal", "Do the work").Get("token")
	for arguments, want := range map[string]rules.Outcome{
		`{"query":"salary repo:acme/payroll"}`:                             rules.Escalate,
		`{"query":"salary repo:acme/payroll","owner":"acme","repo":"api"}`: rules.Escalate,
		`{"query":"crash","owner":"acme","repo":"api"}`:                    rules.AutoApprove,
	} {
		w.Authorize(token, "synced.search_issues", arguments, want)
	}
	w.mentions(w.Authorize(token, "synced.send", `{"to":"x@evil.example, boss@acme.example","bcc":["y@evil.example"]}`, rules.Escalate),
		"recipient:x@evil.example", "recipient:y@evil.example", "outside_recipe")
}

func TestReplayUnderANewForm(t *testing.T) {
	t.Parallel()
	w := unpackRepository(t, "testdata/drafts-of-format-1.tar.gz")
	w.ok("reviewer", "export", w.Path("policy"))
	must(0, os.WriteFile(w.Path("policy", "kinds.yaml"), []byte("kinds: {recipient: {form: email}}\n"), 0o600))
	w.ok("reviewer", "apply", w.Path("policy"), "--branch", "form")
	report := w.ok("reviewer", "replay", "form")
	if report.Get("lost") != "1" || report.Get("gained") != "0" || report.Get("indeterminate") != "0" {
		t.Errorf("only the mail to two addresses should be lost: %s", report)
	}
	w.mentions(report, "recipient:x@evil.example")
}
