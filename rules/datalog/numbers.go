package datalog

import (
	"errors"
	"math"
	"slices"

	"codeberg.org/TauCeti/mangle-go/ast"
	"codeberg.org/TauCeti/mangle-go/symbols"
)

// Mangle's < and > fail on 49.99, and its integer arithmetic wraps around in
// silence. Where there are fractions or arithmetic, the same rules run on its
// floating-point built-ins instead. Whole numbers become floats then too, or
// 4.5 + 5.5 would not equal 10.

const (
	// maxExact is the largest of the whole numbers that a float holds without gaps.
	maxExact = 1 << 53
	// maxOperand keeps arithmetic away from infinities, whose difference is neither above nor below any limit.
	maxOperand = 1e30
)

var errTooLarge = errors.New("a number is too large for the rules' arithmetic")

// numbers says how the numbers of some facts are evaluated.
type numbers byte

const (
	asIntegers numbers = iota
	asFloats
	tooLarge
)

// numbersFor returns how a value must be evaluated. Of all the facts' values, the greatest counts.
func (p *Program) numbersFor(v Value) numbers {
	switch {
	case v.Kind == KindFloat && p.hasArithmetic && math.Abs(v.float()) > maxOperand:
		return tooLarge
	case v.Kind == KindFloat || p.hasFloats || p.hasArithmetic:
		return asFloats
	}
	return asIntegers
}

func floatSum(terms ...ast.BaseTerm) ast.BaseTerm {
	return ast.ApplyFn{Function: symbols.FloatPlus, Args: terms}
}

func floatTerm(term ast.BaseTerm) ast.BaseTerm {
	if c, ok := term.(ast.Constant); ok && c.Type == ast.NumberType && -maxExact <= c.NumValue && c.NumValue <= maxExact {
		return ast.Float64(float64(c.NumValue))
	}
	call, ok := term.(ast.ApplyFn)
	if !ok {
		return term
	}
	switch call.Function.Symbol {
	case "fn:plus":
		return floatSum(call.Args...)
	case "fn:mult":
		return floatSum(ast.ApplyFn{Function: symbols.FloatMult, Args: call.Args}) // the sum turns -0 into 0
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
