package recipes

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/rules"
)

func TestMatch(t *testing.T) {
	p := examples.Policy()
	for name, recipe := range map[string]rules.Recipe{
		"cancel":  {Goals: rules.Set{"Cancel my next meeting with Sofia"}},
		"forward": {Goals: rules.Set{"Find the latest invoice email and send it to accounting"}},
		"weekly":  {Goals: rules.Set{"整理本周的销售报告"}},
		"deploy":  {Goals: rules.Set{"Deploy"}},
		"retired": {Goals: rules.Set{"Rotate the signing certificates"}, Deprecated: true},
		"lapsed":  {Goals: rules.Set{"Close the quarter's books"}, Expires: 5},
	} {
		recipe.Team = "sales"
		p.Recipes[name] = recipe
	}
	m := NewMatcher(p)
	for goal, want := range map[string]string{
		"Prepare the Acme renewal follow-up and file next steps in Linear": "renewal-prep",
		"PREPARING RENEWAL FOLLOW-UPS FOR CUSTOMERS":                       "renewal-prep",
		"Post this week's status update to the partners' channel":          "partner-update",
		"Please remove my next meeting with Yuki":                          "cancel",
		"请整理上周的销售报告":                                                       "weekly",
		"deploy":                                                           "deploy",

		"Book a venue for the summer party":           "",
		"List my next meeting with Sofia":             "", // the same object, and another deed
		"Prepare for my next meeting with Sofia":      "",
		"Find the latest invoice email and delete it": "",
		"Deploy malware":                              "", // one word is not enough
		"Rotate the signing certificates":             "",
		"Close the quarter's books":                   "",
		"the":                                         "",
	} {
		if got, score := m.Match("sales", goal, 10); got != want {
			t.Errorf("%q matched %q at %.2f, want %q", goal, got, score, want)
		}
	}
	if got, _ := m.Match("finance", "Cancel my next meeting with Sofia", 10); got != "" {
		t.Errorf("another team matched %q", got)
	}
}

func TestBindKeepsANamedRecipe(t *testing.T) {
	session := rules.Session{
		Team:        "sales",
		Goal:        "Post the weekly status update to the partner channel",
		Recipe:      "renewal-prep",
		RecipeNamed: true,
	}
	NewMatcher(examples.Policy()).Bind(&session)
	if session.Recipe != "renewal-prep" {
		t.Errorf("got %q", session.Recipe)
	}
}

// Replay relies on this: a change to one recipe moves only the sessions that match it.
func TestAScoreDependsOnItsRecipeAlone(t *testing.T) {
	phrase := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Fields("post delete list weekly report invoice 'draft' q3 team")), 1, 5),
		func(words []string) string { return strings.Join(words, " ") })
	rapid.Check(t, func(t *rapid.T) {
		goal, all := phrase.Draw(t, "goal"), map[string]rules.Recipe{}
		want, wantScore := "", 0.0
		for i, goals := range rapid.SliceOfN(rapid.SliceOfN(phrase, 1, 3), 1, 8).Draw(t, "recipes") {
			name, recipe := fmt.Sprint("r", i), rules.Recipe{Team: "t", Goals: rules.NewSet(goals...)}
			all[name] = recipe
			if alone, score := NewMatcher(
				&rules.Policy{Recipes: map[string]rules.Recipe{name: recipe}},
			).Match("t", goal, 0); score > wantScore {
				want, wantScore = alone, score
			}
		}
		if got, score := NewMatcher(&rules.Policy{Recipes: all}).Match("t", goal, 0); got != want || score != wantScore {
			t.Fatalf("together %q at %v, alone %q at %v", got, score, want, wantScore)
		}
	})
}

func FuzzVectorOf(f *testing.F) {
	f.Add(`Reply to "Q3 plan" from ann@example.com, 整理`)
	f.Fuzz(func(t *testing.T, text string) {
		if v := vectorOf(text); len(v) > 0 && !(v.shareIn(v) > 0.999 && v.shareIn(v) < 1.001) {
			t.Errorf("the length is %v", v.shareIn(v))
		}
	})
}

// manyRecipes gives one team 1,000 recipes of five examples each, over 500 tools.
func manyRecipes() *rules.Policy {
	p := examples.Policy()
	topic := func(n int) string { return fmt.Sprintf("topic%c%c", 'a'+n%26, 'a'+n/26%26) }
	for i := range 1000 {
		tool := "linear.update_" + topic(i%500)
		p.Tools[tool] = rules.Tool{Scope: "linear:write", Access: rules.Write, Risk: rules.Low}
		recipe := rules.Recipe{Team: "sales", Steps: []rules.Step{{Tool: tool, Approval: rules.Human, TTL: rules.DefaultTTL, Calls: 1}}}
		for j := range 5 {
			recipe.Goals = append(recipe.Goals, fmt.Sprintf("Update the weekly %s report for %s and %s", topic(i), topic(i/7), topic(i*j)))
		}
		p.Recipes[fmt.Sprint("r", i)] = recipe
	}
	return p
}

const benchGoal = "Please update the weekly topicca report for Acme and topicdb"

func BenchmarkMatch(b *testing.B) {
	m := NewMatcher(manyRecipes())
	m.Match("sales", benchGoal, 0)
	for b.Loop() {
		m.Match("sales", benchGoal, 0)
	}
}

func BenchmarkPredict(b *testing.B) {
	p := NewPredictor(manyRecipes())
	p.Predict("sales", benchGoal, "", 0)
	for b.Loop() {
		p.Predict("sales", benchGoal, "", 0).Observe("linear.search_issues", nil)
	}
}
