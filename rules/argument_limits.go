package rules

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// MaxArgumentLimits bounds the arguments that one step limits, and the choices for each.
const MaxArgumentLimits = 200

// ArgumentLimit is what a step or a grant lets one argument be: one of some choices, or a number within bounds.
type ArgumentLimit struct {
	// Argument is a dotted path.
	Argument string
	// Choices that are strings are globs.
	Choices []Value
	// Min and Max are nil where there is no bound.
	Min, Max *big.Rat
}

// ParseArgumentLimits reads the `arguments` of a step, which may be empty. They come in order of name.
func ParseArgumentLimits(text JSON) ([]ArgumentLimit, error) {
	if text == "" {
		return nil, nil
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(text)))
	object, isObject := document.(jsonObject)
	if err != nil || !isObject || len(object) > MaxArgumentLimits {
		return nil, fmt.Errorf("write up to %d `argument: limit` entries, like {force: false}", MaxArgumentLimits)
	}
	limits := make([]ArgumentLimit, 0, len(object))
	for _, name := range Names(object) {
		limit, err := parseArgumentLimit(name, object[name])
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		limits = append(limits, limit)
	}
	return limits, nil
}

func parseArgumentLimit(name string, written any) (ArgumentLimit, error) {
	limit := ArgumentLimit{Argument: name}
	if !argumentPath.MatchString(name) {
		return limit, errors.New("it is not an argument; write name or outer.inner")
	}
	if bounds, isObject := written.(jsonObject); isObject {
		err := limit.setBounds(bounds)
		return limit, err
	}
	choices, isList := written.([]any)
	if !isList {
		choices = []any{written}
	}
	if len(choices) == 0 || len(choices) > MaxArgumentLimits {
		return limit, fmt.Errorf("a list offers 1 to %d choices", MaxArgumentLimits)
	}
	for _, choice := range choices {
		value := scalarValue(choice)
		if err := checkChoice(value); err != nil {
			return limit, err
		}
		limit.Choices = append(limit.Choices, value)
	}
	return limit, nil
}

func checkChoice(choice Value) error {
	switch glob := choice.Text; {
	case choice.Kind == OtherValue:
		return errors.New("a choice is a text, a number, true or false; to have the argument left out, write false")
	case choice.Kind != StringValue:
		return nil
	case len(glob) > MaxPatternBytes || strings.Count(glob, "*")+strings.Count(glob, "{") > maxWildcards || alternatives(glob) > maxAlternatives:
		return fmt.Errorf("a glob has at most %d bytes and %d wildcards; simplify it", MaxPatternBytes, maxWildcards)
	case !doublestar.ValidatePattern(glob):
		return fmt.Errorf(`%q is not a valid glob; close its [ or {, or write \[ and \{ for the characters`, glob)
	}
	return nil
}

func (l *ArgumentLimit) setBounds(bounds jsonObject) error {
	for _, key := range Names(bounds) {
		number := scalarValue(bounds[key]).number()
		switch {
		case number != nil && key == "min":
			l.Min = number
		case number != nil && key == "max":
			l.Max = number
		default:
			return fmt.Errorf("bounds are numbers under min and max; to limit an inner argument, write %s.%s", l.Argument, key)
		}
	}
	if len(bounds) == 0 || l.Min != nil && l.Max != nil && l.Min.Cmp(l.Max) > 0 {
		return errors.New("give a min, a max, or a min that is no more than the max")
	}
	return nil
}

// scalarValue converts decoded JSON. Anything but a string, a number or a boolean is an empty OtherValue.
func scalarValue(node any) Value {
	switch node.(type) {
	case string, stdjson.Number, bool:
		return collect(nil, node, "", false)[0]
	}
	return Value{Kind: OtherValue}
}

// number returns the value exactly, or nil if it is no number.
func (v Value) number() *big.Rat {
	if v.Kind != NumberValue {
		return nil
	}
	exact, _ := new(big.Rat).SetString(v.Text)
	return exact
}

// Admits reports whether one value is within the limit. Types must match.
func (l *ArgumentLimit) Admits(value Value) bool {
	if len(l.Choices) > 0 {
		return slices.ContainsFunc(l.Choices, func(choice Value) bool { return choiceAdmits(choice, value) })
	}
	number := value.number()
	return number != nil && (l.Min == nil || number.Cmp(l.Min) >= 0) && (l.Max == nil || number.Cmp(l.Max) <= 0)
}

func choiceAdmits(choice, value Value) bool {
	switch {
	case choice.Kind != value.Kind:
		return false
	case choice.Kind == NumberValue:
		number := value.number()
		return number != nil && number.Cmp(choice.number()) == 0
	case choice.Kind == StringValue && choice.Text != QuoteGlob(value.Text):
		climbsOut := slices.Contains(strings.Split(value.Text, "/"), "..") // a server might read docs/../keys as keys
		return !climbsOut && doublestar.MatchUnvalidated(choice.Text, value.Text)
	}
	return choice.Kind == StringValue || choice.Text == value.Text
}

var (
	falseValue = Value{Kind: BoolValue, Text: "false"}
	trueValue  = Value{Kind: BoolValue, Text: "true"}
)

// listSuffix marks, among a call's kept arguments, one that was a list. Its items are kept one by one, and [] as none.
const listSuffix = "[]"

// fits reports whether a call's argument is within a limit.
func (t *compiledTool) fits(limit *ArgumentLimit, call *Call) bool {
	if !t.stored.Has(limit.Argument) {
		return false // a grant can outlive the step that had its argument recorded
	}
	values := call.Values(limit.Argument)
	if call.Values(limit.Argument+listSuffix) != nil {
		// Many servers would take [false] and [] for true.
		isText := func(v Value) bool { return v.Kind == StringValue }
		if len(values) == 0 || !all(values, isText) {
			return false
		}
	}
	if len(values) > 0 {
		return all(values, limit.Admits)
	}
	usual, hasDefault := t.defaults[limit.Argument]
	return hasDefault && limit.Admits(usual) || usual != trueValue && limit.Admits(falseValue)
}

func (t *compiledTool) fitsAll(limits []ArgumentLimit, call *Call) bool {
	for i := range limits {
		if !t.fits(&limits[i], call) {
			return false
		}
	}
	return true
}

// FitsArguments reports whether a call is within the `arguments` of a step or a grant. Limits that cannot be read fit nothing.
func (e *Engine) FitsArguments(limits JSON, call *Call) bool {
	if limits == "" {
		return true
	}
	parsed, err := ParseArgumentLimits(limits)
	tool := e.tools[call.Tool]
	return err == nil && tool != nil && tool.fitsAll(parsed, call)
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// endsInList reports whether a dotted path leads to a list, through any lists on the way.
func endsInList(node any, path string) bool {
	switch node := node.(type) {
	case []any:
		return path == "" || slices.ContainsFunc(node, func(item any) bool { return endsInList(item, path) })
	case jsonObject:
		name, rest, _ := strings.Cut(path, ".")
		return path != "" && endsInList(node[name], rest)
	}
	return false
}
