package secrets

import (
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf16"
)

// An escaping is one way to spell bytes as others.
type escaping struct {
	marks string // the bytes that an escape starts with
	// read returns the meaning and length of the escape that text starts with; 0 if it is none.
	read func(text string) (meaning string, length int)
}

var (
	lineBreaks       = escaping{"\r\n", func(string) (string, int) { return "", 1 }}
	percentEscapes   = escaping{"%", func(text string) (string, int) { return readByte(text, len("%")) }}
	backslashEscapes = escaping{`\`, readBackslash}
	htmlEscapes      = escaping{"&", readEntity}
)

// readEntity reads what HTML escapers write, and they do not agree on the spelling.
func readEntity(text string) (string, int) {
	const longest = len("&#x10FFFF;")
	name, _, closed := strings.Cut(text[1:min(len(text), longest)], ";")
	if at := slices.Index([]string{"amp", "lt", "gt", "quot", "apos"}, name); closed && at >= 0 {
		return `&<>"'`[at : at+1], len(name) + len("&;")
	}
	digits, isNumber := strings.CutPrefix(name, "#")
	if !closed || !isNumber {
		return "", 0
	}
	base := 10
	if rest, isHex := strings.CutPrefix(strings.ToLower(digits), "x"); isHex {
		digits, base = rest, 16
	}
	code, err := strconv.ParseUint(digits, base, 21)
	if err != nil {
		return "", 0
	}
	return string(rune(code)), len(name) + len("&;")
}

// readHex reads a number of so many hex digits, after a mark of the given length.
func readHex(text string, mark, digits int) (rune, bool) {
	if len(text) < mark+digits || hexDigits.run(text[mark:mark+digits]) < digits {
		return 0, false
	}
	n, err := strconv.ParseUint(text[mark:mark+digits], 16, 16)
	return rune(n), err == nil
}

var hexDigits = newAlphabet("0123456789abcdefABCDEF")

func readByte(text string, mark int) (string, int) {
	if b, ok := readHex(text, mark, 2); ok {
		return string([]byte{byte(b)}), mark + 2
	}
	return "", 0
}

func readBackslash(text string) (string, int) {
	const letters, meanings = `"'\/bfnrt`, "\"'\\/\b\f\n\r\t"
	if len(text) < 2 {
		return "", 0
	}
	if at := strings.IndexByte(letters, text[1]); at >= 0 {
		return meanings[at : at+1], 2
	}
	if text[1] == 'x' {
		return readByte(text, len(`\x`))
	}
	r, ok := readHex(text, len(`\u`), 4)
	if text[1] != 'u' || !ok {
		return "", 0
	}
	if low, ok := readHex(text[6:], len(`\u`), 4); ok && utf16.IsSurrogate(r) {
		return string(utf16.DecodeRune(r, low)), 12
	}
	return string(r), 6
}

// A view is a text with some escapes undone, which knows where each byte came from.
type view struct {
	text  string
	edits []edit
}

// An edit is one escape: its place in the original, and that of its meaning in the view.
type edit struct{ original, decoded span }

func (e escaping) decode(text string) view {
	var decoded strings.Builder
	var edits []edit
	done := 0
	for at := 0; ; {
		skipped := strings.IndexAny(text[at:], e.marks)
		if skipped < 0 {
			break
		}
		at += skipped
		meaning, length := e.read(text[at:])
		if length == 0 {
			at++
			continue
		}
		if edits == nil {
			decoded.Grow(len(text))
		}
		decoded.WriteString(text[done:at])
		edits = append(edits, edit{span{at, at + length}, span{decoded.Len(), decoded.Len() + len(meaning)}})
		decoded.WriteString(meaning)
		at += length
		done = at
	}
	if edits == nil {
		return view{text: text}
	}
	decoded.WriteString(text[done:])
	return view{decoded.String(), edits}
}

// restore turns spans of the view into spans of the original.
func (v view) restore(spans []span) []span {
	for i, s := range spans {
		spans[i] = span{v.origin(s.start).start, v.origin(s.end - 1).end}
	}
	return spans
}

// origin returns the bytes of the original that gave one byte of the view.
func (v view) origin(at int) span {
	after := sort.Search(len(v.edits), func(i int) bool { return v.edits[i].decoded.start > at })
	if after > 0 {
		last := v.edits[after-1]
		if at < last.decoded.end {
			return last.original
		}
		at += last.original.end - last.decoded.end
	}
	return span{at, at + 1}
}
