package proofs

import (
	"encoding/binary"
	"errors"
)

// The major types of CBOR that a record's header uses.
const (
	cborUint = 0
	cborText = 3
	cborMap  = 5
)

var errHeader = errors.New("the record is damaged, or from a newer release")

// Peek returns the position and the subject of a stored record without decoding
// the rest. The subject is a part of body.
func Peek(body []byte) (seq uint64, subject []byte, err error) {
	r := cborReader{rest: body}
	r.expect(cborMap)
	for key := uint64(1); key <= 4; key++ {
		r.failed = r.expect(cborUint) != key || r.failed
		switch key {
		case 1:
			seq = r.expect(cborUint)
		case 4:
			subject = r.take(r.expect(cborText))
		default:
			r.head()
		}
	}
	if r.failed {
		return 0, nil, errHeader
	}
	return seq, subject, nil
}

// cborReader reads items of definite length. After a failure it returns zeros.
type cborReader struct {
	rest   []byte
	failed bool
}

// head reads an item's major type and its number: a value, a length or a count.
func (r *cborReader) head() (major byte, number uint64) {
	if len(r.rest) == 0 {
		r.failed = true
		return 0, 0
	}
	major, number, r.rest = r.rest[0]>>5, uint64(r.rest[0]&0x1f), r.rest[1:]
	switch {
	case number < 24:
		return major, number
	case number > 27:
		r.failed = true
		return 0, 0
	}
	var wide [8]byte
	digits := r.take(1 << (number - 24))
	copy(wide[8-len(digits):], digits)
	return major, binary.BigEndian.Uint64(wide[:])
}

func (r *cborReader) expect(major byte) uint64 {
	found, number := r.head()
	if found != major || r.failed {
		r.failed = true
		return 0
	}
	return number
}

func (r *cborReader) take(size uint64) (taken []byte) {
	if size > uint64(len(r.rest)) {
		r.failed = true
		return nil
	}
	taken, r.rest = r.rest[:size], r.rest[size:]
	return taken
}
