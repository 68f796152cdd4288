package origins

import (
	"iter"
	"math/bits"
)

// digestSet is a hash table of digests. Unlike a map it has a known size, and it does not hash its keys again.
type digestSet struct {
	slots []uint64 // a power of two of them; 0 is empty
	count int
}

const firstSlots = 64

func (s *digestSet) size() int { return 8 * len(s.slots) }

func (s *digestSet) clear() {
	clear(s.slots)
	s.count = 0
}

// slotOf returns the slot that holds a digest, or the empty one where it belongs.
func (s *digestSet) slotOf(digest uint64) *uint64 {
	mask := uint64(len(s.slots) - 1)
	for i := digest & mask; ; i = (i + 1) & mask {
		if slot := &s.slots[i]; *slot == digest || *slot == 0 {
			return slot
		}
	}
}

func (s *digestSet) has(digest uint64) bool { return s.count > 0 && *s.slotOf(digest) != 0 }

func (s *digestSet) add(digest uint64) {
	if 4*s.count >= 3*len(s.slots) {
		s.grow()
	}
	if slot := s.slotOf(digest); *slot != digest {
		*slot = digest
		s.count++
	}
}

func (s *digestSet) grow() {
	old := s.slots
	s.slots = make([]uint64, max(firstSlots, 2*len(old)))
	for _, digest := range old {
		if digest != 0 {
			*s.slotOf(digest) = digest
		}
	}
}

// wordKey keys the digests of words. They are made while the text is cut, so that it is read once. Two words
// with one digest can only turn unseen into text, or hide a field. Fields have a stronger digest.
type wordKey uint64

// What a byte is to a word. Any other value in byteClasses is a letter or a digit, in lower case.
const (
	separator = 0
	joiner    = 1 // it belongs to a word only between letters, as in ann.lee@example.com
	maybeMark = 2 // it starts the UTF-8 of curly quotes, dashes and odd spaces
)

var byteClasses = func() (classes [256]byte) {
	for b := range classes {
		switch {
		case b == 0xe2:
			classes[b] = maybeMark
		case b >= 'a' && b <= 'z', b >= '0' && b <= '9', b >= 0x80:
			classes[b] = byte(b)
		case b >= 'A' && b <= 'Z':
			classes[b] = byte(b) + 'a' - 'A'
		case b == '.', b == '_', b == '-', b == '+', b == '@':
			classes[b] = joiner
		}
	}
	return classes
}()

// words yields a digest of each word of a text. The case of ASCII letters does not count.
func (k wordKey) words(text []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := 0; i < len(text); {
			if class := byteClasses[text[i]]; class <= maybeMark {
				i += 1 + int(class&maybeMark) // such a mark has three bytes
				continue
			}
			running, atLastLetter := uint64(k), uint64(0)
			for ; i < len(text); i++ {
				class := byteClasses[text[i]]
				if class > maybeMark {
					running = (bits.RotateLeft64(running, 7) ^ uint64(class)) * uint64(k)
					atLastLetter = running
					continue
				}
				if class != joiner {
					break
				}
				running = (bits.RotateLeft64(running, 7) ^ uint64(text[i])) * uint64(k)
			}
			high, low := bits.Mul64(atLastLetter, 0x9e3779b97f4a7c15)
			if !yield(high ^ low) {
				return
			}
		}
	}
}
