package github

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/rules"
)

// Entry names one part of a policy that changes as a whole, such as a recipe.
// Git and Dolt are compared by entries, so layout and comments make no difference.
type Entry struct {
	// Section is a top-level key, or "rules" for the .mg files. Governance has no Name.
	Section, Name string
	field         int // of rules.Policy
}

const rulesSection = "rules"

func (e Entry) String() string { return strings.TrimSuffix(e.Section+"."+e.Name, ".") }

func (e Entry) in(p *rules.Policy) reflect.Value {
	section := reflect.ValueOf(p).Elem().Field(e.field)
	if section.Kind() != reflect.Map {
		return section
	}
	return section.MapIndex(reflect.ValueOf(e.Name))
}

// copy makes the entry in one policy what it is in another, where it may be absent.
func (e Entry) copy(to, from *rules.Policy) {
	if section := reflect.ValueOf(to).Elem().Field(e.field); section.Kind() == reflect.Map {
		section.SetMapIndex(reflect.ValueOf(e.Name), e.in(from))
	} else {
		section.Set(e.in(from))
	}
}

func (e Entry) same(a, b *rules.Policy) bool {
	x, y := e.in(a), e.in(b)
	if !x.IsValid() || !y.IsValid() {
		return x.IsValid() == y.IsValid()
	}
	if reflect.DeepEqual(x.Interface(), y.Interface()) {
		return true
	}
	// In JSON an empty list is the same as none.
	xText, xErr := json.Marshal(x.Interface())
	yText, yErr := json.Marshal(y.Interface())
	return xErr == nil && yErr == nil && bytes.Equal(xText, yText)
}

// differing lists the entries in which two policies differ.
func differing(a, b *rules.Policy) (entries []Entry) {
	for field := range reflect.TypeFor[rules.Policy]().Fields() {
		entry := Entry{Section: strings.ToLower(field.Name), field: field.Index[0]}
		inA, inB := reflect.ValueOf(a).Elem().Field(entry.field), reflect.ValueOf(b).Elem().Field(entry.field)
		var names []string
		switch {
		case inA.Kind() != reflect.Map:
			names = []string{""}
		case inA.UnsafePointer() != inB.UnsafePointer():
			for _, key := range append(inA.MapKeys(), inB.MapKeys()...) {
				names = append(names, key.String())
			}
			slices.Sort(names)
		}
		for _, entry.Name = range slices.Compact(names) {
			if !entry.same(a, b) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// carry makes, in a copy of onto, the changes that lead from base to head. It
// also returns the changed entries that onto had changed in another way.
func carry(base, head, onto *rules.Policy) (result *rules.Policy, conflicts []Entry) {
	result = onto.Clone()
	for _, entry := range differing(base, head) {
		if !entry.same(base, onto) && !entry.same(head, onto) {
			conflicts = append(conflicts, entry)
		}
		entry.copy(result, head)
	}
	return result, conflicts
}
