package report

import "strings"

// FreeArguments says what a grant that is not exact lets the agent choose, given the tool's known arguments that name no resource.
func FreeArguments(known []string) string {
	if len(known) == 0 {
		return "any argument that names no resource"
	}
	return strings.Join(known, ", ") + ", and any other argument that names no resource"
}
