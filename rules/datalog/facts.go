// Package datalog runs Mangle programs on small sets of facts, and remembers
// the answer for each shape that those facts take.
//
// A program cannot tell apart values that it neither names nor passes to a
// built-in. Two sets of facts that differ only by a renaming of such values
// have the same derivation up to that renaming, so Mangle evaluates one of them
// and the other reuses its answer. Start at [Compile] and [Program.Solve].
package datalog

import (
	"math"
	"slices"
	"strconv"

	"codeberg.org/TauCeti/mangle-go/ast"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of value that a fact may hold.
const (
	KindString Kind = iota
	KindInt
	KindFloat
	KindName
)

// Value is one argument of a fact. Values are comparable with ==.
type Value struct {
	Text   string // strings and names
	Number int64  // integers, or the bits of a float
	Kind   Kind
}

// String returns a string value.
func String(s string) Value { return Value{Text: s} }

// Int returns an integer value.
func Int(n int64) Value { return Value{Kind: KindInt, Number: n} }

// Float returns a fractional value, or an integer if f is a whole number.
func Float(f float64) Value {
	if f == math.Trunc(f) && math.Abs(f) <= maxExact {
		return Int(int64(f))
	}
	return Value{Kind: KindFloat, Number: int64(math.Float64bits(f))}
}

// Bool returns the name /true or /false.
func Bool(b bool) Value {
	if b {
		return Value{Kind: KindName, Text: "/true"}
	}
	return Value{Kind: KindName, Text: "/false"}
}

// Plain returns the value without quotes.
func (v Value) Plain() string {
	switch v.Kind {
	case KindInt:
		return strconv.FormatInt(v.Number, 10)
	case KindFloat:
		return strconv.FormatFloat(v.float(), 'g', -1, 64)
	default:
		return v.Text
	}
}

func (v Value) numeric() bool { return v.Kind == KindInt || v.Kind == KindFloat }

func (v Value) float() float64 {
	if v.Kind == KindInt {
		return float64(v.Number)
	}
	return math.Float64frombits(uint64(v.Number))
}

func (v Value) constant() ast.Constant {
	switch v.Kind {
	case KindInt:
		return ast.Number(v.Number)
	case KindFloat:
		return ast.Float64(v.float())
	case KindName:
		if v.Text == "/true" {
			return ast.TrueConstant
		}
		return ast.FalseConstant
	default:
		return ast.String(v.Text)
	}
}

func valueOf(c ast.Constant) Value {
	switch c.Type {
	case ast.StringType:
		return String(c.Symbol)
	case ast.NumberType:
		return Int(c.NumValue)
	case ast.Float64Type:
		return Float(math.Float64frombits(uint64(c.NumValue)))
	case ast.NameType:
		return Value{Kind: KindName, Text: c.Symbol}
	default:
		return String(c.String())
	}
}

// Predicate is a position in the Schema's list of inputs.
type Predicate uint8

// Facts is the input of one evaluation. It can be reused after Reset.
type Facts struct {
	program *Program
	// The facts that can give a variable its value. An [Answer] refers to their cells.
	factList
	// The facts of predicates that rules only ever negate.
	negated factList
	numbers numbers

	key  []byte    // scratch for the shape
	seen [][]int32 // scratch: per class, the first cell that held each value
}

type factList struct {
	predicates []Predicate
	cells      []Value // the arguments of all facts, in order
}

// Reset empties f and prepares it for the program.
func (f *Facts) Reset(p *Program) {
	f.program, f.numbers = p, p.numbersFor(Value{})
	f.predicates, f.cells = f.predicates[:0], f.cells[:0]
	f.negated.predicates, f.negated.cells = f.negated.predicates[:0], f.negated.cells[:0]
}

// start begins a fact, and returns the list that takes its arguments. Facts
// that no rule reads are dropped, so they split no shapes.
func (f *Facts) start(pred Predicate) *factList {
	list := &f.factList
	if !f.program.binds[pred] {
		if list = &f.negated; f.program.columns[pred] == nil {
			return nil
		}
	}
	list.predicates = append(list.predicates, pred)
	return list
}

// Add states a fact.
func (f *Facts) Add(pred Predicate, args ...Value) {
	if list := f.start(pred); list != nil {
		for _, arg := range args {
			list.cells, f.numbers = append(list.cells, arg), max(f.numbers, f.program.numbersFor(arg))
		}
	}
}

// AddText states a fact whose arguments are all strings.
func (f *Facts) AddText(pred Predicate, args ...string) {
	if list := f.start(pred); list != nil {
		for _, arg := range args {
			list.cells = append(list.cells, Value{Text: arg})
		}
	}
}

// Strings returns the facts in Mangle's syntax.
func (f *Facts) Strings() []string {
	atoms := f.atoms()
	lines := make([]string, len(atoms))
	for i, atom := range atoms {
		lines[i] = atom.String()
	}
	return lines
}

func (f *Facts) atoms() []ast.Atom {
	predicates, cells := slices.Concat(f.predicates, f.negated.predicates), slices.Concat(f.cells, f.negated.cells)
	atoms := make([]ast.Atom, len(predicates))
	for i, pred := range predicates {
		input := f.program.schema.Inputs[pred]
		args := make([]ast.BaseTerm, len(input.Columns))
		for j := range args {
			args[j] = cells[j].constant()
		}
		cells = cells[len(args):]
		atoms[i] = ast.NewAtom(input.Name, args...)
	}
	return atoms
}

// String returns the value in Mangle's syntax.
func (v Value) String() string { return v.constant().String() }
