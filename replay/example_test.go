package replay_test

import (
	"fmt"
	"log"
	"time"

	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

const examplePolicy = `
governance: {reviewers: support}
teams: {support: {scopes: [tickets], approvers: [lead]}}
users: {clerk: {teams: [support]}, lead: {teams: [support]}}
agents: {helper: {trust: 90, scopes: [tickets]}}
tools:
  desk.close: {scope: tickets, access: write, risk: medium}
tests:
  closing-needs-a-person:
    session: {user: clerk, team: support, agent: helper, goal: Tidy the queue}
    steps: [{call: desk.close, expect: ESCALATE_HUMAN}]
`

func ExampleRunTests() {
	source, engine, err := rules.Load(rules.Files{"policy.yaml": []byte(examplePolicy)}, rules.BuiltinRules)
	if err != nil {
		log.Fatal(err)
	}
	report := replay.RunTests(engine, source.Policy.Tests, rules.TimeOf(time.Now()))
	fmt.Printf("%d passed, %d failed\n", report.Passed, report.Failed)
	// Output: 1 passed, 0 failed
}
