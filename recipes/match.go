// Package recipes matches goals to recipes, predicts calls and learns recipes
// from history. All of it only proposes: nothing here causes a grant.
//
// A [Matcher] binds a goal to one recipe, and a [Predictor] guesses a session's
// calls from all of a team's. [Learn] turns past sessions, each a [Run], into
// proposals, and a [Tally] says how well the recipes served them.
package recipes

import (
	"slices"
	"sync"

	"github.com/scopememory/scopememory/rules"
)

// Threshold is the least similarity at which a goal matches a recipe.
const Threshold = 0.5

// Matcher binds goals to the recipes of one policy. It is safe for concurrent use.
type Matcher struct {
	policy *rules.Policy
	teams  map[string]func() *exampleSet
}

// exampleSet holds the example goals of one team's recipes.
type exampleSet struct {
	index
	recipes []string // by position
	vectors []vector
}

// NewMatcher is cheap: it indexes a team's recipes when a goal first needs them.
func NewMatcher(p *rules.Policy) *Matcher {
	byTeam := map[string][]string{}
	for name, recipe := range p.Recipes {
		if !recipe.Deprecated {
			byTeam[recipe.Team] = append(byTeam[recipe.Team], name)
		}
	}
	m := &Matcher{policy: p, teams: make(map[string]func() *exampleSet, len(byTeam))}
	for team, names := range byTeam {
		m.teams[team] = sync.OnceValue(func() *exampleSet { return indexExamples(p, rules.NewSet(names...)) })
	}
	return m
}

func indexExamples(p *rules.Policy, names rules.Set) *exampleSet {
	e := &exampleSet{}
	for _, name := range names {
		for _, goal := range p.Recipes[name].Goals {
			v := vectorOf(goal)
			e.add(v)
			e.recipes, e.vectors = append(e.recipes, name), append(e.vectors, v)
		}
	}
	return e
}

func (m *Matcher) examples(team string) *exampleSet {
	if load := m.teams[team]; load != nil {
		return load()
	}
	return &exampleSet{}
}

// Match returns the team's recipe that fits a goal best, or "" if none reaches
// the Threshold. A recipe's score depends on that recipe and the goal alone, so
// adding one recipe never changes how a goal ranks the others.
func (m *Matcher) Match(team, goal string, now rules.Time) (recipe string, score float64) {
	e, asked := m.examples(team), vectorOf(goal)
	for position, similarity := range e.similarities(asked) {
		if similarity < Threshold || similarity <= score {
			continue
		}
		if candidate := m.policy.Recipes[e.recipes[position]]; !candidate.Expired(now) && agree(asked, e.vectors[position]) {
			recipe, score = e.recipes[position], similarity
		}
	}
	return recipe, score
}

// Bind gives a root session its recipe, unless the user named one.
func (m *Matcher) Bind(session *rules.Session) {
	if !session.RecipeNamed {
		session.Recipe, _ = m.Match(session.Team, session.Goal, session.Started)
	}
}

// agree rules out goals that share words and still mean something else: those
// that meet in a single word, and those that do different things to one object.
func agree(goal, example vector) bool {
	asked, shown := goal.actions(), example.actions()
	differ := func(a, b []string) bool {
		return len(a) > 0 && len(b) > 0 && overlap(a, b) == 0
	}
	writes := func(actions []string) []string {
		return slices.DeleteFunc(slices.Clone(actions), func(action string) bool { return action == look })
	}
	if differ(asked, shown) || differ(writes(asked), writes(shown)) || shown.Has(remove) && !asked.Has(remove) {
		return false
	}
	shared := 0
	for _, t := range goal {
		if example.has(t.stem) {
			shared++
		}
	}
	return shared > 1 || len(goal) == 1 && len(example) == 1
}
