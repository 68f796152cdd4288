package widening

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// budgetKey names the steps for one tool in the sessions of one binding.
type budgetKey struct {
	binding
	tool string
}

// compareSteps finds what no first call on one resource shows: a step that names several
// resources where none did before, and steps that allow more calls between them.
func (s *search) compareSteps(filter *callFilter, group *callGroup) {
	key := budgetKey{group.binding, group.id}
	if s.budgetsSeen[key] || !s.standard() {
		return
	}
	// An edited step takes over the uses of those that are gone, and so may take over their calls.
	spare := slices.Clone(group.wasSteps)
	for i := range spare {
		if slices.ContainsFunc(group.steps, func(step rules.Step) bool { return rules.SameBudget(step, spare[i]) }) {
			spare[i].Calls = 0
		}
	}
	for i := range group.steps {
		step := &group.steps[i]
		if at := slices.IndexFunc(group.wasSteps, func(was rules.Step) bool { return rules.SameBudget(was, *step) }); at >= 0 &&
			step.Calls <= group.wasSteps[at].Calls && step.TTL <= group.wasSteps[at].TTL {
			continue
		}
		if uses := s.usesOf(filter, group, step); len(uses) > 0 && !s.takeOver(spare, step, uses) {
			s.tryStep(filter, step, uses)
		}
	}
	s.budgetsSeen[key] = s.effort >= 0
}

// usesOf returns a call for each class of resource on which a step has its effect.
func (s *search) usesOf(filter *callFilter, group *callGroup, step *rules.Step) (uses []probe) {
	wanted := either(step.Approval == rules.Auto, rules.Runs, rules.Waits)
	for ids := range s.resourceSets(group, step.Resources, true) {
		for p := range s.probes(filter, group, ids) {
			if is := p.suppose(
				p.isEngine,
				p.recipe,
				nil,
			); is.Outcome.Rank() >= wanted && is.followsStep() &&
				s.is.StepCovers(step, p.goal, is.Resources) {
				uses = append(uses, p)
				break
			}
		}
	}
	return uses
}

func idsOf(uses []probe) rules.Set {
	var ids []string
	for i := range uses {
		ids = append(ids, uses[i].ids...)
	}
	return rules.NewSet(ids...)
}

// takeOver charges a step to an old one that did all that it does.
func (s *search) takeOver(spare []rules.Step, step *rules.Step, uses []probe) bool {
	for i := range spare {
		was := spare[i]
		limited := was.NamedInGoal && !step.NamedInGoal
		was.NamedInGoal = false
		coversAll := !slices.ContainsFunc(uses, func(use probe) bool {
			return !s.was.StepCovers(&was, "", use.ids)
		})
		if was.Approval == step.Approval && was.Calls >= step.Calls && was.TTL >= step.TTL && !limited && coversAll {
			spare[i].Calls -= either(step.Approval == rules.Auto, step.Calls, 0)
			return true
		}
	}
	return false
}

// maxPairs bounds the calls on two resources that are tried for one step.
const maxPairs = 50

// tryStep looks for a gain through a step that no old one accounts for.
func (s *search) tryStep(filter *callFilter, step *rules.Step, uses []probe) {
	together := func(some ...probe) {
		p := some[0]
		p.ids = idsOf(some)
		if step.NamedInGoal && p.callGroup.goal == "" {
			p.goal = goalNaming(p.ids)
		}
		if len(p.ids) > 1 && len(s.examples) == 0 {
			s.try(filter, &p)
		}
	}
	for i := range min(len(uses)*len(uses), maxPairs) {
		together(uses[i/len(uses)], uses[i%len(uses)])
	}
	together(uses...)
	if step.Approval == rules.Human {
		return // each request is answered on its own, so the limits of human steps do not add up
	}
	for i := 0; i < len(uses) && len(s.examples) == 0 && s.effort >= 0; i++ {
		s.confirm(filter, &uses[i], s.budgetScripts(filter, &uses[i], uses))
	}
	if len(s.examples) == 0 {
		s.cannotRuleOut(
			"the steps of %s for %s were regrouped, and may allow more calls or longer grants between them",
			uses[0].recipe,
			step.Tool,
		)
	}
}

// budgetScripts spends the old budget on one call, and then on each call that any old step names.
func (s *search) budgetScripts(filter *callFilter, p *probe, uses []probe) scriptMaker {
	others := slices.Clone(uses)
	for i := range p.wasSteps {
		others = append(others, s.usesOf(filter, p.callGroup, &p.wasSteps[i])...)
	}
	return func(r *exampleRun, call ExampleCall) [][]ExampleStep {
		script := r.exhaust(nil, call)
		scripts := [][]ExampleStep{script}
		for i := range others[:min(len(others), maxPairs)] {
			other := s.callsFor(filter, &others[i])[0]
			script = r.exhaust(script, other)
			scripts = append(scripts, r.exhaust(nil, other), script)
		}
		return scripts
	}
}
