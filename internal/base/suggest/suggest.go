// Package suggest proposes the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint returns `; did you mean "x"?` for the known name nearest to a wrong one,
// or "" if none is near.
func Hint(wrong string, known []string) string {
	best, nearest := "", min(len(wrong)/3+1, 3)+1
	for _, name := range known {
		if gap := len(name) - len(wrong); gap > 3 || gap < -3 {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(wrong), strings.ToLower(name))
		if distance < nearest || distance == nearest && best != "" && name < best {
			best, nearest = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
