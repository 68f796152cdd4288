package widening

import (
	"strconv"

	"github.com/scopememory/scopememory/replay/internal/policydiff"
	"github.com/scopememory/scopememory/rules"
)

func sameDescribedRecipe(a, b rules.Recipe) bool {
	return a.Description == b.Description && policydiff.SameRecipe(a, b)
}

func (e *entryDiff) recipe(was, is rules.Recipe) {
	applies := func(now bool, team string) callFilter {
		filter := e.wholeRecipe(team, now)
		filter.facts = factMoved(now, "session_recipe", e.name)
		return filter
	}
	switch {
	case e.removed:
		e.say(Narrows, "the recipe", e.name, "is removed").
			affects(applies(false, was.Team)).
			affects(callFilter{team: was.Team, goals: was.Goals, loosens: true})
		return
	case e.added && is.Standing:
		until := either(is.Expires == 0, "", "until "+is.Expires.String())
		e.say(Widens, e.name, "is a new standing recipe, which applies to", sessionsOf(&is), until).affects(e.wholeRecipe(is.Team, true))
		was = rules.Recipe{Team: is.Team, Expires: is.Expires, Description: is.Description, Standing: true, Agents: is.Agents}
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
	e.standing(was, is)
	e.steps(was.Steps, is.Steps, is.Team)
	eachMove(was.Credentials, is.Credentials, func(class string, gained bool) {
		e.say(widensIf(gained), e.name, "may", nowOrNoLonger(gained), "use credentials of the class", class, "without approval").
			affects(e.wholeRecipe(is.Team, gained))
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
