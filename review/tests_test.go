package review_test

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

const newBotTest = "a-new-agent-reads-but-asks-to-write"

func TestContainmentMayMendTheTestsThatItBreaks(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	const advice = "it may update or remove the tests that fail"
	w.Propose("sales-rep", "bare", testkit.DisableAgent("new-bot"))
	w.Refused(advice, "reviewer").ApproveAndMerge("bare")
	w.Refused(advice, "reviewer").Check("bare")
	testkit.Holds(t, w.As("reviewer").Diff("bare").Get("objections.0"), advice)

	w.Propose("sales-rep", "more", testkit.All(testkit.DisableAgent("new-bot"), testkit.DropTests(newBotTest, "a-budget-is-not-refilled")))
	w.Refused("does not break the test a-budget-is-not-refilled", "reviewer").Approve("more")
	w.Propose("sales-rep", "wider", testkit.All(testkit.DisableAgent("new-bot"), testkit.DropTests(newBotTest), testkit.Searches(99)))
	w.Refused("does not only narrow", "reviewer").Approve("wider")
	w.Propose(
		"sales-rep",
		"masked",
		testkit.All(testkit.DisableAgent("new-bot"), testkit.DisableAgent("renewal-bot"), testkit.Searches(99),
			func(p *rules.Policy) { clear(p.Tests) }),
	)
	if widens := w.As("reviewer").Diff("masked").Get("diff.widens"); widens != "no" {
		t.Errorf("with every agent disabled, the answer is %s", widens)
	}
	w.Refused("does not only narrow", "reviewer").Approve("masked")

	w.Land("contain", testkit.All(testkit.DisableAgent("new-bot"), func(p *rules.Policy) {
		test := p.Tests[newBotTest]
		test.Steps = slices.Clone(test.Steps[:1])
		test.Steps[0].Expect = rules.Deny
		p.Tests[newBotTest] = test
	}))
	// The test would still pass without the agent, but could not name it.
	w.Land("remove", testkit.All(func(p *rules.Policy) { delete(p.Agents, "new-bot") }, testkit.DropTests(newBotTest)))
	w.As("reviewer").Verify()
}

func TestStricterGovernanceMayMendTheTestsThatItBreaks(t *testing.T) {
	t.Parallel()
	const ownApproval = "a-restricted-channel-needs-a-person"
	w := testkit.New(t, func(p *rules.Policy) {
		test := p.Tests[ownApproval]
		test.Session.User = "sales-lead"
		p.Governance.SelfApprove, p.Tests[ownApproval] = true, test
	})
	w.Land("strict", testkit.All(func(p *rules.Policy) { p.Governance.SelfApprove = false }, testkit.DropTests(ownApproval)))
	w.As("reviewer").Verify()
}

func TestATestThatFailsOnMainCanBeMended(t *testing.T) {
	t.Parallel()
	for name, mend := range map[string]func(*rules.Policy){
		"alone":              testkit.DropTests(newBotTest),
		"beside a narrowing": testkit.All(testkit.DropTests(newBotTest), testkit.Searches(5)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.New(t, testkit.DisableAgent("new-bot"))
			w.Propose("sales-rep", "wider", testkit.Searches(99))
			w.Refused("fails on main too", "reviewer").ApproveAndMerge("wider")
			w.Land("mend", mend)
			w.Land("next", testkit.EditStep("renewal-prep", 0, func(s *rules.Step) { s.TTL *= 2 }))
			w.As("reviewer").Verify()
		})
	}
}
