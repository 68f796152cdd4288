package widening

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// observing describes a change to how long a team lets the calls that would wait run.
func (e *entryDiff) observing(was, is rules.Time) {
	earlier := either(was == 0, "", "(it was until "+was.String()+")")
	switch {
	case was == is:
	case is == 0:
		e.say(Narrows, "team", e.name, "no longer observes, so calls wait for approval again", earlier)
	default:
		f := e.say(
			widensIf(is > was),
			"team",
			e.name,
			"now observes until",
			is.String()+": calls that would wait for approval run",
			earlier,
		)
		// Its resources open to the sessions of every other team that observes.
		for _, team := range append([]string{e.name}, without(rules.Names(e.is.Teams), rules.Set{e.name})...) {
			if is > was && e.is.Teams[team].ObserveUntil != 0 {
				f.affects(callFilter{team: team, loosens: true})
			}
		}
	}
}

// observedUntil returns the time until which the call would run in place of waiting. Every team that has a say must observe.
func (s *decidedCall) observedUntil() rules.Time {
	teams := s.engine.Policy.Teams
	until := teams[s.session.Team].ObserveUntil
	for i := range s.Targets {
		for _, owner := range s.Targets[i].Teams {
			until = min(until, teams[owner].ObserveUntil)
		}
	}
	return until
}

func (s *decidedCall) wouldBeObserved() bool { return s.at < s.observedUntil() }

// timesFor returns the times from now on at which a group's calls on the resources of some owners may begin to be decided differently.
func (c *checker) timesFor(group *callGroup, owners rules.Set) []rules.Time {
	times := c.expiries(group)
	for _, team := range append([]string{group.team}, owners...) {
		times = append(times, c.was.Teams[team].ObserveUntil, c.is.Teams[team].ObserveUntil)
	}
	slices.Sort(times)
	return slices.DeleteFunc(slices.Compact(times), func(at rules.Time) bool {
		return at < max(c.now, group.from) || group.until != 0 && at >= group.until
	})
}

// expiries returns now, and the later times at which one of a group's recipes expires, in order.
func (c *checker) expiries(group *callGroup) []rules.Time {
	times := []rules.Time{c.now}
	if group.goal == "" {
		times = append(times, c.was.Recipes[group.wasRecipe].Expires, c.is.Recipes[group.recipe].Expires)
	}
	for _, name := range group.wasStanding {
		times = append(times, c.was.Recipes[name].Expires)
	}
	for _, name := range group.standing {
		times = append(times, c.is.Recipes[name].Expires)
	}
	slices.Sort(times)
	return slices.DeleteFunc(slices.Compact(times), func(at rules.Time) bool { return at < c.now })
}
