package rules

import (
	"fmt"
	"strings"
)

// The forms other than [EmailForm].
const (
	// PathForm makes a path absolute and clean, and follows its links on a local server.
	PathForm Form = "path"
	// URLForm keeps a URL's scheme, host, port and path.
	URLForm Form = "url"
)

// speller returns the names that one value of an argument holds, or else how to fix the value.
type speller func(value string) (names []string, fix string)

// spellers holds the forms that need only a value's text.
var spellers = map[Form]speller{EmailForm: splitAddresses, URLForm: spellURL}

func (Form) choices() []string { return []string{string(EmailForm), string(PathForm), string(URLForm)} }

// Meaning says what the form does to the names of a kind, as a clause that can follow "in which".
func (f Form) Meaning() string {
	switch f {
	case PathForm:
		return "a path is made absolute and clean, and on a local server its links are followed"
	case URLForm:
		return "a URL is its scheme, host, port and path, without its query"
	default:
		return "each address in a value is a resource, in lower case"
	}
}

// FoldsCase reports whether the kind's names are compared in lower case.
func (k Kind) FoldsCase() bool { return k.IgnoreCase || k.Form == EmailForm }

// respell replaces each string or number among some values with the names that it holds.
func (spell speller) respell(values []Value) (respelt []Value, fix string) {
	for _, value := range values {
		if value.Kind != StringValue && value.Kind != NumberValue {
			respelt = append(respelt, value)
			continue
		}
		names, fix := spell(value.Text)
		if fix != "" {
			return nil, fix
		}
		for _, name := range names {
			respelt = append(respelt, Value{Kind: value.Kind, Text: name})
		}
	}
	return respelt, ""
}

// checkForm refuses an unknown form, and a template that would join a respelt name to other text.
func (v *validator) checkForm(path at, kind Kind) {
	if kind.Form == "" {
		return
	}
	v.checkChoice(path.in("form"), string(kind.Form), kind.Form)
	name := path[1]
	for _, id := range Names(v.Tools) {
		for _, text := range v.Tools[id].Resources {
			if KindOf(text) == name && !kind.Form.Takes(text) {
				v.fail(at{"tools", id, "resources", text}, "the kind %s has a form, so its templates are %s", name,
					kind.Form.templates(name))
			}
		}
	}
}

func (f Form) templates(kind string) string {
	if f == PathForm {
		return fmt.Sprintf(`one whole argument, like "%s:{path}", or a folder and a path in it, like "%[1]s:{repo}/{files}"`, kind)
	}
	return fmt.Sprintf(`one whole argument, like "%s:{to}"`, kind)
}

// Takes reports whether a template may be of a kind that has the form: it is a fixed id or one
// whole argument, or for the path form also a folder and a path that starts there.
func (f Form) Takes(text string) bool {
	template, err := ParseTemplate(text)
	if err != nil || len(template.Slots) == 0 {
		return true
	}
	slots := template.Slots
	if f == PathForm && (slots[0].Mark == LinkedHosts || slots[0].Mark == Statements) {
		return false
	}
	if f == PathForm && len(slots) == 2 && slots[0].Suffix == "/" {
		slots = slots[1:]
	}
	return template.Prefix == template.Kind()+":" && len(slots) == 1 && slots[0].Suffix == ""
}

// checkPattern returns how to fix a pattern's name if no name in the form can match it.
func (f Form) checkPattern(name string) (fix string) {
	switch {
	case f == EmailForm && isHandle(name):
		return "write a user's name without the @"
	case f == PathForm:
		return checkPathPattern(name)
	case f == URLForm:
		return checkURLPattern(name)
	}
	return ""
}

// patterns returns the keys under `resources`, and the resources of every step.
func (p *Policy) patterns() []string {
	patterns := Names(p.Resources)
	for _, recipe := range p.Recipes {
		for _, step := range recipe.Steps {
			patterns = append(patterns, step.Resources...)
		}
	}
	return patterns
}

// Misfit returns a template or a pattern that must be rewritten before a kind can have a form, or "".
func (p *Policy) Misfit(kind string, form Form) string {
	for _, id := range Names(p.Tools) {
		for _, template := range p.Tools[id].Resources {
			if KindOf(template) == kind && !form.Takes(template) {
				return template + " of " + id
			}
		}
	}
	for _, pattern := range NewSet(p.patterns()...) {
		name, isOfKind := strings.CutPrefix(pattern, kind+":")
		if isOfKind && name != "" && form.checkPattern(name) != "" {
			return pattern
		}
	}
	return ""
}
