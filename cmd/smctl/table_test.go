package main

import (
	"strings"
	"testing"

	"charm.land/lipgloss/v2"
)

func TestTablesKeepIDsWholeOnANarrowTerminal(t *testing.T) {
	const branch, tool, roomForWords = "request/s6p3v0k8m1q2w3e4r-r1", "linear.create_issue", 57
	for width := 20; width <= 100; width++ {
		var out strings.Builder
		p := &printer{w: &out, terminal: true, width: width}
		p.table([]string{"BRANCH", "STATUS", "HEAD", "ABOUT"},
			[][]any{{branch, "open", "5k0bq2fh", tool + " for sales-rep (blocking)"}, {"main", "served", "8ub2jv1o", ""}})
		for _, word := range []string{branch, tool, "sales-rep", "STATUS", "(blocking)", "served"} {
			if !strings.Contains(out.String(), word) {
				t.Fatalf("at width %d, %s is split or lost:\n%s", width, word, &out)
			}
		}
		if width >= roomForWords && lipgloss.Width(out.String()) > width {
			t.Fatalf("at width %d, the table overflows:\n%s", width, &out)
		}
	}
}
