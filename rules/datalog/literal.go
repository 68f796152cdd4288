package datalog

import "codeberg.org/TauCeti/mangle-go/ast"

// Literal is the head or a premise of a rule. A built-in's predicate starts with
// a colon, as ":lt" does. Equality is "=", and != is its negation.
type Literal struct {
	Predicate string
	Negated   bool
	Terms     []Term
}

// Term is a variable, a function of other terms, or else a constant.
type Term struct {
	Variable string
	Function string
	Args     []Term
	Constant Value
}

// IsConstant reports whether the term is neither a variable nor a function.
func (t Term) IsConstant() bool { return t.Variable == "" && t.Function == "" }

func literalsOf(clause ast.Clause) []Literal {
	literals := []Literal{{Predicate: clause.Head.Predicate.Symbol, Terms: termsOf(clause.Head.Args)}}
	for _, premise := range clause.Premises {
		literal := Literal{Predicate: "=", Terms: termsOf(operands(premise))}
		if atom, negated, isAtom := atomOf(premise); isAtom {
			literal.Predicate, literal.Negated = atom.Predicate.Symbol, negated
		} else {
			_, literal.Negated = premise.(ast.Ineq)
		}
		literals = append(literals, literal)
	}
	return literals
}

func termsOf(operands []ast.BaseTerm) []Term {
	terms := make([]Term, len(operands))
	for i, operand := range operands {
		switch t := operand.(type) {
		case ast.Variable:
			terms[i].Variable = t.Symbol
		case ast.ApplyFn:
			terms[i].Function, terms[i].Args = t.Function.Symbol, termsOf(t.Args)
		case ast.Constant:
			terms[i].Constant = valueOf(t)
		}
	}
	return terms
}
