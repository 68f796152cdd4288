package catalog

import (
	"reflect"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

const oneTool = `[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]`

func TestParseReadsAListHoweverItWasSaved(t *testing.T) {
	want := rules.Tool{Scope: "s:read", Access: rules.Read, Risk: rules.Low, InputSchema: `{"type":"object"}`}
	for _, text := range []string{
		`{"tools":` + oneTool + `,"nextCursor":null}`,
		`{"jsonrpc":"2.0","id":1,"result":{"tools":` + oneTool + `}}`,
		"\ufeff\r\n" + oneTool + "\r\n",
		strings.NewReplacer("inputSchema", "input_schema", "readOnlyHint", "read_only_hint", "name", "Name").Replace(oneTool),
	} {
		page, err := Parse("f", []byte(text))
		if err != nil || len(page.Tools) != 1 || page.NextCursor != "" || !reflect.DeepEqual(entryFor("s", page.Tools[0]), want) {
			t.Errorf("%s: got %+v, %v", text, page, err)
		}
	}
}

func TestParseNamesThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                            "f is empty",
		"event: message\ndata: {}":       "f:1: invalid character 'e'",
		"{\"tools\": [\n{\"name\": 7}]}": `f:2: the value at "/tools/0/name" has the wrong type`,
		`{"mcpServers":{"a":{}}}`:        "tools sync",
		`{"error":{"code":-32601}}`:      "lists no tools",
		`[{"name":"a"},{"name":"a"}]`:    "tool 2 has an empty or repeated name",
		`[{"name":"a","Name":"b"}]`:      `the key "Name" is repeated`,
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
