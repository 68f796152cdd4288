package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// A follower takes a policy test's steps through one interface, in a session of its own.
type follower struct {
	call             func(token string, step rules.TestStep) testkit.Document
	token, waitingOn string
}

// TestEveryInterfaceDecidesAlike runs every step of the policy's own tests over REST and MCP too.
func TestEveryInterfaceDecidesAlike(t *testing.T) {
	t.Parallel()
	example := examples.Policy()
	// A disabled user gets no token, so users are disabled only once the sessions have started.
	disable := func(p *rules.Policy, asInExample bool) {
		for name, user := range p.Users {
			user.Disabled = asInExample && example.Users[name].Disabled
			p.Users[name] = user
		}
	}
	w, servers := newGatewayWorld(t, func(p *rules.Policy) { p.Tests = nil; disable(p, false) })
	w.serve("--upstreams", servers.file)
	overREST := func(token string, step rules.TestStep) testkit.Document {
		return w.Authorize(token, step.Call, string(step.Arguments), step.Expect)
	}
	overMCP := func(token string, step rules.TestStep) testkit.Document {
		before := servers.ran.Load()
		result := w.callTool(token, step.Call, string(step.Arguments))
		if ran := servers.ran.Load() > before; ran != step.Expect.Runs() || ran == (result.Get("isError") == "true") {
			t.Errorf("%s: ran is %t after %s", step.Call, ran, result)
		}
		return result.At(decisionInResult)
	}
	followers := map[string][2]*follower{}
	for name, test := range example.Tests {
		followers[name] = [2]*follower{{call: overREST, token: w.startTest(test)}, {call: overMCP, token: w.startTest(test)}}
	}
	w.Land("leavers", func(p *rules.Policy) { p.Tests = example.Tests; disable(p, true) })
	if report := w.ok("reviewer", "test"); report.Get("passed") != fmt.Sprint(len(example.Tests)) {
		t.Fatalf("smctl test: %s", report)
	}

	for _, name := range rules.Names(example.Tests) {
		for i, step := range example.Tests[name].Steps {
			if step.Wait != 0 {
				w.moveClock(step.Wait)
				w.serve("--upstreams", servers.file)
			} else if rest, mcp := followers[name][0].take(w, step), followers[name][1].take(w, step); rest != mcp {
				t.Errorf("%s, step %d: REST gives %s, and MCP %s", name, i, rest, mcp)
			}
		}
	}
	w.ok("reviewer", "verify")
}

// startTest returns a token for a policy test's session.
func (w *world) startTest(test rules.Test) string {
	s := test.Session
	args := []string{"delegate", "--agent", s.Agent, "--team", s.Team, "--goal", cmp.Or(s.Goal, "Zzz")}
	if s.Recipe != "" {
		args = append(args, "--recipe", s.Recipe)
	}
	for _, scope := range s.Scopes {
		args = append(args, "--scope", scope)
	}
	return w.ok(s.User, args...).Get("token")
}

// take returns a call's decision with its reasons.
func (f *follower) take(w *world, step rules.TestStep) string {
	if step.Approve != "" {
		w.ok(step.Approve, "approve", rules.RequestPrefix+f.waitingOn, "--merge")
		return ""
	}
	decision := f.call(f.token, step)
	reasons := cmp.Or(decision.Get("reasons"), "[]")
	if decision.Get("decision") != string(step.Expect) || !strings.Contains(reasons, step.Reason) {
		w.T.Errorf("%s %s: got %s, want %s %s", step.Call, step.Arguments, decision, step.Expect, step.Reason)
	}
	f.waitingOn = cmp.Or(decision.Get("request.id"), decision.Get("request"), f.waitingOn)
	return decision.Get("decision") + reasons
}

// moveClock stops the daemon, and ends the ledger with a record from the future. The next daemon's clock runs on from there.
func (w *world) moveClock(by rules.Duration) {
	must(0, w.server.stop(os.Interrupt))
	store := must(dolt.Open(w.T.Context(), dolt.Location{Dir: string(repository.HomeOf(w.Dir))}))
	writer := must(ledger.Open(w.T.Context(), store))
	must(0, writer.Do(w.T.Context(), func(tx *ledger.Tx) error {
		return tx.Append(&proofs.Record{Subject: "test:clock", At: tx.Now.Add(by), Event: must(proofs.NewEvent("wait", by))})
	}))
	writer.Close()
	must(0, store.Close())
}
