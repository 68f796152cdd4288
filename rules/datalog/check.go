package datalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"codeberg.org/TauCeti/mangle-go/ast"

	"github.com/scopememory/scopememory/internal/base/suggest"
)

// Only built-ins that are pure and cannot grow a value are open to rules.
var (
	comparisons = []string{":lt", ":le", ":gt", ":ge"}
	builtins    = append(
		[]string{":string:starts_with", ":string:ends_with", ":string:contains", ":string:matches", ":list:member"},
		comparisons...)
	arithmetic = []string{"fn:plus", "fn:minus", "fn:mult"}
	functions  = append([]string{"fn:list"}, arithmetic...)
)

// checker refuses rules that could never fire, could run forever, or reach
// beyond what their file may do.
type checker struct {
	schema  *Schema
	arity   map[string]int
	inputs  map[string]Input
	trusted map[string]bool     // predicates that a trusted file defines
	uses    map[string][]string // the predicates in the bodies of each predicate's rules
}

func checkRules(schema *Schema, rules []*rule) error {
	c := checker{
		schema:  schema,
		arity:   map[string]int{},
		inputs:  map[string]Input{},
		trusted: map[string]bool{},
		uses:    map[string][]string{},
	}
	for _, input := range schema.Inputs {
		c.inputs[input.Name] = input
		c.arity[input.Name] = len(input.Columns)
	}
	for _, r := range rules {
		head := r.clause.Head.Predicate
		if _, known := c.arity[head.Symbol]; !known {
			c.arity[head.Symbol] = head.Arity
		}
		c.trusted[head.Symbol] = c.trusted[head.Symbol] || r.source.Trusted
		for _, premise := range r.clause.Premises {
			if atom, _, ok := atomOf(premise); ok {
				c.uses[head.Symbol] = append(c.uses[head.Symbol], atom.Predicate.Symbol)
			}
		}
	}
	for _, check := range []func(*rule) error{c.checkHead, c.checkPremises, c.checkTerms} {
		for _, r := range rules {
			if err := check(r); err != nil {
				return err
			}
		}
	}
	return c.checkUsed(rules)
}

func (c *checker) checkHead(r *rule) error {
	head := r.clause.Head.Predicate
	_, isInput := c.inputs[head.Symbol]
	switch {
	case r.clause.HeadTime != nil:
		return r.errorf("rules may not read the clock; remove the time annotation")
	case r.clause.Transform != nil:
		return r.errorf("transforms (|>) are not supported; use a plain rule")
	case isInput || head.IsBuiltin():
		return r.errorf("%s is supplied with each call and cannot be defined; choose another name", head.Symbol)
	case !r.source.Trusted && c.trusted[head.Symbol] && !slices.Contains(c.schema.Open, head.Symbol):
		return r.errorf("%s belongs to the built-in rules; a custom rule may derive %s, or a helper with a new name",
			head.Symbol, strings.Join(c.schema.Open, " or "))
	case c.arity[head.Symbol] != head.Arity:
		return r.errorf("the number of arguments of %s is %d, not %d", head.Symbol, c.arity[head.Symbol], head.Arity)
	}
	return nil
}

func (c *checker) checkPremises(r *rule) error {
	for _, premise := range r.clause.Premises {
		switch premise.(type) {
		case ast.Eq, ast.Ineq:
			continue
		}
		atom, negated, ok := atomOf(premise)
		if !ok {
			return r.errorf("%s is not a condition that policy rules support; rules may not read the clock", premise)
		}
		name := atom.Predicate.Symbol
		arity, known := c.arity[name]
		switch {
		case atom.Predicate.IsBuiltin():
			if !slices.Contains(builtins, name) || atom.Predicate.Arity != 2 {
				return r.errorf("%s is not available; rules may use %s, each with two arguments", name, strings.Join(builtins, ", "))
			}
			if err := checkOperands(r, atom); err != nil {
				return err
			}
		case !known:
			return r.errorf("unknown predicate %s%s", name, suggest.Hint(name, slices.Collect(maps.Keys(c.arity))))
		case arity != atom.Predicate.Arity:
			return r.errorf("the number of arguments of %s is %d, not %d", name, arity, atom.Predicate.Arity)
		case !r.source.Trusted && (c.inputs[name].Private || c.trusted[name]):
			return r.errorf("%s is private to the built-in rules; use the documented facts", name)
		case negated && slices.Contains(atom.Args, ast.BaseTerm(ast.Variable{Symbol: "_"})):
			return r.errorf("a negation cannot hold _; define a helper, such as has(X) :- %s(X, _), and negate that", name)
		case negated && c.reaches(name, r.clause.Head.Predicate.Symbol):
			return r.errorf("%s depends on its own negation through %s; break the cycle", r.clause.Head.Predicate.Symbol, name)
		}
	}
	return nil
}

