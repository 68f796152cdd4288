package rules_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/rules"
)

const linkPolicy = `
governance: {reviewers: team}
teams: {team: {}}
tools:
  chat.post: {scope: chat:write, resources: ["link:{text?links}"]}
`

var linkCases = map[string]string{
	"See notes.docx, or write to jo@www.acme.example // soon":         "",
	"Done: https://Acme.example/pr/1?token=abc%2F, and (www.b.test).": "link:acme.example link:www.b.test",
	"[http://a.test](http://b.test) <https://c.test|here>":            "link:a.test link:b.test link:c.test",
	"https://acme.example:x@evil.example/":                            "link:acme.example link:evil.example",
	"https://acme.example/@jo.doe":                                    "link:acme.example",
	`https:\\acme.example。evil.example`:                               "link:acme.example.evil.example",
	"http://[::1]:3000/ and https://<your-domain>/":                   "link:[::1]",
}

func TestLinksInText(t *testing.T) {
	engine := load(t, rules.Files{"policy.yaml": []byte(linkPolicy)})
	for text, want := range linkCases {
		arguments, _ := json.Marshal(map[string]string{"text": text})
		call := engine.Read("chat.post", arguments, nil)
		ids, whole := engine.Resources(&call)
		if got := strings.Join(ids, " "); got != want || !whole || call.Bare {
			t.Errorf("%q: got %q (%v), want %q", text, got, whole, want)
		}
	}
}

// A call keeps hosts, and no other part of the text.
func FuzzLinksInText(f *testing.F) {
	for text := range linkCases {
		f.Add(text)
	}
	engine := load(f, rules.Files{"policy.yaml": []byte(linkPolicy)})
	f.Fuzz(func(t *testing.T, text string) {
		arguments, _ := json.Marshal(map[string]string{"text": text})
		for _, argument := range engine.Read("chat.post", arguments, nil).Arguments {
			for _, value := range argument.Values {
				if value.Text == "" || strings.ContainsAny(value.Text, "/?#@ \n") {
					t.Fatalf("%q keeps %q", text, value.Text)
				}
			}
		}
	})
}
