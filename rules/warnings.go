package rules

import (
	"fmt"
	"slices"
	"strings"
)

// Warnings says where a valid policy will not do what it seems to. It leaves out what an earlier policy had just the same.
func (p *Policy) Warnings(earlier *Policy) (warnings []string) {
	if SameMap(p.Recipes, earlier.Recipes) && SameMap(p.Tools, earlier.Tools) {
		return nil
	}
	for _, name := range Names(p.Recipes) {
		for _, step := range p.Recipes[name].Steps {
			if step.Approval != Auto {
				continue
			}
			wasThere := slices.ContainsFunc(earlier.Recipes[name].Steps, func(old Step) bool { return SameBudget(old, step) })
			waiting := slices.DeleteFunc(p.ToolsOf(&step), func(id string) bool {
				return p.Tools[id].Risk != High || wasThere && earlier.Tools[id].Risk == High
			})
			if len(waiting) > 0 {
				warnings = append(warnings, fmt.Sprintf(
					"recipe %s has an auto step for %s, but every call to a high-risk tool waits for a person; lower the tool's `risk` if it should not",
					name,
					strings.Join(waiting, ", "),
				))
			}
		}
	}
	return warnings
}
