package proofs

import (
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"

	"github.com/scopememory/scopememory/rules"
)

// Whatever was written must stay readable, so text need not be valid UTF-8.
var decoding = must(cbor.DecOptions{
	ExtraReturnErrors: cbor.ExtraDecErrorUnknownField, DupMapKey: cbor.DupMapKeyEnforcedAPF, UTF8: cbor.UTF8DecodeInvalid,
}.DecMode())

// Decode reads a stored record. The record does not refer to body.
func Decode(body []byte) (*Record, error) {
	if record := readDecision(body); record != nil {
		return record, nil
	}
	record := new(Record)
	if err := decoding.Unmarshal(body, record); err != nil {
		return nil, fmt.Errorf("the record is damaged, or from a newer release: %w", err)
	}
	if record.parts() != 1 || record.Kind() == "" || record.Session != nil && len(record.Session.Agents) == 0 {
		return nil, fmt.Errorf("record %d is incomplete, or holds more than one thing", record.Seq)
	}
	return record, nil
}

// reader reads a decision's record as [writer] spells it. At anything else it
// fails, reads zero values from then on, and leaves the record to the library.
type reader struct {
	rest   string // one copy of the body, of which each decoded text is a part
	failed bool
}

// readDecision returns nil if the body is not plainly a decision.
func readDecision(body []byte) *Record {
	r := reader{rest: string(body)}
	var record Record
	left := r.length(cborMap)
	r.need(&left, 1)
	record.Seq = r.head(cborUnsigned, math.MaxUint64)
	r.need(&left, 2)
	record.At = rules.Time(r.head(cborUnsigned, math.MaxInt64))
	r.need(&left, 3)
	record.Writer = uint32(r.head(cborUnsigned, math.MaxUint32))
	r.need(&left, 4)
	if record.Subject = r.text(); r.has(&left, 5) {
		record.Commit = r.text()
	}
	if r.need(&left, 7); r.failed {
		return nil
	}
	both := &struct { // one allocation
		record   Record
		decision Decision
	}{record: record}
	both.record.Decision = &both.decision
	if r.decision(&both.decision); r.failed || left > 0 || r.rest != "" {
		return nil
	}
	return &both.record
}

func (r *reader) require(holds bool) {
	if !holds {
		r.rest, r.failed = "", true
	}
}

func (r *reader) take(n int) (taken string) {
	if r.require(n <= len(r.rest)); !r.failed {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}

// head reads the number that starts an item of a kind.
func (r *reader) head(kind byte, most uint64) uint64 {
	if r.require(r.rest != "" && r.rest[0]-kind < cborLong+4); r.failed {
		return 0
	}
	n := uint64(r.rest[0] - kind)
	if r.rest = r.rest[1:]; n >= cborLong {
		digits := r.take(1 << (n - cborLong))
		n = 0
		for i := range len(digits) {
			n = n<<8 | uint64(digits[i])
		}
	}
	if r.require(n <= most); r.failed {
		return 0
	}
	return n
}

// length bounds what a damaged record can make the reader allocate.
func (r *reader) length(kind byte) int {
	return int(r.head(kind, uint64(min(len(r.rest), math.MaxUint16))))
}

func (r *reader) text() string { return r.take(r.length(cborText)) }

func (r *reader) bytes(into []byte) {
	r.require(r.length(cborBytes) == len(into))
	copy(into, r.take(len(into)))
}

// has reads a key if it is the next of those left in a map.
func (r *reader) has(left *int, key byte) bool {
	found := *left > 0 && r.rest != "" && r.rest[0] == key
	if found {
		*left, r.rest = *left-1, r.rest[1:]
	}
	return found
}

func (r *reader) need(left *int, key byte) { r.require(r.has(left, key)) }

func (r *reader) flag(left *int, key byte) bool {
	found := r.has(left, key)
	r.require(!found || r.take(1) == string([]byte{cborTrue}))
	return found
}

func (r *reader) set(left *int, key byte) rules.Set {
	if !r.has(left, key) {
		return nil
	}
	items := make(rules.Set, r.length(cborArray))
	for i := range items {
		items[i] = r.text()
	}
	return items
}

func (r *reader) decision(d *Decision) {
	left := r.length(cborMap)
	r.need(&left, 1)
	d.Session = r.text()
	r.need(&left, 2)
	r.call(&d.Call)
	r.need(&left, 3)
	if r.verdict(&d.Verdict); r.has(&left, 4) {
		d.Request = r.text()
	}
	if r.has(&left, 5) {
		r.bytes(d.Idempotency[:])
	}
	r.require(left == 0)
}

func (r *reader) call(c *rules.Call) {
	left := r.length(cborMap)
	r.need(&left, 1)
	if c.Tool = r.text(); r.has(&left, 2) {
		c.Arguments = make([]rules.Argument, r.length(cborArray))
	}
	for i := range c.Arguments {
		r.argument(&c.Arguments[i])
	}
	r.need(&left, 3)
	if r.bytes(c.Digest[:]); r.has(&left, 4) {
		inner := r.length(cborMap)
		r.need(&inner, 1)
		c.Fault = &rules.Fault{Field: r.text(), Schema: r.flag(&inner, 2)}
		r.require(inner == 0)
	}
	c.Secret, c.ToolChanged, c.Advice = r.flag(&left, 5), r.flag(&left, 6), r.set(&left, 7)
	r.require(left == 0)
}

func (r *reader) argument(a *rules.Argument) {
	r.require(r.length(cborArray) == 2)
	a.Name, a.Values = r.text(), make([]rules.Value, r.length(cborArray))
	for i := range a.Values {
		r.require(r.length(cborArray) == 2)
		a.Values[i] = rules.Value{Kind: rules.ValueKind(r.head(cborUnsigned, math.MaxUint8)), Text: r.text()}
	}
}

func (r *reader) verdict(v *rules.Verdict) {
	left := r.length(cborMap)
	r.need(&left, 1)
	v.Outcome, v.Reasons, v.Resources = rules.Outcome(r.text()), r.set(&left, 2), r.set(&left, 3)
	r.need(&left, 4)
	r.require(r.length(cborArray) == 4)
	v.Use = rules.Use{
		Grant: r.text(), Step: r.text(),
		Ordinal: int(r.head(cborUnsigned, math.MaxInt32)), Expires: rules.Time(r.head(cborUnsigned, math.MaxInt64)),
	}
	r.need(&left, 5)
	r.bytes(v.Derivation[:])
	r.require(left == 0)
}
