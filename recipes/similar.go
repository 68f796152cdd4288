package recipes

import (
	"cmp"
	"iter"
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// Similar is a recipe that resembles a goal. It is a suggestion: only [Matcher.Match] binds.
type Similar struct {
	Recipe string  `json:"recipe"`
	Score  float64 `json:"score"`
}

// Rank sorts by score, and keeps the best entry of each recipe.
func Rank(found []Similar) []Similar {
	slices.SortFunc(found, func(a, b Similar) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Recipe, b.Recipe)) })
	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(s Similar) bool {
		repeated := seen[s.Recipe]
		seen[s.Recipe] = true
		return repeated
	})
}

// Similar ranks the team's recipes whose example goals share a term with a goal.
func (m *Matcher) Similar(team, goal string) (found []Similar) {
	e := m.examples(team)
	for position, score := range e.similarities(vectorOf(goal)) {
		if score > 0 {
			found = append(found, Similar{e.recipes[position], score})
		}
	}
	return Rank(found)
}

// Weights yields the terms of a text. Two texts' similarity is the sum of the products of their weights.
func Weights(text string) iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		for _, t := range vectorOf(text) {
			if !yield(t.stem, t.weight) {
				return
			}
		}
	}
}

// Resembles adds the steps of a recipe that something other than words has found to be like the goal.
func (p *Prediction) Resembles(recipe *rules.Recipe, likelihood float64) {
	for _, step := range p.policy.StepsByTool(recipe.Steps) {
		p.tools[step.Tool] = max(p.tools[step.Tool], likelihood)
		p.guess(step, likelihood)
	}
}
