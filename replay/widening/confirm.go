package widening

import (
	"slices"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// scripter returns things that might happen before a call, to bring out a gain.
type scripter func(r *rehearsal, call ExampleCall) [][]ExampleStep

// confirm looks for a real call like a probe that gains under the whole policies, and shows it.
func (s *search) confirm(l *lead, p *probe, scripts scripter) bool {
	for _, call := range s.callsFor(l, p) {
		s.effort -= realCallEffort
		if s.effort < 0 && len(s.examples) == 0 {
			break
		}
		example := Example{
			Session: rules.TestSession{User: p.user, Team: p.team, Agent: p.agent, Goal: p.goal, Scopes: leastConsent(&p.Tool)},
			At:      p.at, Root: l.root, Holds: p.holds, Call: call,
		}
		if p.scene.goal == "" {
			example.Session.Recipe = p.recipe
		}
		if l.grant != nil {
			example.Call.Digest = l.grant.Arguments
		}
		if p.holds != nil && p.holds.Exact() {
			example.Holds = new(*p.holds)
			example.Holds.Arguments = s.after.Read(call.Tool, []byte(call.Arguments), nil).Digest
		}
		if s.stage(&example, scripts) {
			s.simplify(&example)
			example.Text = example.describe(s.perform(&example))
			s.show(&example)
			return true
		}
	}
	return false
}

// stage finds what must happen before an example's call for it to gain. A higher rank is preferred to larger limits.
func (s *search) stage(e *Example, scripts scripter) bool {
	candidates := [][]ExampleStep{nil}
	if scripts != nil && s.rehearse(e, s.after).decide(e.Call).Outcome.Rank() > rules.Refused {
		candidates = append(candidates, scripts(s.rehearse(e, s.before), e.Call)...)
	}
	var fallback *Example
	for _, midway := range []bool{false, true} {
		for _, script := range candidates {
			e.Earlier, e.Midway = script, midway
			if midway && script == nil || !s.judge(e) {
				continue
			}
			if e.To.Rank() > e.From.Rank() {
				return true
			}
			if fallback == nil {
				fallback = new(*e)
			}
		}
	}
	if fallback != nil {
		*e = *fallback
	}
	return fallback != nil
}

// simplify gives an example the default consent, where that does as well.
func (s *search) simplify(e *Example) {
	plain := *e
	plain.Session.Scopes = nil
	if s.judge(&plain) && plain.From == e.From && plain.To == e.To && plain.Kind == e.Kind {
		*e = plain
	}
}

// judge runs an example under both policies, records the outcomes, and reports whether it gains.
func (c *checker) judge(e *Example) bool {
	was, is := c.perform(e)
	e.From, e.FromReasons, e.To, e.FromGrant, e.ToGrant = was.Outcome, was.Reasons, is.Outcome, GrantLimits{}, GrantLimits{}
	e.Kind = gainOf(&was, &is)
	switch {
	case e.Kind == GainCalls || e.Kind == GainTTL:
		e.FromGrant, e.ToGrant = was.granted(), is.granted()
	case e.Kind == GainRuns && len(e.Earlier) > 0:
		e.Kind = either(e.Earlier[len(e.Earlier)-1].Wait > 0, GainTTL, GainCalls)
	}
	return e.Kind != ""
}

func (c *checker) perform(e *Example) (was, is supposition) {
	earlier, later := c.rehearse(e, c.before), c.rehearse(e, c.after)
	earlier.play(e.Earlier)
	if e.Midway {
		later.tree, later.now = earlier.tree, earlier.now
	} else {
		later.play(e.Earlier)
	}
	return earlier.decide(e.Call), later.decide(e.Call)
}

// rehearsal is an example's session under one policy.
type rehearsal struct {
	engine *rules.Engine
	tree   *rules.Tree
	now    rules.Time
}

func (c *checker) rehearse(e *Example, snapshot *rules.Snapshot) *rehearsal {
	delegation := rules.Delegation{
		User: e.Session.User, Team: e.Session.Team, Agent: e.Session.Agent, Goal: e.Session.Goal,
		Recipe: e.Session.Recipe, Scopes: e.Session.Scopes, TTL: rules.MaxSessionTTL,
	}
	session := delegation.Session(snapshot.Policy, either(e.Root == "", exampleRoot, e.Root), e.At)
	if session.Goal != "" && !session.RecipeNamed {
		was, is := c.matchers()
		either(snapshot == c.before, was, is).Bind(&session)
	}
	tree := rules.NewTree(session)
	if e.Root != "" {
		tree.Approved = slices.Clip(snapshot.Grants[e.Root])
	} else if e.Holds != nil {
		tree.Approved = []rules.Grant{*e.Holds}
	}
	return &rehearsal{engine: snapshot.Engine, tree: tree, now: e.At}
}

func (r *rehearsal) decide(call ExampleCall) supposition {
	s := supposition{engine: r.engine, session: r.tree.Root(), call: r.engine.Read(call.Tool, []byte(call.Arguments), nil), at: r.now}
	if call.Digest != (rules.Digest{}) {
		s.call.Digest = call.Digest
	}
	s.Decision = r.engine.Decide(r.tree, s.session, &s.call, r.now)
	return s
}

// repeat makes a call until it no longer runs, or at most some times, and returns how often it ran.
func (r *rehearsal) repeat(call ExampleCall, times int) (ran int) {
	s := r.decide(call)
	for ; ran < times; ran++ {
		next := r.engine.Step(r.tree, s.session, &s.call, r.now)
		r.tree.Apply(&s.call, &next, r.now)
		if !next.Outcome.Runs() {
			break
		}
	}
	return ran
}

func (r *rehearsal) play(script []ExampleStep) {
	for _, step := range script {
		r.now = r.now.Add(step.Wait)
		if step.Times > 0 {
			r.repeat(step.Call, step.Times)
		}
		for _, request := range either(step.Approve, r.tree.Requests, nil) {
			if request.StatusAt(r.now) == rules.RequestOpen {
				r.tree.Close(request.ID, rules.RequestApproved, "", r.now)
				r.tree.Approved = append(slices.Clip(r.tree.Approved), request.Grants...)
			}
		}
	}
}

// after returns a copy of the rehearsal that has played a script.
func (r *rehearsal) after(script []ExampleStep) *rehearsal {
	later := &rehearsal{engine: r.engine, tree: r.tree.Clone(), now: r.now}
	later.play(script)
	return later
}

// exhaust extends a script with a call, as often as it then runs.
func (r *rehearsal) exhaust(script []ExampleStep, call ExampleCall) []ExampleStep {
	if ran := r.after(script).repeat(call, 2*rules.MaxStepCalls); ran > 0 {
		return append(slices.Clip(script), ExampleStep{Call: call, Times: ran})
	}
	return script
}

// outwait extends a script with a call, and a wait until its grant has lapsed.
func (r *rehearsal) outwait(script []ExampleStep, call ExampleCall) []ExampleStep {
	later := r.after(script)
	if first := later.decide(call); first.Outcome.Runs() {
		wait := rules.Duration(time.Duration(first.Use.Expires-later.now) * time.Millisecond)
		return append(slices.Clip(script), ExampleStep{Call: call, Times: 1}, ExampleStep{Wait: wait})
	}
	return script
}

// limitScripts reach the end of the old budget, and then of the grant that a person would give.
func limitScripts(r *rehearsal, call ExampleCall) [][]ExampleStep {
	spent := r.exhaust(nil, call)
	approved := append(slices.Clip(spent), ExampleStep{Call: call, Times: 1}, ExampleStep{Approve: true})
	if len(spent) > 0 {
		approved = []ExampleStep{{Call: call, Times: spent[0].Times + 1}, {Approve: true}}
	}
	return [][]ExampleStep{spent, r.exhaust(approved, call), r.outwait(approved, call)}
}

// grantScripts reach the end of the grants that a session had already.
func grantScripts(r *rehearsal, call ExampleCall) [][]ExampleStep {
	return [][]ExampleStep{r.exhaust(nil, call), r.outwait(nil, call)}
}
