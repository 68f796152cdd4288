package rules

import "slices"

// HidesResources reports whether a gap in a call to the tool leaves some of its resources unknown.
func (e *Engine) HidesResources(tool string, gap Gap) bool {
	known := e.tools[tool]
	return known != nil && slices.ContainsFunc(gap.Arguments, known.namesResource)
}
