package widening

import (
	"iter"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// probe is one supposed call, in one state of its session.
type probe struct {
	*callGroup
	user, agent, goal string
	ids               []string
	at                rules.Time
	// holds is a grant that the session has under both policies.
	holds *rules.Grant
}

func ownersOf(e *rules.Engine, tool string, ids []string) (owners rules.Set) {
	for _, id := range ids {
		owners = append(owners, e.LocateFor(tool, id).Teams...)
	}
	return owners
}

// probes yields a call on some resources for each class of session.
func (s *search) probes(filter *callFilter, group *callGroup, ids []string) iter.Seq[probe] {
	goals, times := []string{group.goal}, []rules.Time{s.now}
	if group.goal == "" &&
		slices.ContainsFunc(slices.Concat(group.wasSteps, group.steps), func(step rules.Step) bool { return step.NamedInGoal }) {
		goals = append(goals, goalNaming(ids))
	}
	for _, expires := range [...]rules.Time{s.was.Recipes[group.wasRecipe].Expires, s.is.Recipes[group.recipe].Expires} {
		if expires > s.now && group.goal == "" && !slices.Contains(times, expires) {
			times = append(times, expires)
		}
	}
	return func(yield func(probe) bool) {
		agents := s.agentsFor(filter, group.toolView)
		for _, user := range either(len(agents) == 0, nil, s.usersFor(filter, group, ownersOf(s.before.Engine, group.id, ids), ownersOf(s.after.Engine, group.id, ids))) {
			for _, agent := range agents {
				for i := range len(goals) * len(times) {
					s.effort--
					if s.effort < 0 ||
						!yield(
							probe{callGroup: group, user: user, agent: agent, goal: goals[i%len(goals)], ids: ids, at: times[i/len(goals)]},
						) {
						return
					}
				}
			}
		}
	}
}

func goalNaming(ids []string) string {
	goal := "Work on"
	for _, id := range ids {
		_, name, _ := strings.Cut(id, ":")
		goal += " " + name
	}
	return goal
}

// leastConsent is all that a tool needs, so any other consent does no more now, and no less before.
func leastConsent(tool *rules.Tool) rules.Set {
	return either(tool.Capability == "", rules.Set{tool.Scope}, rules.NewSet(tool.Scope, rules.ActionsScope))
}

// decidedCall is a supposed call, and what one policy makes of it.
type decidedCall struct {
	engine  *rules.Engine
	session *rules.Session
	call    rules.Call
	at      rules.Time
	rules.Decision
}

// exampleRoot is the id of made-up sessions.
const exampleRoot = "example"

func (p *probe) suppose(engine *rules.Engine, recipe string, grant *rules.Grant) decidedCall {
	tree := rules.NewTree(rules.Session{
		ID: exampleRoot, User: p.user, Team: p.team, Agents: []string{p.agent}, Scopes: leastConsent(&p.Tool),
		Goal: p.goal, Recipe: recipe, Started: p.at, Expires: p.at.Add(rules.MaxSessionTTL),
	})
	s := decidedCall{engine: engine, session: tree.Root(), call: rules.Call{Tool: p.id}, at: p.at}
	if grant != nil {
		tree.Approved, s.call.Digest = []rules.Grant{*grant}, grant.Arguments
	}
	s.Decision = engine.DecideOn(tree, s.session, &s.call, p.ids, p.at)
	return s
}

// asked returns the limits of the grant that a person would be asked for, now or once the budget is spent.
func (s *decidedCall) asked() GrantLimits {
	if s.Outcome.Rank() == rules.Refused {
		return GrantLimits{}
	}
	grant := s.engine.Ask(s.session, &s.call, &s.Decision, s.at)
	return GrantLimits{grant.TTL, grant.Calls}
}

// granted returns the limits of the grant that the call gets, or waits for.
func (s *decidedCall) granted() GrantLimits {
	if s.Outcome == rules.AutoApprove {
		for _, step := range s.engine.Policy.Recipes[s.session.Recipe].Steps {
			if step.Tool == s.call.Tool && step.Key() == s.Use.Step {
				return GrantLimits{step.TTL, step.Calls}
			}
		}
	}
	return either(s.Outcome == rules.Escalate, s.asked(), GrantLimits{})
}

func (s *decidedCall) followsStep() bool {
	policy := s.engine.Policy
	recipe := policy.Recipes[s.session.Recipe]
	return !recipe.Expired(s.at) &&
		slices.ContainsFunc(stepsOf(policy, s.session.Recipe, s.session.Team, s.call.Tool), func(step rules.Step) bool {
			return policy.StepCovers(&step, s.session.Goal, s.Resources)
		})
}
