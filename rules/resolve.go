package rules

// Resources returns the folded ids that a call names, without deciding it. It
// reports false if the tool is unknown or the arguments do not say them all.
func (e *Engine) Resources(call *Call) (ids Set, whole bool) {
	s := situation{engine: e, call: call, tool: e.tools[call.Tool]}
	if s.tool == nil || call.Fault != nil && !call.Fault.Schema {
		return nil, false
	}
	s.resolve()
	return s.ids, s.fault == nil
}

// StepNames reports whether a step names a folded resource id, in a session with the goal.
func (p *Policy) StepNames(step *Step, goal, id string) bool {
	return names(p.FoldAll(step.Resources), step.NamedInGoal, goal, id)
}

// CheckTeam returns an error, with the likely fix, if the policy has no such team.
func (p *Policy) CheckTeam(team string) error { return known("team", team, p.Teams) }

// MayName reports whether a valid step for a tool could hold a resource pattern.
func (p *Policy) MayName(tool, pattern string) bool {
	v := validator{Policy: p}
	v.checkStep(nil, &Step{Tool: tool, Resources: Set{pattern}, Approval: Human, TTL: DefaultTTL, Calls: 1})
	return len(v.problems) == 0
}
