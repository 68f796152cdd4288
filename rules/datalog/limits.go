package datalog

import (
	"slices"

	"codeberg.org/TauCeti/mangle-go/ast"
)

// Limits on a program. They bound the work that an evaluation's own limits do
// not see: Mangle's cost for each predicate, and rows that come from no fact.
const (
	MaxRules      = 5000
	MaxPredicates = 400 // that rules define
	MaxConditions = 64  // of one rule
	MaxListItems  = 1000
)

func checkLimits(rules []*rule) error {
	defined := map[string]bool{}
	for _, r := range rules {
		longest := 0
		walkClause(r.clause, func(term ast.BaseTerm) {
			if call, ok := term.(ast.ApplyFn); ok {
				longest = max(longest, len(call.Args))
			}
		})
		defined[r.clause.Head.Predicate.Symbol] = true
		switch {
		case len(defined) > MaxPredicates:
			return r.errorf("rules define at most %d predicates; share some helpers", MaxPredicates)
		case len(r.clause.Premises) > MaxConditions:
			return r.errorf("a rule has at most %d conditions; move some into a helper", MaxConditions)
		case longest > MaxListItems:
			return r.errorf("a list has at most %d items; state them as facts instead", MaxListItems)
		case r.listsGoneThrough() > 1:
			return r.errorf("the rule tries every item of one list with every item of another; put the facts before :list:member")
		}
	}
	return nil
}

// listsGoneThrough counts the uses of :list:member that give a variable each
// item in turn, as against testing a value that an earlier fact gave it.
func (r *rule) listsGoneThrough() (count int) {
	var bound []ast.Variable
	for _, premise := range r.clause.Premises {
		atom, _ := premise.(ast.Atom)
		for i, arg := range atom.Args {
			variable, isVariable := arg.(ast.Variable)
			if !isVariable || slices.Contains(bound, variable) {
				continue
			}
			if atom.Predicate.Symbol == ":list:member" && i == 0 {
				count++
			}
			if variable.Symbol != "_" {
				bound = append(bound, variable)
			}
		}
	}
	return count
}
