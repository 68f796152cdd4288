package widening

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/replay/internal/policydiff"
	"github.com/scopememory/scopememory/rules"
)

func sameDescribedRecipe(a, b rules.Recipe) bool {
	return a.Description == b.Description && policydiff.SameRecipe(a, b)
}

func (e *entryDiff) recipe(was, is rules.Recipe) {
	applies := func(now bool, team string) callFilter {
		return callFilter{recipe: e.name, team: team, loosens: now, facts: factMoved(now, "session_recipe", e.name)}
	}
	switch {
	case e.removed:
		e.say(Narrows, "the recipe", e.name, "is removed").
			affects(applies(false, was.Team)).
			affects(callFilter{team: was.Team, goals: was.Goals, loosens: true})
		return
	case e.added:
		f := e.say(Neutral, e.name, "is a new recipe of team", is.Team, either(is.Expires == 0, "", "until "+is.Expires.String()))
		f.affects(callFilter{recipe: e.name, team: is.Team, facts: factMoved(true, "session_recipe", e.name)})
		was.Team, was.Expires, was.Description, was.Deprecated = is.Team, is.Expires, is.Description, is.Deprecated
	case was.Team != is.Team:
		e.say(Widens, e.name, "moves from team", was.Team, "to team", is.Team).
			affects(applies(true, is.Team)).
			affects(applies(false, was.Team))
	}
	if was.Expires != is.Expires {
		longer := is.Expires == 0 || was.Expires != 0 && is.Expires > was.Expires
		e.say(widensIf(longer), e.name, either(is.Expires == 0, "no longer expires", "now expires at "+is.Expires.String()),
			either(was.Expires == 0, "", "(it was "+was.Expires.String()+")")).affects(applies(longer, is.Team))
	}
	e.steps(was.Steps, is.Steps, is.Team)
	eachMove(was.Credentials, is.Credentials, func(class string, gained bool) {
		e.say(widensIf(gained), e.name, "may", nowOrNoLonger(gained), "use credentials of the class", class, "without approval").
			affects(callFilter{recipe: e.name, team: is.Team, loosens: gained})
	})
	e.goals(was, is)
	if was.Description != is.Description {
		e.say(Neutral, e.name, "has a new description:", strconv.Quote(is.Description))
	}
}

// goals describes changes to the sessions that a recipe is matched to. A goal
// that loses its recipe may fall to another, so those are followed too.
func (e *entryDiff) goals(was, is rules.Recipe) {
	if was.Deprecated != is.Deprecated {
		e.say(widensIf(was.Deprecated), e.name, "is", nowOrNoLonger(was.Deprecated), "matched to goals").
			affects(callFilter{team: is.Team, goals: is.Goals, loosens: true})
	}
	eachMove(was.Goals, is.Goals, func(goal string, gained bool) {
		f := e.say(
			either(e.added, Neutral, widensIf(gained)),
			e.name,
			"is",
			nowOrNoLonger(gained),
			"matched to goals like",
			strconv.Quote(goal),
		)
		if !e.added { // the steps of a new recipe speak for it
			f.affects(callFilter{team: is.Team, goals: []string{goal}, reworded: gained, loosens: true})
		}
	})
}

// steps pairs each step with the one that has its budget, or else with another for its tool.
func (e *entryDiff) steps(was, is []rules.Step, team string) {
	left, earlier := slices.Clone(was), make([]*rules.Step, len(is))
	for _, pairs := range []func(a, b rules.Step) bool{rules.SameBudget, func(a, b rules.Step) bool { return a.Tool == b.Tool }} {
		for i, step := range is {
			if at := slices.IndexFunc(left, func(other rules.Step) bool { return pairs(step, other) }); at >= 0 && earlier[i] == nil {
				earlier[i] = new(left[at])
				left = slices.Delete(left, at, at+1)
			}
		}
	}
	first := len(e.findings)
	say := func(effect Effect, step rules.Step, parts ...string) {
		e.say(effect, append([]string{e.name}, parts...)...).
			affects(callFilter{recipe: e.name, team: team, tool: step.Tool, patterns: step.Resources, loosens: true, budgets: true})
	}
	for i, step := range is {
		if earlier[i] == nil {
			say(Widens, step, "may now call", stepAccess(step), limits(step.Calls, step.TTL))
		} else {
			describeEdit(*earlier[i], step, say)
		}
	}
	for _, step := range left {
		say(Narrows, step, "no longer has the step that calls", stepAccess(step))
	}
	e.stepOrder(was, is, team, len(e.findings) == first)
}

// stepOrder follows a tool's steps when they change places, as the first that fits sets a grant's limits.
func (e *entryDiff) stepOrder(was, is []rules.Step, team string, otherwiseSame bool) {
	common := func(steps, others []rules.Step) []rules.Step {
		return slices.DeleteFunc(slices.Clone(steps), func(step rules.Step) bool {
			return !slices.ContainsFunc(others, func(other rules.Step) bool { return rules.SameBudget(step, other) })
		})
	}
	if otherwiseSame && !slices.EqualFunc(was, is, rules.SameBudget) ||
		!slices.EqualFunc(common(was, is), common(is, was), rules.SameBudget) {
		e.say(Neutral, e.name, "has its steps in another order").affects(callFilter{recipe: e.name, team: team, loosens: true})
	}
}

func describeEdit(was, is rules.Step, say func(Effect, rules.Step, ...string)) {
	gained, lost := is, was
	gained.Resources, lost.Resources = without(is.Resources, was.Resources), without(was.Resources, is.Resources)
	if len(gained.Resources) > 0 {
		say(Widens, gained, "may now call", stepAccess(gained), limits(is.Calls, is.TTL))
	}
	if len(lost.Resources) > 0 {
		say(Narrows, lost, "no longer names", listed(lost.Resources), "for", is.Tool)
	}
	on := onResources(is.Resources)
	if was.Approval != is.Approval {
		say(
			widensIf(is.Approval == rules.Auto),
			is,
			either(is.Approval == rules.Auto, "may now call", "now needs approval to call"),
			is.Tool,
			on,
			either(is.Approval == rules.Auto, "without approval", ""),
		)
	}
	if was.NamedInGoal != is.NamedInGoal {
		say(widensIf(was.NamedInGoal), is, "is", nowOrNoLonger(is.NamedInGoal), "limited to what the goal names when it calls", is.Tool, on)
	}
	if more := is.Calls > was.Calls; was.Calls != is.Calls {
		say(
			widensIf(more),
			is,
			"may now make",
			wording.Count(is.Calls, "call"),
			"to",
			is.Tool,
			on,
			"("+upOrDown(more),
			strconv.Itoa(was.Calls)+")",
		)
	}
	if longer := is.TTL > was.TTL; was.TTL != is.TTL {
		say(widensIf(longer), is, "now gets grants of", is.TTL.String(), "for", is.Tool, on, "("+upOrDown(longer), was.TTL.String()+")")
	}
}

func callsOn(tool string, patterns rules.Set, namedInGoal bool) string {
	return tool + either(len(patterns) == 0, "", " "+onResources(patterns)) + either(namedInGoal, ", as named in the goal,", "")
}

func stepAccess(step rules.Step) string {
	return callsOn(step.Tool, step.Resources, step.NamedInGoal) + either(step.Approval == rules.Auto, " without approval", " with approval")
}

func limits(calls int, ttl rules.Duration) string {
	return fmt.Sprintf("(%s, %s)", wording.Count(calls, "call"), ttl)
}
