package rules

import (
	"fmt"
	"strings"
)

// maxProblems bounds a report: past it, the first ones are usually the cause of the rest.
const maxProblems = 50

// Problem is a fault in a policy.
type Problem struct {
	// File and Line are set for rules, and for a policy read from files.
	File string `json:"file,omitzero"`
	Line int    `json:"line,omitzero"`
	// Path leads to the entry, from its top-level key.
	Path    []string `json:"path,omitzero"`
	Message string   `json:"message"`
}

func (p Problem) String() string {
	text := p.Message
	if len(p.Path) > 0 {
		text = strings.Join(p.Path[:min(len(p.Path), 2)], ".") + ": " + text
	}
	if p.File != "" {
		text = fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
	}
	return text
}

// Problems is the error of an invalid policy.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	if p.full() {
		lines = append(lines, "there may be more; fix these first")
	}
	return strings.Join(lines, "\n")
}

func (p Problems) full() bool { return len(p) >= maxProblems }

func (p *Problems) add(problem Problem) {
	if !p.full() {
		*p = append(*p, problem)
	}
}
