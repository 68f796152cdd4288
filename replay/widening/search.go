package widening

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/replay/internal/policydiff"
	"github.com/scopememory/scopememory/rules"
)

// search is the check of one change.
type search struct {
	*checker
	// effort is what is left to spend. Below zero, the search is cut short.
	effort int
	// onlyByRules leaves out what the built-in rules would allow, which other changes account for.
	onlyByRules bool

	examples []Example
	doubt    string
}

// suspect records why the search cannot vouch for the change.
func (s *search) suspect(format string, args ...any) {
	if s.doubt == "" {
		s.doubt = fmt.Sprintf(format, args...)
	}
}

func (s *search) shown(kind Gain) bool {
	return slices.ContainsFunc(s.examples, func(e Example) bool { return e.Kind == kind })
}

// show keeps one example of each kind.
func (s *search) show(example *Example) {
	if !s.shown(example.Kind) {
		s.examples, s.effort = append(s.examples, *example), min(s.effort, encoreEffort)
	}
}

// probe is one supposed call, in one state of its session.
type probe struct {
	*scene
	user, agent, goal string
	ids               []string
	at                rules.Time
	// holds is a grant that the session has under both policies.
	holds *rules.Grant
}

func (s *search) follow(l *lead) {
	for sc := range s.scenes(l, s.onlyByRules) {
		for ids := range s.resourceSets(sc, l.patterns, l.tool != "" || len(l.patterns) == 0) {
			s.tryResources(l, sc, ids)
			for _, id := range either(l.respelt && len(ids) == 1, ids, nil) {
				for _, respelt := range respellings(id) {
					s.tryResources(l, sc, []string{respelt})
				}
			}
			s.effort--
			if s.effort < 0 {
				return
			}
		}
		if len(s.examples) == 0 && (l.budgets || sc.wasRecipe != sc.recipe) {
			s.compareSteps(l, sc)
		}
		s.effort--
		if s.effort < 0 || len(s.examples) > 0 && sc.recipe == "" {
			return
		}
	}
}

func (s *search) tryResources(l *lead, sc *scene, ids []string) {
	for p := range s.probes(l, sc, ids) {
		if l.grant != nil {
			s.tryGrant(l, &p)
			continue
		}
		// A fresh session, and then one with the least grant that covers the call now.
		if is := s.try(l, &p); is.Outcome.Rank() > rules.Refused && len(s.examples) == 0 {
			p.holds = s.leastGrant(&p, &is)
			s.try(l, &p)
		}
	}
}

func ownersOf(e *rules.Engine, tool string, ids []string) (owners rules.Set) {
	for _, id := range ids {
		owners = append(owners, e.LocateFor(tool, id).Teams...)
	}
	return owners
}

