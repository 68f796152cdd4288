package datalog

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

var searches = map[string]func(text, pattern string) bool{
	":string:starts_with": strings.HasPrefix,
	":string:ends_with":   strings.HasSuffix,
	":string:contains":    strings.Contains,
}

// A shape holds, for each fact, its predicate and then one part for each argument.
// A part is a number with one of these tags in its low bits.
const (
	tagWhole    = iota // the value's Kind; all of the value follows
	tagConstant        // its place among the constants of its class
	tagRepeat          // the cell that holds it
	tagFresh           // its Kind; the results of its class's tests follow
	tagBits     = 2
)

func appendPart(key []byte, tag, number int) []byte {
	return binary.AppendUvarint(key, uint64(number<<tagBits|tag))
}

// shape encodes all that the program can observe about the facts. The result
// is valid until the next use of f.
func (f *Facts) shape() []byte {
	key := append(f.appendNegated(f.key), byte(f.numbers))
	f.key = key[:len(f.key)] // keeps the room
	return key
}

// appendNegated adds the facts that a negation could ask about. It can only ask
// about values that a rule names, computes, or takes from another fact, so the
// rest, such as a user's teams that have no part in the call, split no shapes.
func (f *Facts) appendNegated(key []byte) []byte {
	args := f.negatedArgs
	for _, pred := range f.negated {
		columns, start := f.program.inputs[pred].columns, len(key)
		key = append(key, byte(pred))
		for i, c := range columns {
			if at := f.find(c, args[i]); at != noCell {
				key = appendPart(key, tagRepeat, int(at))
			} else if longer := c.appendNamed(key, args[i]); longer != nil {
				key = longer
			} else {
				key = key[:start]
				break
			}
		}
		args = args[len(columns):]
	}
	return key
}

// appendFirst encodes a value that no earlier fact held in its class.
func (c *class) appendFirst(key []byte, value Value) []byte {
	if c.opaque || c.lengths&lengthBit(value.Text) != 0 {
		if longer := c.appendNamed(key, value); longer != nil {
			return longer
		}
	}
	key = appendPart(key, tagFresh, int(value.Kind))
	if len(c.bounds)+len(c.patterns) > 0 {
		key = c.appendTests(key, value)
	}
	return key
}

// appendNamed encodes a value that the rules can tell from any other. For the rest it returns nil.
func (c *class) appendNamed(key []byte, value Value) []byte {
	if c.opaque {
		key = binary.AppendVarint(appendPart(key, tagWhole, int(value.Kind)), value.Number)
		return append(binary.AppendUvarint(key, uint64(len(value.Text))), value.Text...)
	}
	if number := c.constant(value); number >= 0 {
		return appendPart(key, tagConstant, number)
	}
	return nil
}

// constant returns the place of a value among those that rules name, or -1.
func (c *class) constant(value Value) int {
	const few = 8
	if len(c.constants) <= few {
		return slices.Index(c.constants, value)
	}
	if number, named := slices.BinarySearchFunc(c.constants, value, compareValues); named {
		return number
	}
	return -1
}

// appendTests encodes all that the rules can learn about any other value.
func (c *class) appendTests(key []byte, value Value) []byte {
	if value.numeric() {
		for _, bound := range c.bounds {
			order := byte(cmp.Compare(value.float(), bound.float()) + 1)
			if value.Kind == KindInt && bound.Kind == KindInt {
				order |= byte(cmp.Compare(value.Number, bound.Number)+1) << 2
			}
			key = append(key, order)
		}
	}
	for _, p := range c.patterns {
		found := byte(0)
		if searches[p.builtin](value.Text, p.text) {
			found = 1
		}
		key = append(key, found)
	}
	return key
}
