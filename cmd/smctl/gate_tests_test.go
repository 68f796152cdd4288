package main

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

const newBotTest = "a-new-agent-reads-but-asks-to-write"

func disableAgent(name string) func(*rules.Policy) {
	return func(p *rules.Policy) {
		agent := p.Agents[name]
		agent.Disabled = true
		p.Agents[name] = agent
	}
}

func dropTests(names ...string) func(*rules.Policy) {
	return func(p *rules.Policy) {
		for _, name := range names {
			delete(p.Tests, name)
		}
	}
}

func TestContainmentMayMendTheTestsThatItBreaks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	const advice = "it may update or remove the tests that fail"
	w.propose("sales-rep", "bare", disableAgent("new-bot"))
	w.refused(advice, "reviewer", "approve", "bare", "--merge")
	w.refused(advice, "reviewer", "check", "bare")
	holds(t, w.ok("reviewer", "diff", "bare").get("review.objections.0"), advice)

	w.propose("sales-rep", "more", all(disableAgent("new-bot"), dropTests(newBotTest, "a-budget-is-not-refilled")))
	w.refused("does not break the test a-budget-is-not-refilled", "reviewer", "approve", "more")
	w.propose("sales-rep", "wider", all(disableAgent("new-bot"), dropTests(newBotTest), searches(99)))
	w.refused("does not only narrow", "reviewer", "approve", "wider")
	w.propose(
		"sales-rep",
		"masked",
		all(disableAgent("new-bot"), disableAgent("renewal-bot"), searches(99), func(p *rules.Policy) { clear(p.Tests) }),
	)
	if widens := w.ok("reviewer", "diff", "masked").get("widens"); widens != "no" {
		t.Errorf("with every agent disabled, the answer is %s", widens)
	}
	w.refused("does not only narrow", "reviewer", "approve", "masked")

	w.land("contain", all(disableAgent("new-bot"), func(p *rules.Policy) {
		test := p.Tests[newBotTest]
		test.Steps = slices.Clone(test.Steps[:1])
		test.Steps[0].Expect = rules.Deny
		p.Tests[newBotTest] = test
	}))
	// The test would still pass without the agent, but could not name it.
	w.land("remove", all(func(p *rules.Policy) { delete(p.Agents, "new-bot") }, dropTests(newBotTest)))
	w.ok("reviewer", "verify")
}

func TestStricterGovernanceMayMendTheTestsThatItBreaks(t *testing.T) {
	t.Parallel()
	const ownApproval = "a-restricted-channel-needs-a-person"
	w := newWorld(t, func(p *rules.Policy) {
		test := p.Tests[ownApproval]
		test.Session.User = "sales-lead"
		p.Governance.SelfApprove, p.Tests[ownApproval] = true, test
	})
	w.land("strict", all(func(p *rules.Policy) { p.Governance.SelfApprove = false }, dropTests(ownApproval)))
	w.ok("reviewer", "verify")
}

func TestATestThatFailsOnMainCanBeMended(t *testing.T) {
	t.Parallel()
	for name, mend := range map[string]func(*rules.Policy){
		"alone":              dropTests(newBotTest),
		"beside a narrowing": all(dropTests(newBotTest), searches(5)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, disableAgent("new-bot"))
			w.propose("sales-rep", "wider", searches(99))
			w.refused("fails on main too", "reviewer", "approve", "wider", "--merge")
			w.land("mend", mend)
			w.land("next", editStep("renewal-prep", 0, func(s *rules.Step) { s.TTL *= 2 }))
			w.ok("reviewer", "verify")
		})
	}
}
