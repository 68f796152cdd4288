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
	// Voice says whose word it is. One voice counts once, however often it speaks.
	Voice      string
	Likelihood float64
}

// Consider adds hints to the prediction. Access grows likelier with each voice that names it.
func (p *Prediction) Consider(hints []Hint) {
	steps, voices := map[string]rules.Step{}, map[string]map[string]float64{}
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
		if voices[key] == nil {
			steps[key], voices[key] = step, map[string]float64{}
		}
		voices[key][hint.Voice] = max(voices[key][hint.Voice], hint.Likelihood)
	}
	for _, key := range rules.Names(steps) {
		step, doubt := steps[key], 1.0
		for _, voice := range rules.Names(voices[key]) {
			doubt *= 1 - voices[key][voice]
		}
		p.tools[step.Tool] = max(p.tools[step.Tool], 1-doubt)
		p.guessOn(step.Tool, step.Resources, step.NamedInGoal, 1-doubt)
	}
}