// probes yields a call on some resources for each class of session.
func (s *search) probes(l *lead, sc *scene, ids []string) iter.Seq[probe] {
	goals, times := []string{sc.goal}, []rules.Time{s.now}
	if sc.goal == "" && slices.ContainsFunc(slices.Concat(sc.wasSteps, sc.steps), func(step rules.Step) bool { return step.NamedInGoal }) {
		goals = append(goals, goalNaming(ids))
	}
	for _, expires := range [...]rules.Time{s.was.Recipes[sc.wasRecipe].Expires, s.is.Recipes[sc.recipe].Expires} {
		if expires > s.now && sc.goal == "" && !slices.Contains(times, expires) {
			times = append(times, expires)
		}
	}
	return func(yield func(probe) bool) {
		agents := s.agentsFor(l, sc.toolView)
		for _, user := range either(len(agents) == 0, nil, s.usersFor(l, sc, ownersOf(s.before.Engine, sc.id, ids), ownersOf(s.after.Engine, sc.id, ids))) {
			for _, agent := range agents {
				for i := range len(goals) * len(times) {
					s.effort--
					if s.effort < 0 ||
						!yield(probe{scene: sc, user: user, agent: agent, goal: goals[i%len(goals)], ids: ids, at: times[i/len(goals)]}) {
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

// supposition is a supposed call, and what one policy makes of it.
type supposition struct {
	engine  *rules.Engine
	session *rules.Session
	call    rules.Call
	at      rules.Time
	rules.Decision
}

// exampleRoot is the id of made-up sessions.
const exampleRoot = "example"

func (p *probe) suppose(engine *rules.Engine, recipe string, grant *rules.Grant) supposition {
	tree := rules.NewTree(rules.Session{
		ID: exampleRoot, User: p.user, Team: p.team, Agents: []string{p.agent}, Scopes: leastConsent(&p.Tool),
		Goal: p.goal, Recipe: recipe, Started: p.at, Expires: p.at.Add(rules.MaxSessionTTL),
	})
	s := supposition{engine: engine, session: tree.Root(), call: rules.Call{Tool: p.id}, at: p.at}
	if grant != nil {
		tree.Approved, s.call.Digest = []rules.Grant{*grant}, grant.Arguments
	}
	s.Decision = engine.DecideOn(tree, s.session, &s.call, p.ids, p.at)
	return s
}

// leastGrant returns the grant that an approver would now be asked for, cut down to the one call.
func (s *search) leastGrant(p *probe, is *supposition) *rules.Grant {
	grant := is.engine.Ask(is.session, &is.call, &is.Decision, p.at)
	grant.ID, grant.User, grant.Expires = exampleRoot+"-r0-g1", p.user, is.session.Expires
	grant.Resources, grant.NamedInGoal, grant.Calls, grant.TTL = nil, false, 1, rules.DefaultTTL
	for _, id := range p.ids {
		grant.Resources = append(grant.Resources, s.is.PatternFor(p.id, id))
	}
	if p.Risk == rules.High {
		grant.Arguments = rules.Digest{1} // the example's own arguments take its place
	}
	return &grant
}

// try decides a probe under both policies, and looks for a real call behind any gain.
func (s *search) try(l *lead, p *probe) supposition {
	is := p.suppose(p.isJudge, p.recipe, p.holds)
	vague := s.vagueness(l, p.scene)
	if is.Outcome.Rank() == rules.Refused && s.standard() {
		return is
	}
	was := p.suppose(p.wasJudge, p.wasRecipe, p.holds)
	kind := gainOf(&was, &is)
	if kind == "" && p.holds == nil {
		kind = limitGain(was.asked(), is.asked(), is.followsStep())
	}
	switch {
	case kind == "" && vague == "", s.shown(kind), vague != "" && len(s.examples) > 0 && kind == "":
	case s.confirm(l, p, either(kind == GainCalls || kind == GainTTL, limitScripts, nil)):
	case vague != "":
		s.suspect("%s", vague)
	default:
		s.unconfirmed(p)
	}
	return is
}

// unconfirmed records a gain that the tables allow, and that no real call was found to make.
func (s *search) unconfirmed(p *probe) {
	call := callsOn(p.id, p.ids, false)
	if p.opaque != nil {
		s.suspect("the tables allow more of %s, and the rule at %s may or may not stop all of it", call, policydiff.Place(p.opaque))
	}
	s.suspect("the tables allow more of %s, but no arguments were found that make such a call", call)
}

// tryGrant looks for a call that a new grant lets run.
func (s *search) tryGrant(l *lead, p *probe) {
	if len(s.examples) > 0 || p.suppose(p.isJudge, p.recipe, l.grant).Outcome != rules.Allow {
		return
	}
	if s.confirm(l, p, grantScripts) {
		s.effort = -1 // a grant is one kind of access
	} else {
		s.unconfirmed(p)
	}
}

// gainOf returns how a decision has gained, or "".
func gainOf(was, is *supposition) Gain {
	switch from, to := was.Outcome.Rank(), is.Outcome.Rank(); {
	case to > from:
		return either(to == rules.Runs, GainRuns, GainWaits)
	case to == rules.Refused:
		return ""
	}
	return limitGain(was.granted(), is.granted(), is.followsStep())
}

// limitGain leaves out the default life of a one-call grant outside any step: no policy sets it.
func limitGain(was, is GrantLimits, followsStep bool) Gain {
	switch {
	case was.Calls == 0:
		return ""
	case is.Calls > was.Calls:
		return GainCalls
	case is.TTL > was.TTL && followsStep:
		return GainTTL
	}
	return ""
}

// asked returns the limits of the grant that a person would be asked for, now or once the budget is spent.
func (s *supposition) asked() GrantLimits {
	if s.Outcome.Rank() == rules.Refused {
		return GrantLimits{}
	}
	grant := s.engine.Ask(s.session, &s.call, &s.Decision, s.at)
	return GrantLimits{grant.TTL, grant.Calls}
}

// granted returns the limits of the grant that the call gets, or waits for.
func (s *supposition) granted() GrantLimits {
	if s.Outcome == rules.AutoApprove {
		for _, step := range s.engine.Policy.Recipes[s.session.Recipe].Steps {
			if step.Tool == s.call.Tool && step.Key() == s.Use.Step {
				return GrantLimits{step.TTL, step.Calls}
			}
		}
	}
	return either(s.Outcome == rules.Escalate, s.asked(), GrantLimits{})
}

func (s *supposition) followsStep() bool {
	policy := s.engine.Policy
	recipe := policy.Recipes[s.session.Recipe]
	return !recipe.Expired(s.at) &&
		slices.ContainsFunc(stepsOf(policy, s.session.Recipe, s.session.Team, s.call.Tool), func(step rules.Step) bool {
			return policy.StepCovers(&step, s.session.Goal, s.Resources)
		})
}
