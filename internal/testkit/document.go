package testkit

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Document is a JSON value to pick parts from.
type Document jsontext.Value

// At returns the part that a dotted path leads to. It is empty if there is none.
func (d Document) At(path string) Document {
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]jsontext.Value
		if json.Unmarshal(d, &object) == nil {
			d = Document(object[step])
			continue
		}
		list := d.Elements()
		i, err := strconv.Atoi(step)
		if err != nil || i >= len(list) {
			return nil
		}
		d = list[i]
	}
	return d
}

// Elements returns those of a list, and none of anything else.
func (d Document) Elements() (list []Document) {
	var values []jsontext.Value
	_ = json.Unmarshal(d, &values)
	for _, value := range values {
		list = append(list, Document(value))
	}
	return list
}

// Get returns a part as text: a string without its quotes, and anything else as compact JSON.
func (d Document) Get(path string) string {
	part := jsontext.Value(bytes.Clone(d.At(path)))
	var text string
	if json.Unmarshal(part, &text) == nil {
		return text
	}
	_ = part.Compact() // a missing part stays empty
	return string(part)
}
