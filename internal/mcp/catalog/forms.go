package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// forms are those that the drafter gives to the kinds that all servers share.
var forms = map[string]rules.Form{recipientKind: rules.EmailForm, fileKind: rules.PathForm, urlKind: rules.URLForm}

// giveForm gives a kind its form, unless it has one or the policy writes its names in another way.
func (d *drafter) giveForm(name string) {
	kind, form := d.policy.Kinds[name], forms[name]
	if form == "" || kind.Form != "" || slices.ContainsFunc(d.notes, func(note Note) bool { return note.Kind == name }) {
		return
	}
	if misfit := d.misfit(name); misfit != "" {
		text := fmt.Sprintf("its names are still taken as they are spelt; rewrite %s, and set `form: %s`, in which %s",
			misfit, form, form.Meaning())
		d.notes = append(d.notes, Note{Kind: name, Text: text})
		return
	}
	kind.Form = form
	d.policy.Kinds[name] = kind
	text := fmt.Sprintf("it gets `form: %s`, so in every tool that names it %s", form, form.Meaning())
	d.notes = append(d.notes, Note{Kind: name, Text: text})
}

// withoutFolders rewrites "file:{folder}/{path}" as "file:{path}", where the kind cannot have the form that joins them.
func (d *drafter) withoutFolders(templates rules.Set) rules.Set {
	var plain []string
	for _, text := range templates {
		folder, path, isJoined := strings.Cut(text, "}/{")
		if isJoined && rules.KindOf(folder) == fileKind && !d.mayHavePathForm() {
			text = fileKind + ":{" + path
		}
		plain = append(plain, text)
	}
	return rules.NewSet(plain...)
}

func (d *drafter) mayHavePathForm() bool {
	form := d.policy.Kinds[fileKind].Form
	return form == rules.PathForm || form == "" && d.misfit(fileKind) == ""
}

// misfit returns what must be rewritten before a kind can have its form, or "". A test that the form would break could block the draft.
func (d *drafter) misfit(name string) string {
	misfit := d.policy.Misfit(name, forms[name])
	if misfit != "" || len(d.policy.Tests) == 0 || name == recipientKind { // without its form, a second address goes unseen
		return misfit
	}
	reformed := d.policy.Clone()
	reformed.Kinds[name] = rules.Kind{IgnoreCase: d.policy.Kinds[name].IgnoreCase, Form: forms[name]}
	before, err := rules.Compile(d.policy, nil)
	after, afterErr := rules.Compile(reformed, nil)
	if err != nil || afterErr != nil {
		return "" // the draft is validated later
	}
	for _, test := range rules.Names(d.policy.Tests) {
		for _, step := range d.policy.Tests[test].Steps {
			if isReadable(before, &step) != isReadable(after, &step) {
				return "the test " + test
			}
		}
	}
	return ""
}

// isReadable reports whether a test's call names its resources in a way that needs no repair.
func isReadable(engine *rules.Engine, step *rules.TestStep) bool {
	call := engine.Read(step.Call, []byte(step.Arguments), nil)
	_, isWhole := engine.Resources(&call)
	return isWhole
}
