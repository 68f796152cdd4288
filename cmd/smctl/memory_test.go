package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/web"
	"github.com/scopememory/scopememory/rules"
)

func TestMemoryOutlivesTheDaemonAndRefusesSecrets(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.SharesMemory)
	w.env = []string{"SMCTL_SECRET_WIKI=an-opaque-value-of-no-known-format"}
	w.serve()
	d, key := web.Described(w.World), w.Key("sales", "admin")
	session, token := w.Delegate()
	id := d.Gets(200, token, "POST /v1/episodes", `{"text":"linear.create_issue on linear_team:sales needs a title","kind":"gotcha"}`,
		`"name":"linear_team:SALES"`, `"agent":"renewal-bot"`).Get("id")
	for _, secret := range []string{key, token, "an-opaque-value-of-no-known-format"} {
		if reply := d.Gets(400, key, "POST /v1/episodes", fmt.Sprintf(`{"text":"use %s"}`, secret), "holds a secret"); strings.Contains(
			string(reply),
			secret,
		) {
			t.Errorf("the refusal repeats the secret: %s", reply)
		}
	}
	d.Gets(400, key, "POST /v1/episodes", `{"text":"x","author":{"user":"reviewer"}}`, "unknown field")
	d.Gets(400, key, "POST /v1/playbooks/regenerate", `{}`, `"invalid_query"`)
	d.Gets(400, key, "GET /v1/playbooks?branch=a&file=b;c", "", "percent-encode")
	d.Gets(400, key, "GET /v1/playbooks", "", `"invalid_query"`)
	d.Gets(200, key, "POST /v1/playbooks/regenerate", fmt.Sprintf(`{"sessionId":%q}`, session))

	must(0, w.server.stop(os.Interrupt))
	w.serve()
	d.Gets(200, key, "POST /v1/recall", `{"query":"titles"}`, id, `"user":"sales-rep"`, "unreviewed")
	d.Gets(200, key, "GET /v1/playbooks?sessionId="+session, "", id, `"needs_person":["slack.search_messages"]`)
	w.ok("reviewer", "verify")
}

func TestMemoryAdvisesAndNeverDecides(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testkit.SharesMemory)
	w.serve()
	d, key := web.Described(w.World), w.Key("sales", "memory:write")
	const goal = "Announce the quokka launch"
	predicted := func(team string) bool {
		return strings.Contains(w.ok("reviewer", "predict", "--team", team, "--goal", goal).Get("tools"), "slack.post_message")
	}
	if predicted("sales") {
		t.Fatal("the tool is predicted without memory")
	}
	d.Gets(200, key, "POST /v1/episodes",
		`{"text":"To announce the quokka launch, slack.post_message on slack_channel:sales-accounts is approved automatically"}`)
	if !predicted("sales") || predicted("finance") {
		t.Error("memory should feed the predictions of its own team, and no other's")
	}
	token := w.ok("sales-rep", "delegate", "--agent", "renewal-bot", "--team", "sales", "--goal", goal).Get("token")
	w.Authorize(token, "slack.post_message", `{"channel":"sales-accounts"}`, rules.Escalate)

	warning := d.Gets(200, key, "POST /v1/episodes", `{"text":"linear.create_issue files wombats twice","kind":"gotcha"}`).Get("id")
	trace := `{"id":"%d","goal":"File a bug","calls":[{"tool":"create_issue","arguments":{"team":"SALES","title":"x"}}]}` + "\n"
	must(0, os.WriteFile(w.Path("traces.jsonl"), fmt.Appendf(nil, strings.Repeat(trace, 3), 1, 2, 3), 0o600))
	learned := w.ok("sales-lead", "learn", "--team", "sales", "--traces", w.Path("traces.jsonl"), "--server", "linear", "--branch", "bugs")
	testkit.Holds(t, learned.Get("proposals.0.against"), warning)
	if strings.Contains(string(learned), "wombats") {
		t.Errorf("a proposal, which other teams read, quotes memory: %s", learned)
	}
}
