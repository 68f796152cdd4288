package mcpwire

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
)

// Headers of Streamable HTTP, in Go's canonical spelling.
const (
	VersionHeader = "Mcp-Protocol-Version"
	SessionHeader = "Mcp-Session-Id"
	MethodHeader  = "Mcp-Method"
	NameHeader    = "Mcp-Name"
	paramHeader   = "Mcp-Param-"
)

// Mirror is an argument that a tool's schema, by `x-mcp-header`, wants repeated in a header.
type Mirror struct {
	Header string
	Path   []string
}

// Mirrors lists a schema's mirrored arguments.
func Mirrors(schema Value) []Mirror { return appendMirrors(nil, schema, nil) }

// maxMirrorDepth keeps the search linear in the size of a schema.
const maxMirrorDepth = 16

func appendMirrors(mirrors []Mirror, schema Value, path []string) []Mirror {
	var node struct {
		Header     string           `json:"x-mcp-header"`
		Properties map[string]Value `json:"properties"`
	}
	if len(path) > maxMirrorDepth || json.Unmarshal(schema, &node) != nil {
		return mirrors
	}
	if node.Header != "" && len(path) > 0 {
		mirrors = append(mirrors, Mirror{paramHeader + node.Header, path})
	}
	for name, property := range node.Properties {
		mirrors = appendMirrors(mirrors, property, append(path[:len(path):len(path)], name))
	}
	return mirrors
}

// argument returns the text of the mirrored argument and its JSON kind, or kind 0 if a header cannot hold it.
func (m *Mirror) argument(value Value) (text string, kind byte) {
	for _, name := range m.Path {
		var object map[string]Value
		if json.Unmarshal(value, &object) != nil {
			return "", 0
		}
		value = object[name]
	}
	switch kind := byte(value.Kind()); kind {
	case '"':
		return Object{{Value: value}}.Text(""), kind
	case '0', 't', 'f':
		return string(value), kind
	}
	return "", 0
}

// SetMirrors repeats the mirrored arguments in a request's header.
func SetMirrors(header http.Header, mirrors []Mirror, arguments Value) {
	for i := range mirrors {
		if text, kind := mirrors[i].argument(arguments); kind != 0 {
			header.Set(mirrors[i].Header, EncodeHeader(text))
		}
	}
}

// CheckMirrors returns an error if a request's header and arguments disagree.
func CheckMirrors(header http.Header, mirrors []Mirror, arguments Value) error {
	for i := range mirrors {
		text, kind := mirrors[i].argument(arguments)
		stated := DecodeHeader(header.Get(mirrors[i].Header))
		if stated != text && (kind != '0' || !sameNumber(stated, text)) {
			return fmt.Errorf("the header %s must repeat the argument %s", mirrors[i].Header, strings.Join(mirrors[i].Path, "."))
		}
	}
	return nil
}

func sameNumber(a, b string) bool {
	if strings.ContainsAny(a+b, "eEpP") { // an exponent could cost any amount of memory
		return false
	}
	x, xSound := new(big.Rat).SetString(a)
	y, ySound := new(big.Rat).SetString(b)
	return xSound && ySound && x.Cmp(y) == 0
}

const encodedPrefix, encodedSuffix = "=?base64?", "?="

// EncodeHeader wraps text in base64 if a header could not carry it as it is.
func EncodeHeader(text string) string {
	if strings.TrimSpace(text) == text && !strings.HasPrefix(text, encodedPrefix) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + encodedSuffix
}

// DecodeHeader undoes [EncodeHeader]. Bad base64 gives "".
func DecodeHeader(value string) string {
	encoded, starts := strings.CutPrefix(value, encodedPrefix)
	encoded, ends := strings.CutSuffix(encoded, encodedSuffix)
	if !starts || !ends {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return ""
	}
	return string(decoded)
}
