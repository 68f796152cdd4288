package rules_test

import (
	"fmt"
	"log"
	"time"

	"github.com/scopememory/scopememory/rules"
)

const examplePolicy = `
governance: {reviewers: support}
teams: {support: {scopes: [tickets], approvers: [lead]}}
users: {clerk: {teams: [support]}, lead: {teams: [support]}}
agents: {helper: {trust: 90, scopes: [tickets]}}
tools:
  desk.search: {scope: tickets, access: read, risk: low}
recipes:
  triage:
    team: support
    steps: [{tool: desk.search, approval: auto, calls: 2}]
`

// This loads a policy, starts a session, and decides three calls against a budget of two.
func Example() {
	source, engine, err := rules.Load(rules.Files{"policy.yaml": []byte(examplePolicy)}, rules.BuiltinRules)
	if err != nil {
		log.Fatal(err)
	}
	now := rules.TimeOf(time.Now())
	delegation := rules.Delegation{User: "clerk", Team: "support", Agent: "helper", Recipe: "triage"}
	tree := rules.NewTree(delegation.Session(source.Policy, "s1", now))
	digestKey := []byte("a secret, so that digests do not give arguments away")

	for range 3 {
		call := engine.Read("desk.search", []byte(`{"query":"refund"}`), digestKey)
		decision := engine.Decide(tree, tree.Root(), &call, now)
		tree.Spend(call.Tool, &decision.Verdict, now)
		fmt.Println(decision.Outcome)
	}
	// Output:
	// AUTO_APPROVE_EPHEMERAL_GRANT
	// ALLOW
	// ESCALATE_HUMAN
}