// checkOperands refuses a constant on which a built-in would fail for every call.
func checkOperands(r *rule, atom ast.Atom) error {
	name := atom.Predicate.Symbol
	for i, arg := range atom.Args {
		constant, ok := arg.(ast.Constant)
		switch {
		case !ok:
		case slices.Contains(comparisons, name) && !valueOf(constant).numeric():
			return r.errorf("%s compares numbers, and %s is not one; write it without quotes, or use = or !=", operators[name], constant)
		case strings.HasPrefix(name, ":string:") && constant.Type != ast.StringType:
			return r.errorf("%s takes strings; put %s in quotes", name, constant)
		case name == ":list:member" && i == 1:
			return r.errorf(`:list:member takes a value and then a list, like ["a", "b"]`)
		case name == ":string:matches" && i == 1:
			if _, err := regexp.Compile(constant.Symbol); err != nil {
				return r.errorf("%v", err)
			}
		}
	}
	return nil
}

func (c *checker) checkTerms(r *rule) (err error) {
	head := r.clause.Head.Predicate.Symbol
	walkClause(r.clause, func(term ast.BaseTerm) {
		switch t := term.(type) {
		case ast.ApplyFn:
			name := t.Function.Symbol
			if strings.HasPrefix(name, "fn:time:") {
				err = r.errorf("rules may not read the clock; remove %s", name)
			} else if !slices.Contains(functions, name) {
				err = r.errorf("%s is not available; rules may use %s", name, strings.Join(functions, ", "))
			} else if !isConstantList(t) && c.recursive(r) {
				err = r.errorf("%s could run forever: it is recursive and makes new values with %s; remove one of the two", head, name)
			}
		case ast.Constant:
			if t.Type == ast.NameType && t.Symbol != "/true" && t.Symbol != "/false" {
				err = r.errorf("facts hold strings, so %s never matches; write %q", t.Symbol, strings.TrimPrefix(t.Symbol, "/"))
			} else if t.Type != ast.NameType && t.Type != ast.StringType && !valueOf(t).numeric() {
				err = r.errorf("facts hold strings, numbers, /true and /false, so %s never matches; put it in quotes", t)
			}
		}
	})
	return err
}

// checkUsed refuses a rule that no output depends on: it is most often a misspelt denial.
func (c *checker) checkUsed(rules []*rule) error {
	used := c.closure(c.schema.Outputs...)
	// The last rule of a dead chain is the one whose head is misspelt.
	var dead *rule
	for _, r := range rules {
		name := r.clause.Head.Predicate.Symbol
		if !used[name] && !r.source.Trusted && (dead == nil || c.reaches(name, dead.clause.Head.Predicate.Symbol)) {
			dead = r
		}
	}
	if dead == nil {
		return nil
	}
	name := dead.clause.Head.Predicate.Symbol
	return dead.errorf("nothing uses %s, so this rule has no effect; derive %s from it%s",
		name, strings.Join(c.schema.Open, " or "), suggest.Hint(name, c.schema.Open))
}

func isConstantList(call ast.ApplyFn) bool {
	return isList(call) && !slices.ContainsFunc(call.Args, func(item ast.BaseTerm) bool {
		_, constant := item.(ast.Constant)
		return !constant
	})
}

func (c *checker) recursive(r *rule) bool {
	return slices.ContainsFunc(r.clause.Premises, func(premise ast.Term) bool {
		atom, _, ok := atomOf(premise)
		return ok && c.reaches(atom.Predicate.Symbol, r.clause.Head.Predicate.Symbol)
	})
}

func (c *checker) reaches(from, to string) bool { return c.closure(from)[to] }

// closure returns the given predicates and all that they depend on.
func (c *checker) closure(start ...string) map[string]bool {
	seen := map[string]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			queue = append(queue, c.uses[queue[0]]...)
		}
	}
	return seen
}
