package secrets

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON scrubs the names, strings and numbers of a JSON value, and leaves every
// other byte as it is. Strings under the same name are also read as one text,
// which finds a value that is split over the items of a list.
func (s *Scrubber) JSON(raw []byte) []byte { return s.Stream().Result(raw) }

// A Stream scrubs the messages of one call, in order, so that a value cannot get
// through in pieces. It is not safe for concurrent use.
type Stream struct {
	scrubber *Scrubber
	// recent is the end of the progress text so far, as it came.
	recent string
}

// Stream starts on the messages of a call.
func (s *Scrubber) Stream() *Stream { return &Stream{scrubber: s} }

// Progress scrubs the parameters of a notification. What is sent cannot be taken
// back, so text that starts like a value is withheld before the rest has come.
func (st *Stream) Progress(raw []byte) []byte { return st.scrub(raw, true) }

// Result scrubs the result or the error that ends the call.
func (st *Stream) Result(raw []byte) []byte { return st.scrub(raw, false) }

// progressText is the member of a progress notification that holds its text.
const progressText = "message"

// telltaleBytes is how much of a value's start shows that the rest may follow.
const telltaleBytes = 6

// likelyValue takes a value's length of text after its first bytes, whatever that
// text is: what is withheld must not show whether a guess at the rest was right.
func likelyValue(text string, needles []string) (length int) {
	length = wholeValue(text, needles)
	if length > 0 {
		return length
	}
	for _, needle := range needles {
		if strings.HasPrefix(text, needle[:min(len(needle), telltaleBytes)]) {
			length = max(length, min(len(text), len(needle)))
		}
	}
	return length
}

// A piece is a name, string or number of a JSON value.
type piece struct {
	place   span
	under   string // the name of the member that holds it; empty for a name
	text    string
	secrets []span
}

func (st *Stream) scrub(raw []byte, more bool) []byte {
	text := string(raw)
	if len(st.scrubber.needles) == 0 && !strings.Contains(text, `\`) && !Contains(text) {
		return raw
	}
	splitter, _ := splitters.Get().(*splitter)
	defer splitter.release()
	pieces, err := splitter.split(raw, text)
	if err != nil {
		return []byte(st.scrubber.Text(text))
	}
	for i := range pieces {
		for found := range wellKnown(pieces[i].text) {
			pieces[i].secrets = append(pieces[i].secrets, found)
		}
	}
	if len(st.scrubber.needles) > 0 {
		st.findValues(pieces, more)
	}
	return rewrite(raw, pieces)
}

// findValues marks the scrubber's own values in the pieces, reading those under one name as one text.
func (st *Stream) findValues(pieces []piece, more bool) {
	groups := map[string][]*piece{}
	for i := range pieces {
		groups[pieces[i].under] = append(groups[pieces[i].under], &pieces[i])
	}
	recent := st.recent
	for name, group := range groups {
		joined := join(recent, group)
		match := wholeValue
		if more && name == progressText {
			const longestEscape = len(`\u0000`)
			match, st.recent = likelyValue, joined[max(0, len(joined)-longestEscape*st.scrubber.longest):]
		}
		share(merge(st.scrubber.find(joined, match)), len(recent), group)
	}
}

// A splitter cuts JSON into pieces. Every reply passes one, so their buffers are used again.
type splitter struct {
	decoder jsontext.Decoder
	pieces  []piece
}

var splitters = sync.Pool{New: func() any { return new(splitter) }}

// release ends the use of the pieces.
func (s *splitter) release() {
	const mostKept = 1024
	clear(s.pieces)
	if len(s.pieces) <= mostKept {
		splitters.Put(s)
	}
}

// split takes the JSON twice: pieces without escapes are cut from the text.
func (s *splitter) split(raw []byte, text string) ([]piece, error) {
	decoder := &s.decoder
	decoder.Reset(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	s.pieces = s.pieces[:0]
	names := make([]string, 1, 8) // of the member being read, at each depth
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return s.pieces, nil
		} else if err != nil {
			return nil, err
		}
		depth := decoder.StackDepth()
		switch token.Kind() {
		case '{', '[':
			names = append(names[:depth], names[depth-1])
		case '"', '0':
			end := int(decoder.InputOffset())
			written := strings.TrimLeft(text[start:end], " \t\r\n,:")
			p := piece{place: span{end - len(written), end}, under: names[depth], text: strings.Trim(written, `"`)}
			if strings.Contains(written, `\`) || !utf8.ValidString(written) {
				p.text = token.String()
			}
			if parent, tokens := decoder.StackIndex(depth); parent == '{' && tokens%2 == 1 {
				names[depth], p.under = p.text, ""
			}
			s.pieces = append(s.pieces, p)
		}
	}
}

func join(before string, group []*piece) string {
	if before == "" && len(group) == 1 {
		return group[0].text
	}
	var joined strings.Builder
	joined.WriteString(before)
	for _, p := range group {
		joined.WriteString(p.text)
	}
	return joined.String()
}

// share gives each piece its part of the merged spans of a joined text, in which the first starts at start.
func share(spans []span, start int, group []*piece) {
	for _, p := range group {
		end := start + len(p.text)
		for len(spans) > 0 && spans[0].end <= start {
			spans = spans[1:]
		}
		for i := 0; i < len(spans) && spans[i].start < end && start < end; i++ {
			p.secrets = append(p.secrets, span{max(spans[i].start, start) - start, min(spans[i].end, end) - start})
		}
		start = end
	}
}

func rewrite(raw []byte, pieces []piece) []byte {
	var clean []byte
	done := 0
	for _, p := range pieces {
		if len(p.secrets) == 0 {
			continue
		}
		text := blank(p.text, p.secrets)
		if (p.under == "blob" || p.under == "data") && base64Standard.run(p.text) == len(strings.TrimRight(p.text, "=")) {
			text = base64.StdEncoding.EncodeToString([]byte(Placeholder)) // clients refuse binary content that is not base64
		}
		clean, _ = jsontext.AppendQuote(append(clean, raw[done:p.place.start]...), text) // invalid UTF-8 is replaced
		done = p.place.end
	}
	if clean == nil {
		return raw
	}
	return append(clean, raw[done:]...)
}
