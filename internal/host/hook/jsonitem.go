package hook

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A jsonItem is a member of an object, or an element of a list, by its offsets in a JSON text.
type jsonItem struct {
	key                    string
	start, valueStart, end int
	previous, next         *jsonItem
}

// children returns the items of an object or a list. Any other value, or broken JSON, has none.
func (item *jsonItem) children(text []byte) (items []*jsonItem) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text[item.valueStart:item.end]))
	offset := func() int { return item.valueStart + int(decoder.InputOffset()) }
	opening, err := decoder.ReadToken()
	isObject := opening.Kind() == '{'
	if err != nil || !isObject && opening.Kind() != '[' {
		return nil
	}
	var previous *jsonItem
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		child := &jsonItem{previous: previous}
		child.start = len(text) - len(bytes.TrimLeft(text[offset():], ", \t\r\n"))
		if isObject {
			key, err := decoder.ReadToken()
			if err != nil {
				return nil
			}
			child.key = key.String()
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil
		}
		child.valueStart, child.end = offset()-len(value), offset()
		if previous != nil {
			previous.next = child
		}
		items, previous = append(items, child), child
	}
	return items
}

func (item *jsonItem) isAlone() bool { return item.previous == nil && item.next == nil }

// cutFrom returns the text without the item, and without the comma and the space that came with it.
func (item *jsonItem) cutFrom(text []byte) []byte {
	switch {
	case item.previous != nil:
		return slices.Concat(text[:item.previous.end], text[item.end:])
	case item.next != nil:
		return slices.Concat(text[:item.start], text[item.next.start:])
	}
	const space = " \t\r\n"
	return slices.Concat(bytes.TrimRight(text[:item.start], space), bytes.TrimLeft(text[item.end:], space))
}
