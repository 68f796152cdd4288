package rules_test

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/rules"
)

var urlCases = map[string]string{
	"http://localhost:3000/login?next=%2Fcart":                    "http://localhost:3000/login",
	"http://localhost:3000/login?next=http://localhost:3000/cart": "http://localhost:3000/login",
	"HTTPS://Docs.Example.COM.:0443/A/./b/%2e%2E/%63/#top":        "https://docs.example.com/A/c",
	"https://a.example":                    "https://a.example",
	"https://a.example:/../?q=a b\\c":      "https://a.example",
	"https://evil.example#@a.example/":     "https://evil.example",
	"https://evil.example?@a.example/":     "https://evil.example",
	"https://a.example/caf\u00e9 1/%c3%a9": "https://a.example/caf%C3%A9%201/%C3%A9",
	"https://a.example/%40s%2fn//x":        "https://a.example/@s/n/x",
	"http://[0:0::1]:8080/":                "http://[::1]:8080",
	"http://[::ffff:c000:201]/":            "http://192.0.2.1",
	"www.a.example/b":                      "http://www.a.example/b https://www.a.example/b",
	"about:blank":                          "about:blank",
	"file://localhost/a/../b":              "file:///b",

	"https://a.example@evil.example/":  "REPAIR",
	`https://evil.example\.a.example/`: "REPAIR",
	"https://a.exam\tple/":             "REPAIR",
	"http://3221225985/":               "REPAIR",
	"http://0xc0.0.2.1/":               "REPAIR",
	"http://192.0.2.01/":               "REPAIR",
	"http://192.513/":                  "REPAIR",
	"http://a%2eexample/":              "REPAIR",
	"http://\u212Aey.example/":         "REPAIR",
	"http://a\u3002example/":           "REPAIR",
	"http://a.example:99999/":          "REPAIR",
	"http:a.example":                   "REPAIR",
	"http:///a.example":                "REPAIR",
	"//a.example/":                     "REPAIR",
	"/page":                            "REPAIR",
	"?q":                               "REPAIR",
	"https://a.example/b/..%2fc":       "REPAIR",
	"https://a.example/b//../c":        "REPAIR",
	"https://a.example/b/..;/c":        "REPAIR",
	"https://a.example/b/%252e%252e/c": "REPAIR",
	"https://a.example/b%5c..%5cc":     "REPAIR",
	"view-source:https://a.example/":   "REPAIR",
}

func urlNames(engine *rules.Engine, value string) string {
	arguments, _ := json.Marshal(map[string]string{"url": value}) // invalid text is a fault too
	call := engine.Read("web.get", arguments, nil)
	ids, whole := engine.Resources(&call)
	if !whole {
		return "REPAIR"
	}
	return strings.ReplaceAll(" "+strings.Join(ids, " "), " url:", " ")[1:]
}

func TestAURLHasOneSpelling(t *testing.T) {
	engine := engineOf(t, pathPolicy)
	for value, want := range urlCases {
		if got := urlNames(engine, value); got != want {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}

func TestAGoalMayNameAURLWithoutItsScheme(t *testing.T) {
	policy := engineOf(t, pathPolicy).Policy
	for goal, want := range map[string]bool{
		"Read www.a.example/b.": true, "Read http://www.a.example/b/": true, "Read https://www.a.example/b": false, "Read www.a.example": false,
	} {
		if policy.GoalNames(goal, "url:http://www.a.example/b") != want {
			t.Errorf("%s: want %v", goal, want)
		}
	}
	if policy.GoalNames("Read www.a.example", "page:http://www.a.example") {
		t.Error("a kind without the form is named only as it is spelt")
	}
}

func FuzzURLForm(f *testing.F) {
	for value := range urlCases {
		f.Add(value)
	}
	engine := engineOf(f, pathPolicy)
	hostOf := func(u *url.URL) string {
		if address, err := netip.ParseAddr(u.Hostname()); err == nil {
			return address.Unmap().String()
		}
		return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	}
	f.Fuzz(func(t *testing.T, value string) {
		name := urlNames(engine, value)
		if !strings.HasPrefix(name, "http") || !strings.Contains(name, "://") || strings.Contains(name, " ") {
			return
		}
		if again := urlNames(engine, name); again != name && !strings.Contains(name, "%") {
			t.Fatalf("%q names %q, which names %q", value, name, again)
		}
		judged, err := url.Parse(name)
		sent, sentErr := url.Parse(value)
		if err == nil && sentErr == nil && (hostOf(judged) != hostOf(sent) || judged.Scheme != sent.Scheme) {
			t.Fatalf("%q is judged as %q, and Go would send it to %q", value, name, sent.Host)
		}
	})
}
