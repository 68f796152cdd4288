package rules

import "slices"

// StepNames reports whether a step names every one of a call's folded resource ids in a session.
func (e *Engine) StepNames(step *Step, session *Session, ids []string) bool {
	patterns := e.Policy.foldAll(step.Resources)
	return !slices.ContainsFunc(ids, func(id string) bool { return !names(patterns, step.NamedInGoal, session.Goal, id) })
}

// HidesResources reports whether a gap in a call to the tool leaves some of its resources unknown.
func (e *Engine) HidesResources(tool string, gap Gap) bool {
	known := e.tools[tool]
	return known != nil && slices.ContainsFunc(gap.Arguments, known.namesResource)
}
