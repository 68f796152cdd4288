package main

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

const newBotTest = "a-new-agent-reads-but-asks-to-write"

func TestContainmentMayMendTheTestsThatItBreaks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	const advice = "it may update or remove the tests that fail"
	w.Propose("sales-rep", "bare", testkit.DisableAgent("new-bot"))
	w.refused(advice, "reviewer", "approve", "bare", "--merge")
	w.refused(advice, "reviewer", "check", "bare")
	testkit.Holds(t, w.ok("reviewer", "diff", "bare").Get("review.objections.0"), advice)

	w.Propose("sales-rep", "more", testkit.All(testkit.DisableAgent("new-bot"), testkit.DropTests(newBotTest, "a-budget-is-not-refilled")))
	w.refused("does not break the test a-budget-is-not-refilled", "reviewer", "approve", "more")
	w.Propose("sales-rep", "wider", testkit.All(testkit.DisableAgent("new-bot"), testkit.DropTests(newBotTest), testkit.Searches(99)))
	w.refused("does not only narrow", "reviewer", "approve", "wider")
	w.Propose(
		"sales-rep",
		"masked",
		testkit.All(
			testkit.DisableAgent("new-bot"),
			testkit.DisableAgent("renewal-bot"),
			testkit.Searches(99),
			func(p *rules.Policy) { clear(p.Tests) },
		),
	)
	if widens := w.ok("reviewer", "diff", "masked").Get("widens"); widens != "no" {
		t.Errorf("with every agent disabled, the answer is %s", widens)
	}
	w.refused("does not only narrow", "reviewer", "approve", "masked")

	w.Land("contain", testkit.All(testkit.DisableAgent("new-bot"), func(p *rules.Policy) {
		test := p.Tests[newBotTest]
		test.Steps = slices.Clone(test.Steps[:1])
		test.Steps[0].Expect = rules.Deny
		p.Tests[newBotTest] = test
	}))
	// The test would still pass without the agent, but could not name it.
	w.Land("remove", testkit.All(func(p *rules.Policy) { delete(p.Agents, "new-bot") }, testkit.DropTests(newBotTest)))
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
	w.Land("strict", testkit.All(func(p *rules.Policy) { p.Governance.SelfApprove = false }, testkit.DropTests(ownApproval)))
	w.ok("reviewer", "verify")
}

func TestATestThatFailsOnMainCanBeMended(t *testing.T) {
	t.Parallel()
	for name, mend := range map[string]func(*rules.Policy){
		"alone":              testkit.DropTests(newBotTest),
		"beside a narrowing": testkit.All(testkit.DropTests(newBotTest), testkit.Searches(5)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, testkit.DisableAgent("new-bot"))
			w.Propose("sales-rep", "wider", testkit.Searches(99))
			w.refused("fails on main too", "reviewer", "approve", "wider", "--merge")
			w.Land("mend", mend)
			w.Land("next", testkit.EditStep("renewal-prep", 0, func(s *rules.Step) { s.TTL *= 2 }))
			w.ok("reviewer", "verify")
		})
	}
}
