package recipes

import (
	"reflect"
	"slices"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

const (
	renewalGoal = "Check Slack for renewal context and create a follow-up issue"
	// nearGoal is too far from every example to bind a recipe.
	nearGoal = "Create an issue about Acme's overdue enterprise renewal paperwork before Friday"
)

func TestAFamiliarGoalGetsItsRecipeAndNoMore(t *testing.T) {
	p := NewPredictor(testPolicy()).Predict("sales", renewalGoal, "", 0)
	p.Observe(read, rules.Set{"file:/docs/finance/pay"})
	p.Observe(post, rules.Set{"slack_channel:ext-partners"})
	if want := rules.NewSet(search, issue, read, "slack.search_messages"); !slices.Equal(p.Tools(), want) {
		t.Errorf("got %v", p.Tools())
	}
	if !p.Covers(read, rules.Set{"file:/docs/sales/a"}) || p.Covers(read, rules.Set{"file:/docs/sales/a", "file:/docs/finance/pay"}) {
		t.Error("a call is predicted only if all its resources are")
	}
}

func TestNothingIsPredictedWithoutGrounds(t *testing.T) {
	policy := testPolicy()
	for name, recipe := range policy.Recipes {
		recipe.Expires = 100
		policy.Recipes[name] = recipe
	}
	predictor := NewPredictor(policy)
	for name, p := range map[string]*Prediction{
		"an unrelated goal": predictor.Predict("sales", "Book a venue for the summer party", "", 0),
		"another team":      predictor.Predict("finance", renewalGoal, "", 0),
		"expired recipes":   predictor.Predict("sales", "Prepare the renewal follow-up for a customer", "", 100),
	} {
		if len(p.Tools()) > 0 {
			t.Errorf("%s: got %v", name, p.Tools())
		}
	}
}

func TestAToolsNameCoversAWorkflowNeverSeen(t *testing.T) {
	p := NewPredictor(testPolicy()).Predict("sales", "Write the file /docs/sales/plan.md", "", 0)
	if !p.Covers(write, rules.Set{"file:/docs/sales/plan.md"}) || p.Covers(write, rules.Set{"file:/docs/sales/other.md"}) {
		t.Errorf("got %v", p.Guesses())
	}
}

func TestAVerbAndALearnedNounPointToATool(t *testing.T) {
	policy := testPolicy()
	for _, tool := range []string{"linear.cancel_stay", "linear.find_stay", "linear.cancel_order"} {
		policy.Tools[tool] = rules.Tool{Access: rules.Write}
	}
	policy.Recipes["rooms"] = rules.Recipe{
		Team:  "sales",
		Goals: rules.Set{"Which room is free", "Who has the room"},
		Steps: []rules.Step{{Tool: "linear.find_stay"}},
	}
	m := newModel(policy, NewMatcher(policy).examples("sales"))
	mentions, strength := m.subjects.mentions("Drop the room for Friday"), map[string]float64{}
	for _, tool := range m.tools {
		strength[tool.id] = tool.mentioned(mentions)
	}
	if strength["linear.cancel_stay"] == 0 || strength["linear.find_stay"] > 0 || strength["linear.cancel_order"] > 0 {
		t.Errorf("got %v", strength)
	}
}

func TestCallsSharpenAPrediction(t *testing.T) {
	policy := testPolicy()
	step := func(tool, resource string) rules.Step {
		return rules.Step{Tool: tool, Resources: rules.Set{resource}, Approval: rules.Human, TTL: rules.DefaultTTL, Calls: 1}
	}
	policy.Recipes = map[string]rules.Recipe{
		"a": {
			Team:  "sales",
			Goals: rules.Set{"Handle the outage ticket queue"},
			Steps: []rules.Step{step(search, sales), step(issue, sales)},
		},
		"b": {
			Team:  "sales",
			Goals: rules.Set{"Handle the outage runbook notes"},
			Steps: []rules.Step{step(read, "file:/docs/sales/a"), step(write, "file:/docs/sales/b")},
		},
	}
	policy.Tests = nil
	e := compile(t, policy)
	root := (&rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "Handle last night's European outage"}).Session(
		policy,
		"s",
		0,
	)
	p := NewPredictor(e.Policy).Predict("sales", root.Goal, "", 0)
	ahead := func() (tools []string) {
		for _, grant := range p.Ahead(e, rules.NewTree(root), &root, 0) {
			tools = append(tools, grant.Tool)
		}
		return tools
	}
	if !p.Covers(issue, nil) || !p.Covers(write, nil) || ahead() != nil {
		t.Fatalf("both are possible and neither is likely, got %v", p.Guesses())
	}
	before := p.Guesses()
	p.Observe(write, rules.Set{"file:/elsewhere"})
	if !reflect.DeepEqual(p.Guesses(), before) {
		t.Errorf("an unpredicted write changed the prediction to %v", p.Guesses())
	}
	p.Observe(read, rules.Set{"file:/docs/sales/c"})
	p.Observe(write, rules.Set{"file:/docs/sales/b"})
	if got := ahead(); !slices.Contains(got, write) || slices.Contains(got, issue) {
		t.Errorf("asks for %v, from %v", got, p.Guesses())
	}
	if !p.Covers(write, rules.Set{"file:/docs/sales/c"}) {
		t.Error("what was read is not predicted for the write")
	}
}

func TestAheadSparesApprovers(t *testing.T) {
	e := compile(t, testPolicy())
	ask := func(goal string, prepare func(*rules.Tree)) (tools rules.Set) {
		root := (&rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: goal}).Session(e.Policy, "s", 0)
		NewMatcher(e.Policy).Bind(&root)
		tree := rules.NewTree(root)
		if prepare != nil {
			prepare(tree)
		}
		for _, grant := range NewPredictor(e.Policy).Predict("sales", goal, "", 0).Ahead(e, tree, &root, 0) {
			tools = append(tools, grant.Tool)
		}
		return tools
	}
	if got := ask(nearGoal, nil); !got.Has(issue) || got.Has(post) {
		t.Errorf("a session without a recipe asks for %v", got)
	}
	if got := ask("Issue a credit to the customer", nil); got != nil {
		t.Errorf("on a faint likeness it asks for %v", got)
	}
	if got := ask(nearGoal, func(tree *rules.Tree) {
		tree.Open(
			rules.Request{
				Origin: rules.FromPrediction,
				Grants: []rules.Grant{{Tool: "a.a"}, {Tool: "a.b"}, {Tool: "a.c"}, {Tool: "a.d"}, {Tool: "a.e"}},
			},
		)
	}); got != nil {
		t.Errorf("past the limit it asks for %v", got)
	}
	if got := ask("Prepare the Acme renewal follow-up and file next steps in Linear", nil); got != nil {
		t.Errorf("it asks for its own recipe's steps: %v", got)
	}
	if got := ask("Post a message for partners about the delayed spring launch roadmap", nil); got.Has(post) {
		t.Errorf("it asks for a write that is always denied: %v", got)
	}
	if got := ask(nearGoal, func(tree *rules.Tree) {
		tree.Open(rules.Request{ID: "s-r1", Grants: []rules.Grant{{Tool: issue}}})
		tree.Close("s-r1", rules.RequestRejected, "no", 0)
	}); got.Has(issue) {
		t.Errorf("it asks again after a rejection: %v", got)
	}
}
