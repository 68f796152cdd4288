package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/rules"
)

// TestEveryInterfaceDecidesAlike runs the policy's own tests over REST and MCP too.
func TestEveryInterfaceDecidesAlike(t *testing.T) {
	t.Parallel()
	// Their clock cannot be moved, so a test is followed up to its first wait.
	tests := examples.Policy().Tests
	w, servers := newGatewayWorld(t, nil)
	w.serve("--upstreams", servers.file)
	if report := w.ok("reviewer", "test"); report.get("passed") != fmt.Sprint(len(tests)) {
		t.Fatalf("smctl test: %s", report)
	}
	interfaces := map[string]func(token string, step rules.TestStep) document{
		"REST": func(token string, step rules.TestStep) document {
			return w.authorize(token, step.Call, string(step.Arguments), step.Expect)
		},
		"MCP": func(token string, step rules.TestStep) document {
			before := servers.ran.Load()
			result := w.callTool(token, step.Call, string(step.Arguments))
			if ran := servers.ran.Load() > before; ran != step.Expect.Runs() || ran == (result.get("isError") == "true") {
				t.Errorf("%s: ran is %t after %s", step.Call, ran, result)
			}
			return result.at(decisionInResult)
		},
	}
	for name, test := range tests {
		if !examples.Policy().Active(test.Session.User) {
			continue // a disabled user gets no token
		}
		answers := map[string][]string{}
		for face, call := range interfaces {
			answers[face] = w.follow(test, call)
		}
		if !slices.Equal(answers["REST"], answers["MCP"]) || len(answers["MCP"]) == 0 {
			t.Errorf("%s: %v", name, answers)
		}
	}
	w.ok("reviewer", "verify")
}

// follow takes a policy test's steps in a new session, and returns each decision with its reasons.
func (w *world) follow(test rules.Test, call func(token string, step rules.TestStep) document) (answers []string) {
	s := test.Session
	args := []string{"delegate", "--agent", s.Agent, "--team", s.Team, "--goal", cmp.Or(s.Goal, "Zzz"), "--recipe", s.Recipe}
	for _, scope := range s.Scopes {
		args = append(args, "--scope", scope)
	}
	started := w.ok(s.User, args...)
	waitingOn := ""
	for _, step := range test.Steps {
		switch {
		case step.Wait != 0:
			return answers
		case step.Approve != "":
			w.ok(step.Approve, "approve", rules.RequestPrefix+waitingOn, "--merge")
		case step.Call != "":
			decision := call(started.get("token"), step)
			reasons := cmp.Or(decision.get("reasons"), "[]")
			if decision.get("decision") != string(step.Expect) || !strings.Contains(reasons, step.Reason) {
				w.t.Errorf("%s %s: got %s, want %s %s", step.Call, step.Arguments, decision, step.Expect, step.Reason)
			}
			waitingOn, answers = cmp.Or(decision.get("request.id"), decision.get("request"), waitingOn), append(answers, decision.get("decision")+reasons)
		}
	}
	return answers
}
