// Package policydiff compares the parts of two policies, for replay and for the widening check.
package policydiff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/datalog"
)

// Keys returns the keys of the entries that are added, removed or changed.
func Keys[V any](old, next map[string]V, same func(a, b V) bool) map[string]bool {
	differing := map[string]bool{}
	if rules.SameMap(old, next) {
		return differing
	}
	added := len(next)
	for key, was := range old {
		is, kept := next[key]
		if kept {
			added--
		}
		if !kept || !same(was, is) {
			differing[key] = true
		}
	}
	if added == 0 {
		return differing
	}
	for key := range next {
		if _, existed := old[key]; !existed {
			differing[key] = true
		}
	}
	return differing
}

// MissingClauses marks, by position, the clauses that some others lack.
func MissingClauses(clauses, from []datalog.Rule) []bool {
	texts := make(map[string]bool, len(from))
	for _, clause := range from {
		texts[clause.Text] = true
	}
	missing := make([]bool, len(clauses))
	for i, clause := range clauses {
		missing[i] = !texts[clause.Text]
	}
	return missing
}

// SameRecipe reports whether two recipes differ at most in their description.
func SameRecipe(a, b rules.Recipe) bool {
	return a.Team == b.Team && a.Deprecated == b.Deprecated && a.Expires == b.Expires &&
		a.Standing == b.Standing && slices.Equal(a.Agents, b.Agents) &&
		slices.Equal(a.Goals, b.Goals) && slices.Equal(a.Credentials, b.Credentials) && slices.EqualFunc(a.Steps, b.Steps, rules.SameStep)
}

// Place names a clause by its file and line.
func Place(clause *datalog.Rule) string { return fmt.Sprintf("%s:%d", clause.File, clause.Line) }

// MayFail reports whether a premise can end in an error, which denies the call.
func MayFail(literal datalog.Literal) bool {
	return strings.HasPrefix(literal.Predicate, ":") && literal.Predicate != ":list:member" ||
		slices.ContainsFunc(literal.Terms, func(t datalog.Term) bool { return t.Function != "" && t.Function != "fn:list" })
}
