// Package sample makes up arguments for a tool, and compares input schemas.
// Its arguments are only guesses: whoever uses them decides the call for real.
package sample

import (
	"bytes"
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// schema is a JSON Schema object, by keyword. The schemas true and false are nil.
type schema map[string]jsontext.Value

// decode returns a JSON value as a T, or the zero T if it is something else.
func decode[T any](raw jsontext.Value) (value T) {
	if len(raw) > 0 && json.Unmarshal(raw, &value) != nil {
		return *new(T)
	}
	return value
}

func (s schema) properties() schema { return decode[schema](s["properties"]) }

// list returns the items of a keyword, or its one value.
func (s schema) list(keyword string) []jsontext.Value {
	if raw := s[keyword]; len(raw) > 0 && raw.Kind() != '[' {
		return []jsontext.Value{raw}
	}
	return decode[[]jsontext.Value](s[keyword])
}

func (s schema) allows(kind string) bool { return has(s.list("type"), quote(kind)) }

func has(values []jsontext.Value, value jsontext.Value) bool {
	return slices.ContainsFunc(values, func(other jsontext.Value) bool { return bytes.Equal(value, other) })
}

func subset(values, others []jsontext.Value) bool {
	return !slices.ContainsFunc(values, func(value jsontext.Value) bool { return !has(others, value) })
}

// Lists reports whether a schema has a property at a dotted path.
func Lists(text rules.JSON, path string) bool {
	raw := jsontext.Value(text)
	for name := range strings.SplitSeq(path, ".") {
		raw = decode[schema](raw).properties()[name]
	}
	return raw != nil
}

// Narrows reports whether it can show that a schema accepts nothing that an earlier one refused.
func Narrows(was, is rules.JSON) bool {
	contains := func(keywords ...string) bool {
		return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.Contains(string(was+is), keyword) })
	}
	// These let one part of a schema turn another part's strictness around.
	if contains(`"unevaluated`) || contains(`Ref"`, `"$ref"`) && contains(`"not"`, `"oneOf"`, `"if"`, `"maxContains"`) {
		return was == ""
	}
	return narrows(jsontext.Value(was), jsontext.Value(is))
}

var (
	annotations = rules.Set{"title", "description", "default", "examples", "deprecated", "$comment", "readOnly", "writeOnly"}
	// These change what the keywords beside them mean.
	modifiers = rules.Set{"$schema", "$ref", "$id", "patternProperties", "prefixItems", "minContains"}
)

func narrows(wasText, isText jsontext.Value) bool {
	if bytes.Equal(wasText, isText) || len(wasText) == 0 || string(wasText) == "true" || string(isText) == "false" {
		return true
	}
	was, is := decode[schema](wasText), decode[schema](isText)
	if was == nil || slices.ContainsFunc(modifiers, func(keyword string) bool { return !bytes.Equal(was[keyword], is[keyword]) }) {
		return false
	}
	for keyword := range was {
		if !annotations.Has(keyword) && keyword != "properties" && !keywordNarrows(keyword, was, is) {
			return false
		}
	}
	return propertiesNarrow(was, is)
}

func keywordNarrows(keyword string, was, is schema) bool {
	switch keyword {
	case "required":
		return subset(was.list(keyword), is.list(keyword))
	case "type", "enum":
		return is[keyword] != nil && subset(is.list(keyword), was.list(keyword))
	case "items", "additionalProperties":
		return narrows(was[keyword], is[keyword])
	case "minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties":
		return atMost(was[keyword], is[keyword])
	case "maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties":
		return atMost(is[keyword], was[keyword])
	}
	return bytes.Equal(was[keyword], is[keyword])
}

func propertiesNarrow(was, is schema) bool {
	earlier, later := was.properties(), is.properties()
	for name, property := range later {
		before, listed := earlier[name]
		if !listed {
			before = was["additionalProperties"]
		}
		if !narrows(before, property) {
			return false
		}
	}
	closed := string(is["additionalProperties"]) == "false" && is["patternProperties"] == nil
	return closed || !slices.ContainsFunc(rules.Names(earlier), func(name string) bool { return later[name] == nil })
}

func number(raw jsontext.Value) (*big.Rat, bool) {
	if raw.Kind() != '0' {
		return nil, false
	}
	return new(big.Rat).SetString(string(raw))
}

func atMost(a, b jsontext.Value) bool {
	x, isNumber := number(a)
	y, alsoNumber := number(b)
	return bytes.Equal(a, b) || isNumber && alsoNumber && x.Cmp(y) <= 0
}
