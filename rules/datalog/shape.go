package datalog

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
)

// maxCacheBytes bounds the shapes that one program remembers.
const maxCacheBytes = 32 << 20

var searches = map[string]func(text, pattern string) bool{
	":string:starts_with": strings.HasPrefix,
	":string:ends_with":   strings.HasSuffix,
	":string:contains":    strings.Contains,
}

// Tags of the parts of a shape.
const (
	tagWhole byte = iota
	tagConstant
	tagRepeat
	tagFresh // plus the value's Kind
)

// shape encodes all that the program can observe about the facts. The result
// is valid until the next use of f.
func (f *Facts) shape() []byte {
	p := f.program
	for len(f.seen) < p.classCount {
		f.seen = append(f.seen, nil)
	}
	for i := range p.classCount {
		f.seen[i] = f.seen[i][:0]
	}
	key := append(f.key[:0], byte(f.numbers))
	cell := int32(0)
	for _, pred := range f.predicates {
		key = append(key, byte(pred))
		for _, c := range p.columns[pred] {
			key = f.appendCell(key, c, cell)
			cell++
		}
	}
	f.key = f.appendNegated(key)
	return f.key
}

// appendNegated adds the facts that a negation could ask about. It can only ask
// about values that a rule names, computes, or takes from another fact, so the
// rest, such as a user's teams that have no part in the call, split no shapes.
func (f *Facts) appendNegated(key []byte) []byte {
	cells := f.negated.cells
	for _, pred := range f.negated.predicates {
		columns, start, known := f.program.columns[pred], len(key), true
		key = append(key, byte(pred))
		for i := 0; i < len(columns) && known; i++ {
			if key, known = f.appendRepeat(key, columns[i], &cells[i]); !known && columns[i].mayName(&cells[i]) {
				key, known = columns[i].appendNamed(key, &cells[i])
			}
		}
		if cells = cells[len(columns):]; !known {
			key = key[:start]
		}
	}
	return key
}

func (f *Facts) appendCell(key []byte, c *class, cell int32) []byte {
	value := &f.cells[cell]
	key, known := f.appendRepeat(key, c, value)
	if known {
		return key
	}
	f.seen[c.index] = append(f.seen[c.index], cell)
	if c.mayName(value) {
		if key, known = c.appendNamed(key, value); known {
			return key
		}
	}
	if key = append(key, tagFresh+byte(value.Kind)); len(c.bounds)+len(c.patterns) > 0 {
		key = c.appendTests(key, value)
	}
	return key
}

// appendRepeat encodes a value that an earlier cell of its class held.
func (f *Facts) appendRepeat(key []byte, c *class, value *Value) (_ []byte, found bool) {
	seen := f.seen[c.index]
	for slot := len(seen) - 1; slot >= 0; slot-- { // a repeat is most often of the latest value
		if f.cells[seen[slot]] == *value {
			return binary.AppendUvarint(append(key, tagRepeat), uint64(slot)), true
		}
	}
	return key, false
}

// mayName is false of most values that [class.appendNamed] would not find, and costs next to nothing.
func (c *class) mayName(value *Value) bool { return c.opaque || c.lengths&lengthBit(value.Text) != 0 }

// appendNamed encodes a value that the rules can tell from any other.
func (c *class) appendNamed(key []byte, value *Value) (_ []byte, found bool) {
	if c.opaque {
		key = binary.AppendVarint(append(key, tagWhole, byte(value.Kind)), value.Number)
		return append(binary.AppendUvarint(key, uint64(len(value.Text))), value.Text...), true
	}
	if number, named := slices.BinarySearchFunc(c.constants, *value, compareValues); named {
		return binary.AppendUvarint(append(key, tagConstant), uint64(number)), true
	}
	return key, false
}

// appendTests encodes all that the rules can learn about any other value.
func (c *class) appendTests(key []byte, value *Value) []byte {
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

// shapeCache maps shapes to answers. It starts over when full: the shapes in
// real use are few and cheap to learn again.
type shapeCache struct {
	mu      sync.RWMutex
	answers map[string]*Answer
	bytes   int
}

func (c *shapeCache) get(shape []byte) *Answer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.answers[string(shape)]
}

func (c *shapeCache) put(shape []byte, answer *Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size := len(shape) + answer.size
	if c.answers == nil || c.bytes+size > maxCacheBytes {
		c.answers, c.bytes = map[string]*Answer{}, 0
	}
	c.answers[string(shape)] = answer
	c.bytes += size
}
