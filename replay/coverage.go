package replay

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// Unexercised is the part of the candidate about which history says nothing.
type Unexercised struct {
	// Rules were in no call's derivation.
	Rules []UnusedRule `json:"rules"`
	// Steps named no call of a session that their recipe applies to.
	Steps []UnusedStep `json:"steps"`
}

// UnusedRule is a clause of the candidate's rules.
type UnusedRule struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// UnusedStep is a step of one of the candidate's recipes.
type UnusedStep struct {
	Recipe string `json:"recipe"`
	// Step is its position, from 1.
	Step int    `json:"step"`
	Tool string `json:"tool"`
}

func (u *Unexercised) clone() Unexercised {
	return Unexercised{Rules: slices.Clone(u.Rules), Steps: slices.Clone(u.Steps)}
}

func (u *Unexercised) intersect(other *Unexercised) {
	u.Rules, u.Steps = keepShared(u.Rules, other.Rules), keepShared(u.Steps, other.Steps)
}

func keepShared[T comparable](items, others []T) []T {
	shared := make(map[T]bool, len(others))
	for _, other := range others {
		shared[other] = true
	}
	items = slices.DeleteFunc(items, func(item T) bool { return !shared[item] })
	if len(items) == 0 {
		return nil
	}
	return items
}

// coverage watches for the first use of some of the candidate's rules and steps.
type coverage struct {
	engine *rules.Engine
	rules  []bool           // by position: still unused
	steps  map[string][]int // by recipe: the positions that are still unused
}

// newCoverage watches what the change adds or edits, or else everything but the
// built-in clauses that only serve others.
func newCoverage(d *delta, everything bool) *coverage {
	c := &coverage{engine: d.candidate, rules: slices.Clone(d.addedRules), steps: map[string][]int{}}
	for i, rule := range d.candidate.Rules() {
		givesReason := rule.Head.Predicate == "deny" || rule.Head.Predicate == "needs_human"
		c.rules[i] = c.rules[i] || everything && rule.File != rules.FixedRulesFile && (givesReason || !rule.Trusted)
	}
	for name, recipe := range d.candidate.Policy.Recipes {
		if !everything && !d.recipes[name] {
			continue
		}
		old := d.base.Policy.Recipes[name].Steps
		if recipe.Standing != d.base.Policy.Recipes[name].Standing {
			old = nil
		}
		for i, step := range recipe.Steps {
			if everything || !slices.ContainsFunc(old, func(s rules.Step) bool { return rules.SameStep(s, step) }) {
				c.steps[name] = append(c.steps[name], i)
			}
		}
	}
	return c
}

func (c *coverage) note(r *reading) {
	for _, rule := range r.Rules {
		c.rules[rule] = false
	}
	if len(c.steps) == 0 || r.Outcome == rules.Repair {
		return
	}
	for _, name := range c.engine.RecipesFor(r.session, r.at) {
		if unused := c.steps[name]; len(unused) > 0 {
			steps := c.engine.Policy.Recipes[name].Steps
			c.steps[name] = slices.DeleteFunc(unused, func(i int) bool { return c.exercises(r, &steps[i]) })
		}
	}
}

// exercises reports whether a call is known to fit a step.
func (c *coverage) exercises(r *reading, step *rules.Step) bool {
	policy := c.engine.Policy
	if !policy.NamesTool(step, r.call.Tool) || step.Arguments != "" && r.limitsUnknown || !c.engine.FitsArguments(step.Arguments, r.call) {
		return false
	}
	own := step.ForTool(r.call.Tool)
	return !slices.ContainsFunc(r.Resources, func(id string) bool { return !policy.StepNames(&own, r.session.Goal, id) })
}

func (c *coverage) unexercised() (u Unexercised) {
	for i, rule := range c.engine.Rules() {
		if c.rules[i] {
			u.Rules = append(u.Rules, UnusedRule{File: rule.File, Line: rule.Line, Text: rule.Text})
		}
	}
	builtin := slices.IndexFunc(u.Rules, func(rule UnusedRule) bool { return rule.File != rules.BuiltinFile })
	if builtin > 0 { // the policy's own rules matter more
		u.Rules = slices.Concat(u.Rules[builtin:], u.Rules[:builtin])
	}
	for _, name := range rules.Names(c.steps) {
		for _, i := range c.steps[name] {
			u.Steps = append(u.Steps, UnusedStep{Recipe: name, Step: i + 1, Tool: c.engine.Policy.Recipes[name].Steps[i].Tool})
		}
	}
	return u
}
