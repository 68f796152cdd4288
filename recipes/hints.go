package recipes

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// Hint is someone's word, from outside the recipes, that a session will call a tool.
type Hint struct {
	Tool string
	// Resources are ids. Those of kinds that the tool does not act on are passed over.
	Resources []string
	// Source says where the hint came from. Each source counts once, however many hints it gives.
	Source     string
	Likelihood float64
}

// Consider adds hints to the prediction. Access grows likelier with each source that names it.
func (p *Prediction) Consider(hints []Hint) {
	steps, sources := map[string]rules.Step{}, map[string]map[string]float64{}
	for _, hint := range hints {
		tool, listed := p.policy.Tools[hint.Tool]
		if !listed || tool.Access == rules.Admin {
			continue
		}
		kinds, step := everyKind(tool), rules.Step{Tool: hint.Tool}
		for _, id := range hint.Resources {
			if slices.Contains(kinds, rules.KindOf(id)+":**") {
				step.Resources = rules.NewSet(append(step.Resources, p.policy.PatternFor(hint.Tool, id))...)
			}
		}
		if step.Resources == nil {
			step.Resources, step.NamedInGoal = kinds, true
		}
		key := step.Key()
		if sources[key] == nil {
			steps[key], sources[key] = step, map[string]float64{}
		}
		sources[key][hint.Source] = max(sources[key][hint.Source], hint.Likelihood)
	}
	for _, key := range rules.Names(steps) {
		step, allWrong := steps[key], 1.0
		for _, source := range rules.Names(sources[key]) {
			allWrong *= 1 - sources[key][source]
		}
		p.tools[step.Tool] = max(p.tools[step.Tool], 1-allWrong)
		p.guessOn(step.Tool, step.Resources, step.NamedInGoal, 1-allWrong)
	}
}
