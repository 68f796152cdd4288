package replay_test

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

var withoutGoal = rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot"}

func linearStep(tool string, calls int, limits rules.JSON) rules.Step {
	return rules.Step{
		Tool: tool, Resources: rules.Set{"linear_team:SALES"}, Arguments: limits, Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: calls,
	}
}

func withStanding(agents rules.Set, steps ...rules.Step) policyEdit {
	return func(p *rules.Policy) {
		p.Recipes["everyday"] = rules.Recipe{
			Team:        "sales",
			Standing:    true,
			Agents:      agents,
			Credentials: rules.Set{"linear.token"},
			Steps:       steps,
		}
	}
}

func observing(team string, until rules.Time) policyEdit {
	return func(p *rules.Policy) {
		entry := p.Teams[team]
		entry.ObserveUntil = until
		p.Teams[team] = entry
	}
}

func TestAStandingRecipeIsReplayedInEverySessionOfItsTeam(t *testing.T) {
	l := newMemoryLedger()
	s := l.start(withoutGoal, false)
	search, create := l.call(s, searchIssues, salesArguments), l.call(s, createIssue, issueArguments)
	l.call(s, searchIssues, salesArguments)
	shared := withStanding(nil, linearStep("linear.*", 2, ""), linearStep(searchIssues, 1, `{"team":"OTHER"}`))
	for _, options := range []replay.Options{{}, {Filter: replay.Filter{Recipe: "everyday"}}} {
		report := l.replay(t, options, shared)
		expectChanges(t, report, search+" gained recipe everyday", create+" gained recipe everyday")
		if want := []replay.UnusedStep{{Recipe: "everyday", Step: 2, Tool: searchIssues}}; !slices.Equal(report.Unexercised.Steps, want) {
			t.Errorf("unexercised: %v", report.Unexercised.Steps)
		}
	}
	expectChanges(t, l.replay(t, replay.Options{}, withStanding(rules.Set{"new-bot"}, linearStep("linear.*", 2, ""))))
}

func TestALimitOnAnArgumentThatWasNotRecordedIsIndeterminate(t *testing.T) {
	l := newMemoryLedger()
	l.merge(l.propose(withStanding(nil, linearStep("linear.*", 9, ""))))
	s := l.start(withoutGoal, false)
	unknown := l.call(s, searchIssues, `{"team":"SALES","limit":500}`)
	limited := withStanding(nil, linearStep(searchIssues, 9, `{"limit":{"max":100}}`))
	expectChanges(t, l.replay(t, replay.Options{}, limited), unknown+" indeterminate recipe everyday")

	l.merge(l.propose(limited))
	known := l.call(l.start(withoutGoal, false), searchIssues, `{"team":"SALES","limit":50}`)
	tighter := withStanding(nil, linearStep(searchIssues, 9, `{"limit":{"max":10}}`))
	expectChanges(t, l.replay(t, replay.Options{}, tighter), unknown+" indeterminate recipe everyday", known+" lost recipe everyday")
}

func TestADenialThatALimitedStepMayLiftIsIndeterminate(t *testing.T) {
	l := newMemoryLedger()
	denied := l.call(l.start(withoutGoal, false), "slack.post_message", `{"channel":"ext-partners","thread":"t1"}`)
	step := rules.Step{
		Tool:      "slack.post_message",
		Resources: rules.Set{"slack_channel:ext-*"},
		Arguments: `{"thread":"t*"}`,
		Approval:  rules.Human,
	}
	expectChanges(t, l.replay(t, replay.Options{}, withStanding(nil, step)), denied+" indeterminate recipe everyday")
}

func TestObservingIsPutDownToTheTeamThatObserves(t *testing.T) {
	l := newMemoryLedger()
	l.merge(l.propose(observing("sales", 2_000_000), func(p *rules.Policy) {
		p.Users["sales-rep"] = rules.User{Teams: rules.Set{"finance", "sales"}}
	}))
	s := l.start(withoutGoal, false)
	own, theirs := l.call(s, searchIssues, salesArguments), l.call(s, searchIssues, `{"team":"FIN"}`)
	expectChanges(t, l.replay(t, replay.Options{}, observing("finance", 2_000_000)), theirs+" gained team finance")
	expectChanges(t, l.replay(t, replay.Options{}, observing("sales", 0)), own+" lost team sales")
}

func TestPolicyTestsAndProofsKnowStandingAccess(t *testing.T) {
	l := newMemoryLedger()
	l.merge(l.propose(withStanding(nil, linearStep("linear.*", 2, `{"priority":false}`)), observing("sales", 2_000_000)))
	test := rules.Test{Session: rules.TestSession{User: "sales-rep", Team: "sales", Agent: "renewal-bot"}, Steps: []rules.TestStep{
		{Call: createIssue, Arguments: issueArguments, Expect: rules.AutoApprove},
		{Call: createIssue, Arguments: `{"team":"SALES","title":"x","priority":1}`, Expect: rules.Allow, Reason: rules.Observed},
		{Call: searchIssues, Arguments: salesArguments, Expect: rules.AutoApprove},
		{Wait: rules.DefaultTTL * 2},
		{Call: searchIssues, Arguments: salesArguments, Expect: rules.Escalate, Reason: "budget_spent"},
	}}
	if report := replay.RunTests(l.main.Engine, map[string]rules.Test{"standing": test}, l.now); report.Passed != 1 {
		t.Errorf("got %+v", report.Results)
	}
	s := l.start(withoutGoal, false)
	for range 2 { // the second call uses the first one's grant
		proof := orPanic(replay.Compare(t.Context(), l, l.main, l.main, l.call(s, searchIssues, salesArguments))).Base
		if !slices.Contains(proof.ContextPath, "recipe:everyday") {
			t.Errorf("the path is %v", proof.ContextPath)
		}
	}
}
