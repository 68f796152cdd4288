package rules

import "slices"

// speller returns the names that one value of an argument holds, or else how to fix the value.
type speller func(value string) (names []string, fix string)

// spellers holds the forms that this release knows.
var spellers = map[Form]speller{EmailForm: splitAddresses}

func (Form) choices() []string { return []string{string(EmailForm)} }

// FoldsCase reports whether the kind's names are compared in lower case.
func (k Kind) FoldsCase() bool { return k.IgnoreCase || k.Form == EmailForm }

// respell replaces each string among some values with the names that it holds.
func (spell speller) respell(values []Value) (respelt []Value, fix string) {
	for _, value := range values {
		if value.Kind != StringValue {
			respelt = append(respelt, value)
			continue
		}
		names, fix := spell(value.Text)
		if fix != "" {
			return nil, fix
		}
		for _, name := range names {
			respelt = append(respelt, Value{Text: name})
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
			if KindOf(text) == name && !TakesForm(text) {
				v.fail(
					at{"tools", id, "resources", text},
					"the kind %s has a form, so its templates are one whole argument, like \"%s:{to}\"",
					name,
					name,
				)
			}
		}
	}
}

// TakesForm reports whether a template may be of a kind that has a form: it is a fixed id, or one whole argument.
func TakesForm(text string) bool {
	template, err := ParseTemplate(text)
	if err != nil || len(template.Slots) == 0 {
		return true
	}
	hasSuffix := slices.ContainsFunc(template.Slots, func(slot Slot) bool { return slot.Suffix != "" })
	return template.Prefix == template.Kind()+":" && !hasSuffix
}
