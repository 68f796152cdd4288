package rules_test

import (
	"net/mail"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/rules"
)

const mailPolicy = `
governance: {reviewers: team}
teams: {team: {}}
kinds: {to: {form: email}}
tools:
  mail.send: {scope: mail:write, resources: ["to:{to}"]}
`

// addressesIn returns the names that the email form finds in a value, and false for a REPAIR.
func addressesIn(engine *rules.Engine, value string) (names []string, whole bool) {
	arguments, _ := json.Marshal(map[string]string{"to": value}) // invalid text gives no arguments, which is a fault too
	call := engine.Read("mail.send", arguments, nil)
	ids, whole := engine.Resources(&call)
	for _, id := range ids {
		names = append(names, strings.TrimPrefix(id, "to:"))
	}
	return names, whole
}

var addressCases = map[string]string{
	"x@evil.example, boss@acme.example":           "boss@acme.example|x@evil.example",
	"x@evil.example;boss@acme.example;":           "boss@acme.example|x@evil.example",
	"x@evil.example boss@acme.example":            "boss@acme.example|x@evil.example",
	"x@evil.example\r\n\tboss@acme.example":       "boss@acme.example|x@evil.example",
	" Boss@ACME.example ":                         "boss@acme.example",
	`"Doe, Jo" <jo@acme.example>, Zoë <z@a.test>`: "jo@acme.example|z@a.test",
	"jo@acme.example (Jo (the boss), sales)":      "jo@acme.example",
	`"jo@acme.example" <jo@acme.example>`:         "jo@acme.example",
	"o'neil+tag@acme.example":                     "o'neil+tag@acme.example",
	"Doe, Jo <jo@acme.example>":                   "doe|jo@acme.example",
	"Jo Doe":                                      "jo doe",
	"GB29 NWBK 6016":                              "gb29 nwbk 6016",
	"+1 (555) 010-0100":                           "+1 (555) 010-0100",
	"@jo":                                         "jo",

	`"boss@acme.example" <x@evil.example>`: "",
	"boss@acme.example <x@evil.example>":   "",
	"boss@acme.example (x@evil.example)":   "",
	"<x@evil.example> boss@acme.example":   "",
	"<x@evil.example><boss@acme.example>":  "",
	"<x@evil.example,boss@acme.example>":   "",
	"<@evil.example:boss@acme.example>":    "",
	`"x@evil.example"@acme.example`:        "",
	"x@evil.example@acme.example":          "",
	"x%evil.example@acme.example":          "",
	"evil.example!x@acme.example":          "",
	"x＠evil.example，boss@acme.example":     "",
	"=?utf-8?q?x=40evil?= <b@acme.test>":   "",
	"a@acme.example\nBcc: x@evil.example":  "",
	"all: boss@acme.example;":              "",
	"mallory boss@acme.example":            "",
	"bo(x)ss@acme.example":                 "",
	"@acme.example":                        "",
	"boss@acme.example.":                   "",
	"boss@аcme.example":                    "",
	"Boss <boss@acme.example":              "",
	"Boss <root>":                          "",
	",":                                    "",
}

func TestEmailForm(t *testing.T) {
	engine := load(t, rules.Files{"policy.yaml": []byte(mailPolicy)})
	for value, want := range addressCases {
		names, whole := addressesIn(engine, value)
		if got := strings.Join(names, "|"); got != want || whole != (want != "") {
			t.Errorf("%q: got %q (%v), want %q", value, got, whole, want)
		}
	}
}

// No address that another program finds in an accepted value is missing from its resources.
func FuzzEmailForm(f *testing.F) {
	for value := range addressCases {
		f.Add(value)
	}
	engine := load(f, rules.Files{"policy.yaml": []byte(mailPolicy)})
	f.Fuzz(func(t *testing.T, value string) {
		names, whole := addressesIn(engine, value)
		if !whole || strings.Contains(strings.Join(names, ""), "redacted") {
			return
		}
		for _, name := range names {
			if again, _ := addressesIn(engine, name); strings.Contains(name, "@") && strings.Join(again, "|") != name {
				t.Fatalf("%q names %q, which names %q", value, name, again)
			}
		}
		parsed, _ := mail.ParseAddressList(value) // what it refuses, it sends to nobody
		for _, address := range parsed {
			if !rules.Set(names).Has(strings.ToLower(address.Address)) {
				t.Fatalf("%q names %q, but net/mail finds %q", value, names, address.Address)
			}
		}
	})
}

func TestFormsAreValidatedAndExported(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"form: email", "form: phone", `"phone" is not one of email`},
		{"to:{to}", "to:{user}@{domain}", "one whole argument"},
		{"teams:", "resources: {\"to:A@x\": {}, \"to:a@x\": {}}\nteams:", "ignores case"},
	} {
		_, _, err := rules.Load(rules.Files{"policy.yaml": []byte(strings.Replace(mailPolicy, c.from, c.to, 1))}, rules.BuiltinRules)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.to, err, c.want)
		}
	}
	files, err := rules.Export(load(t, rules.Files{"policy.yaml": []byte(mailPolicy)}).Policy)
	if err != nil || load(t, files).Policy.Kinds["to"].Form != rules.EmailForm {
		t.Errorf("the export lacks the form: %v", err)
	}
}
