package main

import (
	"strings"
	"testing"
)

// An unset variable in a script must not turn a limit into none.
func TestEmptyLimitsAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, args := range [][]string{
		{"approve", "b", "--only", ""},
		{"approve", "b", "--head", ""},
		{"delegate", "--agent", "renewal-bot", "--goal", "x", "--scope", ""},
	} {
		if status, _, stderr := w.smctl("sales-rep", args...); status != exitError ||
			!strings.Contains(stderr, args[len(args)-2]+" is empty") {
			t.Errorf("%q: exit status %d: %s", args, status, stderr)
		}
	}
}
