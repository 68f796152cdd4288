package widening

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// budgetKey names the steps for one tool in the sessions of one binding and one audience.
type budgetKey struct {
	binding
	audience *audience
	tool     string
}

// compareSteps finds what no first call on one resource shows: a step that names several
// resources where none did before, and steps that allow more calls between them.
func (s *search) compareSteps(filter *callFilter, group *callGroup) {
	key := budgetKey{binding: group.binding, audience: group.audience, tool: group.id}
	if s.budgetsSeen[key] || !s.standard() {
		return
	}
	for _, span := range s.spansOf(group) {
		spare := s.spareSteps(span)
		for i := range span.steps {
			step := &span.steps[i]
			isNoMore := func(was toolStep) bool { return was.sameBudget(step) && step.Calls <= was.Calls && step.TTL <= was.TTL }
			if slices.ContainsFunc(span.wasSteps, isNoMore) {
				continue
			}
			if uses := s.usesOf(filter, span, step); len(uses) > 0 && !s.takeOver(spare, step, uses) {
				s.tryStep(filter, step, uses)
			}
		}
	}
	s.budgetsSeen[key] = s.effort >= 0
}

// spansOf splits a group where one of its recipes expires, and keeps in each part the steps that can then have an effect.
// With one recipe there is no need: its steps all begin and end together, which a first call shows.
func (c *checker) spansOf(group *callGroup) (spans []*callGroup) {
	if !group.hasStanding() {
		return []*callGroup{group}
	}
	times := append(c.expiries(group), 0)
	for i, from := range times[:len(times)-1] {
		span := *group
		span.from, span.until = from, times[i+1]
		span.wasSteps, span.steps = liveSteps(c.before, group.wasSteps, from), liveSteps(c.after, group.steps, from)
		spans = append(spans, &span)
	}
	return spans
}

// liveSteps leaves out the steps of expired recipes, and the automatic ones of a recipe that lacks their credential.
func liveSteps(snapshot *rules.Snapshot, steps []toolStep, at rules.Time) []toolStep {
	return slices.DeleteFunc(slices.Clone(steps), func(step toolStep) bool {
		recipe := snapshot.Policy.Recipes[step.recipe]
		credential, needed := snapshot.Policy.Credentials[snapshot.CredentialFor(recipe.Team, step.Tool)]
		return recipe.Expired(at) || step.Approval == rules.Auto && needed && !recipe.Credentials.Has(credential.Class)
	})
}

// spareSteps returns a group's old steps, each with the calls that a new step may take over. An edited
// step is charged with the uses of those that are gone, and so may have their calls.
func (c *checker) spareSteps(group *callGroup) []toolStep {
	spare := slices.Clone(group.wasSteps)
	for i := range spare {
		old := &spare[i]
		isKept := slices.ContainsFunc(group.steps, func(step toolStep) bool { return step.sameBudget(old) })
		if isKept || old.written.NamesManyTools() && old.written.Access != "" && old.written.Access != group.Access {
			old.Calls = 0 // a glob is charged only to the tools that it would still name
		}
		if old.Approval == rules.Auto {
			old.Calls -= c.takenByOtherTools(group, old)
		}
	}
	return spare
}

// takenByOtherTools returns how many of an old glob's calls have gone to steps for its other tools, or are still its own.
func (c *checker) takenByOtherTools(group *callGroup, old *toolStep) (calls int) {
	var counted []toolStep
	for _, tool := range c.otherTools(old) {
		wasSteps := withStandingSteps(c.was, ownSteps(c.was, group.wasRecipe, group.team, tool), c.wasStanding[group.team], tool)
		standing := c.isStanding[group.team]
		for _, step := range withStandingSteps(c.is, ownSteps(c.is, group.recipe, group.team, tool), standing, tool) {
			same := func(other toolStep) bool { return other.sameBudget(&step) }
			isNew := !slices.ContainsFunc(wasSteps, same) || same(*old)
			if step.Approval == rules.Auto && isNew && !slices.ContainsFunc(group.steps, same) && !slices.ContainsFunc(counted, same) {
				calls, counted = calls+step.Calls, append(counted, step)
			}
		}
	}
	return calls
}

// otherTools returns the other tools that shared a step's budget under the old policy, and that still exist.
func (c *checker) otherTools(old *toolStep) rules.Set {
	return slices.DeleteFunc(c.was.ToolsOf(&old.written), func(id string) bool {
		_, exists := c.is.Tools[id]
		return id == old.Tool || !exists
	})
}

// usesOf returns a call for each class of resources and arguments on which a step has its effect.
// It leaves out the times when the call is observed, since no budget then ends.
func (s *search) usesOf(filter *callFilter, group *callGroup, step *toolStep) (uses []probe) {
	wanted := either(step.Approval == rules.Auto, rules.Runs, rules.Waits)
	for ids := range s.resourceSets(group, step.Resources, true) {
		found := map[string]bool{}
		for p := range s.probes(filter, group, ids) {
			if found[p.fits] {
				continue
			}
			is := p.suppose(p.isEngine, p.recipe, nil)
			if is.Outcome.Rank() >= wanted && !is.wouldBeObserved() && is.followsStep() && is.isCoveredBy(step) {
				uses, found[p.fits] = append(uses, p), true
			}
			if len(found) == len(group.arguments.all) {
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
func (s *search) takeOver(spare []toolStep, step *toolStep, uses []probe) bool {
	for i := range spare {
		was := spare[i]
		limited := was.NamedInGoal && !step.NamedInGoal
		was.NamedInGoal = false
		coversAll := !slices.ContainsFunc(uses, func(use probe) bool {
			call := callWith(s.before.Engine, use.id, use.values)
			return !s.was.StepCovers(&was.Step, "", use.ids) || !s.before.FitsArguments(was.Arguments, &call) ||
				!was.AdmitsOrigins(use.origins.of(use.ids), use.ids)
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
func (s *search) tryStep(filter *callFilter, step *toolStep, uses []probe) {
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
			step.recipe,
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
	for i := range p.wasSteps {
		others = append(others, s.usesOfOtherTools(filter, p, &p.wasSteps[i])...)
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

// usesOfOtherTools returns a few calls to each of the other tools that drew on an old glob's budget.
func (s *search) usesOfOtherTools(filter *callFilter, p *probe, old *toolStep) (uses []probe) {
	const perTool = 4
	for _, id := range s.otherTools(old) {
		step := *old
		step.Tool = id
		group := &callGroup{binding: p.binding, toolView: s.toolView(id), audience: p.audience, wasSteps: []toolStep{step}}
		group.arguments = s.classesFor(filter, group)
		var own []probe
		for ids := range s.resourceSets(group, step.Resources, true) {
			for _, class := range group.arguments.all {
				use := *p
				use.callGroup, use.ids, use.argumentClass = group, ids, class
				if was := use.suppose(use.wasEngine, use.wasRecipe, nil); was.Outcome.Runs() && was.isCoveredBy(&step) {
					own = append(own, use)
				}
			}
			if len(own) >= perTool {
				break
			}
		}
		uses = append(uses, own...)
	}
	return uses
}
