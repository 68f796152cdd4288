package datalog

import (
	"cmp"
	"slices"
	"strings"

	"codeberg.org/TauCeti/mangle-go/ast"
)

// A class is a set of columns and variables between which values can flow or be
// compared. It records all that the program can observe about such a value
// beyond its equality with the others in the class.
type class struct {
	parent *class
	index  int32 // among the classes of inputs; -1 for the others

	constants []Value   // that a rule names, sorted
	lengths   uint64    // has a bit for the length of each one's text, which rules out most values at once
	bounds    []Value   // that it is ordered against
	patterns  []pattern // that it is searched for
	opaque    bool      // it reaches some other built-in, so only the whole value will do
}

type pattern struct{ builtin, text string }

func lengthBit(text string) uint64 { return 1 << (len(text) % 64) }

// compareValues is an order that is quick to work out: most pairs differ in length.
func compareValues(a, b Value) int {
	switch {
	case len(a.Text) != len(b.Text):
		return len(a.Text) - len(b.Text)
	case a.Kind != b.Kind:
		return int(a.Kind) - int(b.Kind)
	case a.Number != b.Number:
		return cmp.Compare(a.Number, b.Number)
	}
	return strings.Compare(a.Text, b.Text)
}

func (c *class) root() *class {
	for c.parent != nil {
		c = c.parent
	}
	return c
}

type column struct {
	predicate string
	index     int
}

type classifier struct {
	columns map[column]*class
}

func (k *classifier) column(predicate string, index int) *class {
	key := column{predicate, index}
	if k.columns[key] == nil {
		k.columns[key] = &class{index: -1}
	}
	return k.columns[key].root()
}

func join(a, b *class) {
	a, b = a.root(), b.root()
	if a != b {
		b.parent = a
	}
}

// classify joins columns and variables into classes, then notes what each class is tested against.
func classify(rules []*rule) *classifier {
	k := &classifier{columns: map[column]*class{}}
	for _, r := range rules {
		k.joinRule(r)
	}
	for _, r := range rules {
		for i, c := range r.classes {
			r.classes[i] = c.root()
		}
		k.observeRule(r)
	}
	return k
}

func (r *rule) classOf(term ast.BaseTerm) *class {
	variable, ok := term.(ast.Variable)
	if !ok {
		return nil
	}
	return r.classes[slices.Index(r.variables, variable)]
}

func (r *rule) literals() []ast.Term {
	return append([]ast.Term{r.clause.Head}, r.clause.Premises...)
}

func (k *classifier) joinRule(r *rule) {
	r.variables, r.classes = nil, nil
	walkClause(r.clause, func(term ast.BaseTerm) {
		if v, ok := term.(ast.Variable); ok && !slices.Contains(r.variables, v) {
			r.variables = append(r.variables, v)
			r.classes = append(r.classes, &class{index: -1})
		}
	})
	for _, literal := range r.literals() {
		terms := operands(literal)
		atom, _, isAtom := atomOf(literal)
		switch {
		case !isAtom || atom.Predicate.Symbol == ":list:member":
			var previous *class
			walkTerms(terms, func(term ast.BaseTerm) {
				if c := r.classOf(term); c != nil {
					if previous != nil {
						join(previous, c)
					}
					previous = c
				}
			})
		case !atom.Predicate.IsBuiltin():
			for i, term := range terms {
				if c := r.classOf(term); c != nil {
					join(k.column(atom.Predicate.Symbol, i), c)
				}
			}
		}
	}
}

func (k *classifier) observeRule(r *rule) {
	for _, literal := range r.literals() {
		terms := operands(literal)
		atom, _, isAtom := atomOf(literal)
		if isAtom && !atom.Predicate.IsBuiltin() {
			for i, term := range terms {
				r.observeEquality(k.column(atom.Predicate.Symbol, i), term)
			}
			continue
		}
		left, right := terms[0], terms[1]
		if r.classOf(left) == nil && (!isAtom || slices.Contains(comparisons, atom.Predicate.Symbol)) {
			left, right = right, left
		}
		subject := r.classOf(left)
		constant, againstConstant := right.(ast.Constant)
		switch name := atom.Predicate.Symbol; {
		case subject == nil:
			r.makeOpaque(terms...)
		case !isAtom:
			r.observeEquality(subject, right)
		case name == ":list:member" && isList(right):
			for _, item := range right.(ast.ApplyFn).Args {
				r.observeEquality(subject, item)
			}
		case againstConstant && slices.Contains(comparisons, name) && valueOf(constant).numeric():
			subject.bounds = append(subject.bounds, valueOf(constant))
		case againstConstant && searches[name] != nil:
			subject.patterns = append(subject.patterns, pattern{name, constant.Symbol})
		default:
			r.makeOpaque(terms...)
		}
	}
}

// isList reports whether a term spells out a list, like ["a", "b"].
func isList(term ast.BaseTerm) bool {
	call, ok := term.(ast.ApplyFn)
	return ok && call.Function.Symbol == "fn:list"
}

func (r *rule) observeEquality(c *class, term ast.BaseTerm) {
	switch t := term.(type) {
	case ast.Constant:
		if at, found := slices.BinarySearchFunc(c.constants, valueOf(t), compareValues); !found {
			c.constants, c.lengths = slices.Insert(c.constants, at, valueOf(t)), c.lengths|lengthBit(valueOf(t).Text)
		}
	case ast.ApplyFn:
		c.opaque = true
		r.makeOpaque(t)
	}
}

func (r *rule) makeOpaque(terms ...ast.BaseTerm) {
	walkTerms(terms, func(term ast.BaseTerm) {
		if c := r.classOf(term); c != nil {
			c.opaque = true
		}
	})
}
