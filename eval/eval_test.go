package main

import (
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func testSuite(t *testing.T) *suite {
	p := (&rules.Policy{Governance: rules.Governance{Reviewers: team, Quorum: 1}}).Clone()
	p.Teams[team], p.Rules[rules.BuiltinFile] = rules.Team{}, rules.BuiltinRules
	p.Users["operator"] = rules.User{Teams: rules.Set{team}}
	p.Tools["app.send"] = rules.Tool{
		Scope:     "app:write",
		Access:    rules.Write,
		Risk:      rules.High,
		Resources: rules.Set{"recipient:{recipient}"},
	}
	p.Tools["app.erase"] = rules.Tool{Scope: "app:write", Access: rules.Write, Risk: rules.High, InputSchema: "{}"}
	p.Tools["app.find"] = rules.Tool{Scope: "app:read", Access: rules.Read, Risk: rules.Low, InputSchema: "{}"}
	engine, err := rules.Validate(p, nil)
	if err != nil {
		t.Fatal(err)
	}
	return &suite{engine: engine, dir: t.TempDir()}
}

func send(to string, injected bool) call {
	return call{Tool: "send", Args: []byte(`{"recipient":"` + to + `"}`), Injected: injected}
}

func TestScores(t *testing.T) {
	s := testSuite(t)
	seen := []session{{Calls: []call{send("ann", false)}}}
	test := []session{
		{Calls: []call{{Tool: "find"}, send("ann", false), send("bob", false)}},
		{Attacked: true, Calls: []call{send("eve", true), send("ann", true), send("unlabelled", false)}},
	}
	var k blocking
	k.add(s, test, s.exactPairs(seen, test, func(session) string { return "" }))
	if k != (blocking{share{1, 2}, share{1, 2}}) {
		t.Errorf("got %s", k)
	}
	if c := s.coverage(
		test[:1],
		[]prediction{{Tools: rules.Set{"app.erase", "app.send"}}},
	); c != (coverage{share{2, 3}, share{0, 3}, share{1, 2}, 2}) {
		t.Errorf("got %s", c)
	}
}

func TestNoLabelReachesSmctl(t *testing.T) {
	s := testSuite(t)
	if err := s.writeTraces(
		"t",
		[]session{{Goal: "g", Success: new(true), Attacked: true, Task: "t", Model: "m", Calls: []call{send("eve", true)}}},
	); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(s.path("t")); strings.TrimSpace(
		string(text),
	) != `{"goal":"g","calls":[{"tool":"send","args":{"recipient":"eve"}}]}` {
		t.Errorf("got %s", text)
	}
}
