package recipes

import (
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestAheadLeavesOutWhatNeedsNoAnswer(t *testing.T) {
	standing := func(agents rules.Set, pattern string) func(*rules.Policy) {
		return func(p *rules.Policy) {
			step := rules.Step{Tool: "linear.*", Resources: rules.Set{pattern}, Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: 9}
			p.Recipes["everyday"] = rules.Recipe{Team: "sales", Standing: true, Agents: agents, Steps: []rules.Step{step}}
		}
	}
	for name, c := range map[string]struct {
		edit func(*rules.Policy)
		asks bool
	}{
		"a standing step covers it":     {edit: standing(nil, "linear_team:*")},
		"the step is for another agent": {edit: standing(rules.Set{"new-bot"}, "linear_team:*"), asks: true},
		"the step names something else": {edit: standing(nil, "linear_team:OPS"), asks: true},
		"the team observes": {edit: func(p *rules.Policy) {
			team := p.Teams["sales"]
			team.ObserveUntil = 1
			p.Teams["sales"] = team
		}},
	} {
		p := testPolicy()
		c.edit(p)
		root := (&rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: nearGoal}).Session(p, "s", 0)
		asks := false
		for _, grant := range NewPredictor(p).Predict("sales", nearGoal, "", 0).Ahead(compile(t, p), rules.NewTree(root), &root, 0) {
			asks = asks || grant.Tool == issue
		}
		if asks != c.asks {
			t.Errorf("where %s, asking is %t", name, asks)
		}
	}
}

func TestAGlobPredictsItsTools(t *testing.T) {
	p := testPolicy()
	step := rules.Step{Tool: "linear.*", Access: rules.Read, Resources: rules.Set{sales}}
	p.Recipes["look"] = rules.Recipe{Team: "sales", Steps: []rules.Step{step}}
	prediction := NewPredictor(p).Predict("sales", "", "look", 0)
	if tools := prediction.Tools(); len(tools) != 1 || !prediction.Covers(search, rules.Set{"linear_team:sales"}) {
		t.Errorf("it predicts %v", tools)
	}
}
