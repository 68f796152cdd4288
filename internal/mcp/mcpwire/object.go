// Package mcpwire reads and writes MCP's JSON-RPC messages without decoding
// what they carry. Arguments, results and schemas stay the bytes that they came
// as, so no number is rounded and no field is lost. The parts that steer a
// message are read strictly, so that no two programs can read them differently.
package mcpwire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// maxMembers bounds the keys of a protocol object. Arguments and results may hold any number inside.
const maxMembers = 256

// Value is undecoded JSON. Nil means absent.
type Value = jsontext.Value

// Member is one key of an Object.
type Member struct {
	Name  string
	Value Value
}

// Object is a JSON object whose values are not decoded.
type Object []Member

// ErrNotObject is returned for JSON of another type.
var ErrNotObject = errors.New("it is not a JSON object")

// parser is kept from one object to the next, since a call has half a dozen.
type parser struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// ParseObject splits an object into members that share its bytes. It refuses
// keys that repeat in any letter case, and the known keys in another case. The
// values are checked for syntax only. An absent value is an empty object.
func ParseObject(raw []byte, known ...string) (Object, error) {
	if raw == nil {
		return nil, nil
	}
	p, _ := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.input = *bytes.NewBuffer(raw)
	decoder := &p.decoder
	decoder.Reset(&p.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if first, err := decoder.ReadToken(); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	} else if first.Kind() != '{' {
		return nil, ErrNotObject
	}
	object := make(Object, 0, 4)
	for decoder.PeekKind() != '}' {
		key, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := key.String()
		if err := object.admits(name, known); err != nil {
			return nil, err
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		object = append(object, Member{name, raw[end-len(value) : end : end]})
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	if len(bytes.Trim(raw[decoder.InputOffset():], " \t\r\n")) > 0 {
		return nil, errors.New("text follows the object")
	}
	return object, nil
}

// KeyError reports a key that two programs might read differently.
type KeyError string

func (e KeyError) Error() string { return string(e) }

func (o Object) admits(name string, known []string) error {
	if len(o) == maxMembers {
		return KeyError(fmt.Sprintf("it has more than %d keys", maxMembers))
	}
	for i := range o {
		if strings.EqualFold(o[i].Name, name) {
			return KeyError(fmt.Sprintf("the key %.60q is repeated; give it once", o[i].Name))
		}
	}
	for _, meant := range known {
		if meant != name && strings.EqualFold(meant, name) {
			return KeyError(fmt.Sprintf("spell the key %q as %q", name, meant))
		}
	}
	return nil
}

// Get returns the value of a key, or nil if it is absent or null.
func (o Object) Get(name string) Value {
	for i := range o {
		if o[i].Name == name && o[i].Value.Kind() != 'n' {
			return o[i].Value
		}
	}
	return nil
}

// Text returns the value of a key if it is a string, or else "".
func (o Object) Text(name string) string {
	var room [128]byte
	text, err := jsontext.AppendUnquote(room[:0], o.Get(name))
	if err != nil {
		return ""
	}
	return string(text)
}

// Object returns the value of a key if it is a sound object, or else nil.
func (o Object) Object(name string) Object {
	inner, _ := ParseObject(o.Get(name))
	return inner
}

// With sets a key in place, or adds it at the end. A nil value leaves the object as it is.
func (o Object) With(name string, value Value) Object {
	if value == nil {
		return o
	}
	if i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name }); i >= 0 {
		o[i].Value = value
		return o
	}
	return append(o, Member{name, value})
}

// Without removes a key in place.
func (o Object) Without(name string) Object {
	return slices.DeleteFunc(o, func(m Member) bool { return m.Name == name })
}

// JSON writes the object, with each value as it came.
func (o Object) JSON() Value {
	size := 2
	for i := range o {
		size += len(o[i].Name) + len(o[i].Value) + 4
	}
	out := append(make([]byte, 0, size), '{')
	for i := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, o[i].Name)
		out = append(append(out, ':'), o[i].Value...)
	}
	return append(out, '}')
}

// Quote returns a string as JSON. Invalid UTF-8 becomes U+FFFD.
func Quote(text string) Value {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text)
	return quoted
}
