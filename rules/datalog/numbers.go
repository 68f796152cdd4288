package datalog

import (
	"slices"

	"codeberg.org/TauCeti/mangle-go/ast"
	"codeberg.org/TauCeti/mangle-go/symbols"
)

// Mangle's < and > fail on 49.99, and its integer arithmetic wraps around in
// silence. When the numbers call for it, the same rules run on its
// floating-point built-ins instead.

// safeFactor is the largest number of which three can be multiplied without overflow.
const safeFactor = 1 << 20

func (f *Facts) needsFloats() bool {
	if f.program.hasFloats {
		return true
	}
	for i := range f.cells {
		v := &f.cells[i]
		if v.Kind == KindFloat || v.Kind == KindInt && f.program.hasArithmetic && (v.Number > safeFactor || v.Number < -safeFactor) {
			return true
		}
	}
	return false
}

func floatSum(terms ...ast.BaseTerm) ast.BaseTerm {
	return ast.ApplyFn{Function: symbols.FloatPlus, Args: terms}
}

func floatTerm(term ast.BaseTerm) ast.BaseTerm {
	call, ok := term.(ast.ApplyFn)
	if !ok {
		return term
	}
	switch call.Function.Symbol {
	case "fn:plus":
		return floatSum(call.Args...)
	case "fn:mult":
		return ast.ApplyFn{Function: symbols.FloatMult, Args: call.Args}
	case "fn:minus":
		terms := slices.Clone(call.Args)
		for i, t := range terms {
			if i > 0 || len(terms) == 1 {
				terms[i] = ast.ApplyFn{Function: symbols.FloatMult, Args: []ast.BaseTerm{ast.Number(-1), t}}
			}
		}
		return floatSum(terms...)
	}
	return term
}

func floatAtom(atom ast.Atom) ast.Atom {
	if !slices.Contains(comparisons, atom.Predicate.Symbol) {
		return atom
	}
	return ast.NewAtom(":float"+atom.Predicate.Symbol, floatSum(atom.Args[0]), floatSum(atom.Args[1]))
}
