package dolt

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/scopememory/scopememory/proofs"
)

// A torn write and damage both break the chain. What tells them apart is whether a caller was told of
// a record past the break. So the journal keeps marks, each of which says "acknowledged through here":
//
//   - One starts each write, and is as durable as its records. It vouches for the writes before.
//   - One is put in a file of its own after each write. It vouches for that write too, and outlives
//     a journal file that is cut or removed. It is not synced, so after a power cut it may be behind.
//
// A mark is a frame that is in no chain.

// markName is unlike the journal's names, so that a pattern that removes those spares it.
const markName = "acknowledged"

// markTag is no UTF-8, so no text in a record can pass for a mark.
const markTag = "\xff\xfemark\xff\xfe"

const (
	lengthBytes   = 4
	hashBytes     = len(proofs.Hash{})
	markBodyBytes = len(markTag) + 8
)

func appendFrame(frames, body []byte, hash proofs.Hash) []byte {
	frames = binary.BigEndian.AppendUint32(frames, uint32(len(body)))
	return append(append(frames, body...), hash[:]...)
}

// cutFrame reports false if the content does not start with a whole frame.
func cutFrame(content []byte) (body []byte, hash proofs.Hash, rest []byte, whole bool) {
	if len(content) < lengthBytes {
		return nil, hash, nil, false
	}
	size, rest := int(binary.BigEndian.Uint32(content)), content[lengthBytes:]
	if size > len(rest)-hashBytes {
		return nil, hash, nil, false
	}
	return rest[:size], proofs.Hash(rest[size:]), rest[size+hashBytes:], true
}

func appendMark(frames []byte, acknowledged uint64) []byte {
	var buffer [markBodyBytes]byte
	body := binary.BigEndian.AppendUint64(append(buffer[:0], markTag...), acknowledged)
	return appendFrame(frames, body, sha256.Sum256(body))
}

// highestMark finds marks by their tag, since damage may have hidden where frames start.
func highestMark(content []byte) (acknowledged uint64, found bool) {
	for {
		at := bytes.Index(content, []byte(markTag))
		if at < 0 || len(content)-at < markBodyBytes+hashBytes {
			return acknowledged, found
		}
		body := content[at : at+markBodyBytes]
		if sha256.Sum256(body) == proofs.Hash(content[at+markBodyBytes:]) {
			acknowledged, found = max(acknowledged, binary.BigEndian.Uint64(body[len(markTag):])), true
		}
		content = content[at+1:]
	}
}

// highestRecord returns the last place of anything that reads as a whole record, wherever in the content it is.
// In a journal without marks, only that shows that writing went on past a break.
func highestRecord(content []byte) (seq uint64) {
	for at := range content {
		body, _, _, whole := cutFrame(content[at:])
		if !whole {
			continue
		}
		if _, _, err := proofs.Peek(body); err != nil {
			continue
		}
		if record, err := proofs.Decode(body); err == nil {
			seq = max(seq, record.Seq)
		}
	}
	return seq
}

// JournalDamage is the error of a journal that lacks records of which callers were told.
type JournalDamage struct {
	// KeptThrough is the last record that is intact, with all before it.
	KeptThrough uint64 `json:"kept_through"`
	// LostThrough is the last record that is known to be lost. It is zero if none is known.
	LostThrough uint64 `json:"lost_through,omitzero"`
}

func (d *JournalDamage) Error() string {
	return fmt.Sprintf("the ledger's journal is damaged after record %d, so a use or a revocation may be lost; "+
		"run `smctl salvage`, which keeps what is intact, ends every session and revokes every API key", d.KeptThrough)
}

// damageAfter returns nil if nothing past the last recovered record can have been acknowledged.
func (l *leftOver) damageAfter(last uint64) *JournalDamage {
	acknowledged, isMarkWhole := highestMark(l.mark)
	for _, content := range l.contents {
		seq, _ := highestMark(content)
		acknowledged = max(acknowledged, seq)
	}
	for i := 0; !l.hasMark && i < len(l.contents); i++ {
		if seq := highestRecord(l.contents[i]); seq > last+1 { // the one right after the break may be torn
			acknowledged = max(acknowledged, seq)
		}
	}
	switch {
	case acknowledged > last:
		return &JournalDamage{KeptThrough: last, LostThrough: acknowledged}
	case l.hasMark && !isMarkWhole:
		return &JournalDamage{KeptThrough: last}
	}
	return nil
}
