package rules_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/rules"
)

func TestACommentEndsAtAnyLineEnd(t *testing.T) {
	want := examples.Policy().Rules["credits.mg"]
	for _, end := range []string{"\r\n", "\r", "\u2028"} {
		files := examples.Files()
		files["credits.mg"] = bytes.ReplaceAll(files["credits.mg"], []byte("\n"), []byte(end))
		source, _, err := rules.Load(files, rules.BuiltinRules)
		if err != nil || source.Policy.Rules["credits.mg"] != want {
			t.Errorf("with %q the rule is not the same (%v)", end, err)
		}
	}
}

func TestInvisibleCausesOfBadYAMLAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"teams:\n\ta: {}\n":               "not tabs on line 2",
		"```yaml\nteams: {}\n```\n":       "Markdown fence on line 1",
		"teams:\n  a:\u00a0{}\n  b: {}\n": "no-break space with a plain one on line 2",
	} {
		if _, _, err := rules.Load(rules.Files{"org.yaml": []byte(text)}, rules.BuiltinRules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
