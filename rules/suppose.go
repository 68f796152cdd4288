package rules

// DecideOn decides a call as if its arguments named the resources, whether or
// not any arguments could. It is for reasoning about a policy, never for serving it.
func (e *Engine) DecideOn(tree *Tree, session *Session, call *Call, ids []string, now Time) Decision {
	if bare := len(ids) == 0 && e.Policy.NeedsBareStep(call.Tool); bare != call.Bare {
		call = new(*call)
		call.Bare = bare
	}
	return e.decide(tree, session, call, append(Set{}, NewSet(e.Policy.FoldAll(ids)...)...), now)
}

// WithRulesOf returns an engine that decides this one's tables by another's rules.
func (e *Engine) WithRulesOf(other *Engine) *Engine {
	mixed, policy := *e, *e.Policy
	policy.Rules = other.Policy.Rules
	mixed.Policy, mixed.program = &policy, other.program
	return &mixed
}
