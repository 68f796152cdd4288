package datalog

import (
	"math"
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

// String returns the value in Mangle's syntax.
func (v Value) String() string { return v.constant().String() }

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
