package mcpwire

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// FuzzParse holds Parse to encoding/json, which matches keys in any letter case
// and takes the last of a repeated one: what Parse accepts, both read alike.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":18014398509481985}}}`,
		`{"jsonrpc":"2.0","id":"a","result":{},"Result":1}`, `{"jsonrpc":"2.0","method":"a","paramſ":{}}`, `[{}]`, "{\"jsonrpc\":\"2.0\",\n\"error\":[\n]} x",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		message, err := Parse(raw)
		if err != nil {
			return
		}
		for _, text := range [][]byte{raw, message.JSON()} {
			var loose struct {
				Method         any
				Params, Result *stdjson.RawMessage
			}
			if err := stdjson.Unmarshal(text, &loose); err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			same := func(a *stdjson.RawMessage, b Value) bool {
				return a == nil && b == nil || a != nil && bytes.Equal(*a, b)
			}
			if message.Method != "" && loose.Method != message.Method || !same(loose.Params, message.Params) ||
				!same(loose.Result, message.Result) {
				t.Fatalf("%q is read in two ways", text)
			}
		}
		if line := message.Line(); bytes.IndexAny(line, "\r\n") != len(line)-1 {
			t.Fatalf("%q is not one line", line)
		}
	})
}

func TestHeadersCarryAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", " ", encodedPrefix}).
			Draw(t, "start") +
			rapid.String().
				Draw(t, "text") +
			rapid.SampledFrom([]string{"", encodedSuffix}).
				Draw(t, "end")
		arguments := Object{}.With("a", Object{}.With("b", Quote(text)).JSON()).JSON()
		mirrors := Mirrors(Value(`{"properties":{"a":{"properties":{"b":{"x-mcp-header":"B"}}}}}`))
		header := http.Header{}
		SetMirrors(header, mirrors, arguments)
		if sent := header.Get("Mcp-Param-B"); DecodeHeader(sent) != text || strings.ContainsAny(sent, "\r\n\x00") ||
			CheckMirrors(header, mirrors, arguments) != nil {
			t.Fatalf("%q went as %q", text, sent)
		}
		header.Set("Mcp-Param-B", EncodeHeader(text+"x"))
		if CheckMirrors(header, mirrors, arguments) == nil {
			t.Fatal("another value was accepted")
		}
	})
}

func stream(body io.Reader) *http.Response {
	return &http.Response{Header: http.Header{"Content-Type": {"Text/Event-Stream; charset=utf-8"}}, Body: io.NopCloser(body)}
}

func TestEventsAreReadInAnyFraming(t *testing.T) {
	const body = ": comment\r\nid: 7\r\nretry: 5\r\ndata:{\"a\":\r\ndata: 1}\r\n\r\nevent: message\ndata: 2\n\ndata: cut short"
	var got []string
	for event, err := range Events(stream(iotest.OneByteReader(strings.NewReader(body)))) { //nolint:bodyclose // it is in memory
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, event.ID+"|"+string(event.Data))
	}
	if want := []string{"7|{\"a\":\n1}\n", "|2\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEndlessEventIsRefused(t *testing.T) {
	line := "data: " + strings.Repeat("x", 1<<20) + "\n"
	var last error
	for _, last = range Events(stream(strings.NewReader(strings.Repeat(line, 40)))) { //nolint:bodyclose // it is in memory
		continue
	}
	if !errors.Is(last, ErrTooLarge) {
		t.Errorf("got %v", last)
	}
}
