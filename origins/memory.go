// Package origins says where the targets of a call came from: the goal, a field of a record that
// a tool returned, free text, or nowhere known. It keeps only keyed digests, and uses no disk or clock.
package origins

import "hash/maphash"

// The most digests that one session tree keeps. When words or fields reach their limit they are forgotten, and start again.
const (
	MaxWords   = 96 << 10
	MaxFields  = 48 << 10
	MaxWritten = 96 << 10
)

// Memory is what one session tree has read and written. It is not safe for concurrent use: see [Trees].
type Memory struct {
	seed maphash.Seed
	key  wordKey
	// words are those of every result, fields are whole values of records, and written are the words of the agent's writes.
	words, fields, written digestSet
	// lostWrites is set once written is incomplete. A field could then be the agent's own words, so no more are taken.
	lostWrites bool
	goal       *goal // nil until a call is traced
}

// NewMemory returns an empty memory with a key of its own.
func NewMemory() *Memory {
	seed := maphash.MakeSeed()
	return &Memory{seed: seed, key: wordKey(maphash.String(seed, "words") | 1)}
}

// Size returns the bytes that the memory takes.
func (m *Memory) Size() int {
	return m.words.size() + m.fields.size() + m.written.size() + m.goal.size()
}

// Forget drops every digest.
func (m *Memory) Forget() {
	m.lostWrites = m.lostWrites || m.written.count > 0
	m.words, m.fields, m.written, m.goal = digestSet{}, digestSet{}, digestSet{}, nil
}

// Wrote notes the arguments of a write. Nothing in them can become a field by being read back.
func (m *Memory) Wrote(arguments *Arguments) {
	m.lostWrites = m.lostWrites || !m.addArguments(&m.written, arguments)
	if m.lostWrites {
		m.written = digestSet{}
	}
}

// addArguments adds the words of some arguments to a set, and reports whether all fitted.
func (m *Memory) addArguments(set *digestSet, arguments *Arguments) bool {
	for digest := range m.key.words(arguments.spellings) {
		if set.count == MaxWritten {
			return false
		}
		set.add(digest)
	}
	return true
}

// ReadText notes free text.
func (m *Memory) ReadText(text []byte) {
	for digest := range m.key.words(text) {
		if m.words.count == MaxWords {
			m.words.clear()
		}
		m.words.add(digest)
	}
}

// holdsWords reports whether a name has words, and a set holds them all.
func (m *Memory) holdsWords(set *digestSet, name []byte) (held bool) {
	if set.count == 0 {
		return false
	}
	for digest := range m.key.words(name) {
		if !set.has(digest) {
			return false
		}
		held = true
	}
	return held
}

func (m *Memory) fieldDigest(class fieldClass, name []byte) uint64 {
	return maphash.Bytes(m.seed, name) + uint64(class)
}

func (m *Memory) addField(class fieldClass, name []byte) {
	if m.fields.count == MaxFields {
		m.fields.clear()
	}
	m.fields.add(m.fieldDigest(class, name))
}

func (m *Memory) hasField(class fieldClass, name string) bool {
	return m.fields.has(m.fieldDigest(class, []byte(name)))
}
