package recipes

import (
	"fmt"
	"slices"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// The evidence that changes to an accepted recipe need.
const (
	minSessionsToShrink  = 10
	minSessionsToPromote = 5
	// A recipe is stale once the team's sessions have passed it over for this long.
	staleAfter = rules.Duration(60 * 24 * time.Hour)
)

// maintain proposes to shrink, promote or deprecate a recipe, from the sessions that were bound to it.
// No session is bound to a standing recipe, which is there for the tasks that nobody foresaw.
func (l *learner) maintain(name string, team []*Run) {
	team = slices.DeleteFunc(slices.Clone(team), func(run *Run) bool { return run.Imported })
	bound := slices.DeleteFunc(slices.Clone(team), func(run *Run) bool { return run.Recipe != name })
	if len(bound) == 0 || l.deprecate(name, bound, team) {
		return
	}
	shrink := Proposal{Kind: Shrink, Recipe: name, Team: l.Team}
	promote := Proposal{Kind: Promote, Recipe: name, Team: l.Team}
	steps := l.policy.Recipes[name].Steps
	for _, step := range steps {
		// A session that started before the step was added says nothing about it.
		offered := slices.DeleteFunc(slices.Clone(bound), func(run *Run) bool { return indexOfStep(run.Offered, &step) < 0 })
		good := slices.DeleteFunc(
			slices.Clone(offered),
			func(run *Run) bool { return run.Failed || len(run.Calls) == 0 || !l.isMember(run.User) },
		)
		calls := usesOf(good).where(l.within(&step))
		wasWanted := func(tool string) bool { return waitedFor(good, tool) }
		if l.enough(good, minSessionsToShrink) && !slices.ContainsFunc(l.policy.ToolsOf(&step), wasWanted) {
			l.shrink(&shrink, step, good, calls)
		}
		if l.mayPromote(step, steps) && l.enough(calls.runs(), minSessionsToPromote) && !wentWrong(offered, step.Tool) {
			l.promote(&promote, step, calls)
		}
	}
	for _, proposal := range []Proposal{shrink, promote} {
		if len(proposal.For) > 0 {
			proposal.Sessions, proposal.Users = len(bound), countUsers(bound)
			l.lesson.Proposals = append(l.lesson.Proposals, proposal)
		}
	}
}

func indexOfStep(steps []rules.Step, step *rules.Step) int {
	return slices.IndexFunc(steps, func(other rules.Step) bool { return rules.SameBudget(other, *step) })
}

// shrink removes a step that no session used, or lowers a budget of which none used half.
func (l *learner) shrink(p *Proposal, step rules.Step, runs []*Run, calls uses) {
	if len(calls) == 0 {
		p.Remove = append(p.Remove, step)
		p.For = append(p.For, fmt.Sprintf("%s: unused in %s.", DescribeAccess(&step), describeRuns(runs)))
		return
	}
	peak := len(slices.MaxFunc(calls.sessions(), func(a, b uses) int { return len(a) - len(b) }))
	if lower := budgetFor(l.policy.Tools[step.Tool], int64(peak)); 2*peak <= step.Calls && lower < step.Calls {
		p.For = append(
			p.For,
			fmt.Sprintf("%s: at most %d of its %d calls were used, in %s.", DescribeAccess(&step), peak, step.Calls, describeRuns(runs)),
		)
		step.Calls = lower
		p.Steps = append(p.Steps, step)
	}
}

func (l *learner) mayPromote(step rules.Step, steps []rules.Step) bool {
	if step.NamesManyTools() { // approvals of some of its tools are no evidence for the rest, or for those to come
		return false
	}
	promoted := step
	promoted.Approval = rules.Auto
	return step.Approval == rules.Human && indexOfStep(steps, &promoted) < 0 && l.mayBeAutomatic(step.Tool, step.Resources) &&
		!slices.ContainsFunc(step.Resources, func(pattern string) bool {
			return !l.mayBeAutomatic(step.Tool, l.entriesInside(pattern)) ||
				l.reaches(pattern, func(r rules.Resource) bool { return r.Restricted || r.External })
		})
}

// entriesInside returns the keys under `resources` that may describe a part of what a pattern names.
func (l *learner) entriesInside(pattern string) []string {
	pattern = l.policy.Fold(pattern)
	ids, globs := l.engine.EntriesNear(pattern)
	return append(
		ids,
		slices.DeleteFunc(globs, func(glob string) bool { return !rules.IsGlob(pattern) || rules.MatchGlob(glob, pattern) })...)
}

// promote makes a step automatic. Only calls that a person approved count, and the budget never grows.
func (l *learner) promote(p *Proposal, step rules.Step, calls uses) {
	calls = calls.where(func(u use) bool { return !u.Automatic && !u.Observed })
	if !l.enough(calls.runs(), minSessionsToPromote) {
		return
	}
	p.Remove = append(p.Remove, step)
	p.For = append(
		p.For,
		fmt.Sprintf("%s: approved and used in %s, and never rejected or revoked.", DescribeAccess(&step), describeRuns(calls.runs())),
	)
	p.Against = append(p.Against, fmt.Sprintf("%s: no person will see these calls before they run.", step.Tool))
	step.Approval = rules.Auto
	step.Calls = min(step.Calls, budgetFor(l.policy.Tools[step.Tool], calls.need(l.MinUsers, countCalls)))
	p.add(l, step)
}

// anyRequest reports whether one of the sessions asked for a tool, in a request that passes a test.
func anyRequest(runs []*Run, tool string, test func(*Run, *RequestUse) bool) bool {
	return slices.ContainsFunc(runs, func(run *Run) bool {
		return slices.ContainsFunc(run.Requests, func(request RequestUse) bool {
			return test(run, &request) && slices.ContainsFunc(request.Grants, func(grant GrantUse) bool { return grant.Tool == tool })
		})
	})
}

// waitedFor reports whether a session blocked on a tool and got no answer. The tool was then wanted, though unused.
func waitedFor(runs []*Run, tool string) bool {
	return anyRequest(runs, tool, func(_ *Run, r *RequestUse) bool {
		return r.Blocked && (r.Status == rules.RequestOpen || r.Status == rules.RequestExpired)
	})
}

// wentWrong reports whether a request for a tool was rejected, or its session revoked.
func wentWrong(runs []*Run, tool string) bool {
	return anyRequest(runs, tool, func(run *Run, r *RequestUse) bool { return run.Failed || r.Status == rules.RequestRejected })
}

// deprecate proposes to stop matching a recipe that was once used, and that the team has long worked without.
func (l *learner) deprecate(name string, bound, team []*Run) bool {
	last := slices.MaxFunc(bound, func(a, b *Run) int { return int(a.Started - b.Started) }).Started
	since := slices.DeleteFunc(slices.Clone(team), func(run *Run) bool { return run.Started <= last })
	if l.Now < last.Add(staleAfter) || !l.enough(since, minSessionsToShrink) {
		return false
	}
	l.lesson.Proposals = append(l.lesson.Proposals, Proposal{
		Kind:     Deprecate,
		Recipe:   name,
		Team:     l.Team,
		Sessions: len(since),
		Users:    countUsers(since),
		For: []string{
			fmt.Sprintf("Last used on %s. The team has since run %s without it.", last.Std().Format(time.DateOnly), describeRuns(since)),
		},
	})
	return true
}
