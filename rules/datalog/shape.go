package datalog

import (
	"cmp"
	"encoding/binary"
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
	tagFresh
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
	key := append(f.key[:0], 0)
	cell := int32(0)
	for _, pred := range f.predicates {
		key = append(key, byte(pred))
		for _, c := range p.columns[pred] {
			key = f.appendCell(key, c, cell)
			cell++
		}
	}
	if f.needsFloats() {
		key[0] = 1
	}
	f.key = key
	return key
}

func (f *Facts) appendCell(key []byte, c *class, cell int32) []byte {
	value := &f.cells[cell]
	for slot, earlier := range f.seen[c.index] {
		if f.cells[earlier] == *value {
			return binary.AppendUvarint(append(key, tagRepeat), uint64(slot))
		}
	}
	f.seen[c.index] = append(f.seen[c.index], cell)
	if c.opaque {
		key = binary.AppendVarint(append(key, tagWhole, byte(value.Kind)), value.Number)
		return append(binary.AppendUvarint(key, uint64(len(value.Text))), value.Text...)
	}
	if number := c.constants[*value]; number != 0 {
		return binary.AppendUvarint(append(key, tagConstant), uint64(number))
	}
	key = append(key, tagFresh, byte(value.Kind))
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
