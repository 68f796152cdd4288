package dolt

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestOnlyToolsKindsAndLimitsChangeHowCallsAreRead(t *testing.T) {
	s, first := newStore(t)
	editStep := func(edit func(*rules.Step)) func(*rules.Policy) {
		return func(p *rules.Policy) {
			recipe := p.Recipes["renewal-prep"]
			recipe.Steps = slices.Clone(recipe.Steps)
			edit(&recipe.Steps[0])
			p.Recipes["renewal-prep"] = recipe
		}
	}
	for branch, edit := range map[string]func(*rules.Policy){
		"budget": editStep(func(step *rules.Step) { step.Calls++ }),
		"limit":  editStep(func(step *rules.Step) { step.Arguments = `{"limit":{"max":5}}` }),
		"sum": func(p *rules.Policy) {
			p.Limits["work"] = rules.Limit{
				Tools: rules.Set{"linear.*"}, Per: rules.PerUser, Window: rules.MaxWindow, Sum: "size", Max: "5", Then: rules.ThenDeny,
			}
		},
		"tool": func(p *rules.Policy) { delete(p.Tools, "linear.delete_team") },
		"kind": func(p *rules.Policy) { p.Kinds["new"] = rules.Kind{Form: rules.EmailForm} },
	} {
		head, _ := propose(t, s, branch, first, edit)
		for _, pair := range [][2]string{{first, head}, {head, first}} {
			if alike := must(s.ReadCallsAlike(t.Context(), pair[0], pair[1])); alike != (branch == "budget") {
				t.Errorf("after a change of a %s: %t", branch, alike)
			}
		}
	}
}
