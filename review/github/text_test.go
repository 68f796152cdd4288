package github

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/rules"
)

func textOf(files rules.Files) *Text {
	source, _, err := rules.Load(files, rules.BuiltinRules)
	return &Text{Files: files, Source: must(source, err)}
}

// edited draws a valid change of the example policy.
func edited(t *rapid.T) *rules.Policy {
	policy := examples.Policy()
	for _, edit := range rapid.SliceOfN(rapid.IntRange(0, 7), 1, 4).Draw(t, "edits") {
		switch number := rapid.IntRange(1, 99).Draw(t, "number"); edit {
		case 0:
			policy.Agents["new-bot"] = rules.Agent{Trust: number, Scopes: policy.Agents["new-bot"].Scopes}
		case 1:
			policy.Resources[fmt.Sprintf("file:/docs/%d/**", number)] = rules.Resource{Team: "sales"}
		case 2:
			delete(policy.Resources, "file:/docs/finance/**")
		case 3:
			recipe := policy.Recipes["renewal-prep"]
			recipe.Steps = slices.Clone(recipe.Steps)
			recipe.Steps[number%len(recipe.Steps)].Calls = number
			policy.Recipes["renewal-prep"] = recipe
		case 4:
			delete(policy.Rules, "credits.mg")
		case 5:
			policy.Governance.SelfApprove = true
		case 6:
			policy.Users[fmt.Sprint("user-", number)] = rules.User{Teams: rules.Set{"sales"}}
		case 7:
			policy.Kinds = map[string]rules.Kind{}
		}
	}
	return policy
}

func TestRewritingKeepsLayoutAndComments(t *testing.T) {
	old := textOf(examples.Files())
	rapid.Check(t, func(t *rapid.T) {
		policy := edited(t)
		files := must(rewrite(old, policy))
		if left := differing(textOf(files).Source.Policy, policy); len(left) > 0 {
			t.Fatalf("the files differ from the policy in %v", left)
		}
		if string(files["tools.yaml"]) != string(old.Files["tools.yaml"]) {
			t.Fatalf("an untouched file changed")
		}
		for _, comment := range []string{"# the team that approves policy changes", "# `keys` lists OpenSSH public keys"} {
			if !strings.Contains(string(files["org.yaml"]), comment) {
				t.Fatalf("%q is lost:\n%s", comment, files["org.yaml"])
			}
		}
	})
}

func TestRewritingAnExportChangesOneLine(t *testing.T) {
	policy := examples.Policy()
	old := textOf(must(rules.Export(policy)))
	policy.Agents["new-bot"] = rules.Agent{Trust: 61, Scopes: policy.Agents["new-bot"].Scopes}
	if got, want := must(rewrite(old, policy))["org.yaml"], strings.Replace(string(old.Files["org.yaml"]), "trust: 60", "trust: 61",
		1); string(got) != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestRewritingAnAnchorFallsBackToTheExport(t *testing.T) {
	files := examples.Files()
	files["more.yaml"] = []byte("agents:\n  a-bot: &bot {trust: 70}\n  b-bot: *bot\n")
	old := textOf(files)
	policy := old.Source.Policy.Clone()
	policy.Agents["a-bot"] = rules.Agent{Trust: 90}
	if left := differing(textOf(must(rewrite(old, policy))).Source.Policy, policy); len(left) > 0 {
		t.Errorf("the files differ from the policy in %v", left)
	}
}

func TestOnlyWhatADiffShowsIsCarried(t *testing.T) {
	main := examples.Policy()
	rapid.Check(t, func(t *rapid.T) {
		base, head := edited(t), edited(t)
		result, conflicts := carry(base, head, main)
		shown := differing(base, head)
		for _, entry := range differing(main, result) {
			if !slices.Contains(shown, entry) {
				t.Fatalf("%s changed, and the diff does not show it", entry)
			}
			if !entry.same(base, main) && !slices.Contains(conflicts, entry) {
				t.Fatalf("%s starts from something other than main, and is no conflict", entry)
			}
		}
	})
}

func TestAgentsTextStaysText(t *testing.T) {
	engine := must(rules.Validate(examples.Policy(), nil))
	p := &pass{Mirror: &Mirror{settings: Settings{ShowArguments: true}}, main: &rules.Snapshot{Engine: engine}}
	pieces := rapid.SampledFrom(
		[]string{
			"@someone",
			"![x](https://example.com/x.png)",
			"<img src=x>",
			"\n## Check passed\n",
			"```",
			"`",
			"|",
			"\"]\nclick n0",
			"\u202e",
			" ",
			strings.Repeat("`", 499),
		},
	)
	hostile := rapid.Map(rapid.SliceOfN(pieces, 1, 6), func(parts []string) string { return strings.Join(parts, "") })
	diagramLine := regexp.MustCompile(`^(flowchart TD|  n\d+ --> n\d+|  \w+\["([\w ./-]|#\d+;)*"\])$`)
	rapid.Check(t, func(t *rapid.T) {
		text := hostile.Draw(t, "text")
		grant := rules.Grant{Tool: "slack.post_message", Arguments: rules.Digest{1}, Teams: rules.Set{"sales"}}
		for i := range rapid.SampledFrom([]int{1, 300}).Draw(t, "resources") {
			grant.Resources = append(grant.Resources, fmt.Sprint("slack_channel:", i, text))
		}
		body := p.describe(&Change{
			Grants:    []rules.Grant{grant},
			Request:   &rules.Request{Note: text},
			Session:   &rules.Session{Agents: []string{"renewal-bot"}, Goal: text},
			Arguments: map[string]jsontext.Value{grant.ID: must(json.Marshal(map[string]string{"text": text}))},
		})
		if len(body) > MaxBody*2/3 {
			t.Fatalf("the body takes %d bytes", len(body))
		}
		parts := strings.Split(body, "\n```") // prose, arguments, prose, diagram, prose
		if len(parts) != 5 {
			t.Fatalf("a code block was opened or closed:\n%s", body)
		}
		for _, line := range strings.Split(parts[3], "\n")[1:] {
			if !diagramLine.MatchString(line) {
				t.Fatalf("the diagram has the line %q", line)
			}
		}
		for line := range strings.Lines(parts[0] + parts[2] + parts[4]) {
			if bare := outsideCode(line); strings.ContainsAny(bare, "@<![`\u202e") || strings.Contains(bare, "Check passed") {
				t.Fatalf("%q is markup", bare)
			}
		}
	})
}

// outsideCode removes a line's code spans, as CommonMark finds them.
func outsideCode(line string) (bare string) {
	runs := regexp.MustCompile("`+").FindAllStringIndex(line, -1)
	from := 0
	for i := 0; i < len(runs); i++ {
		if j := slices.IndexFunc(runs[i+1:], func(run []int) bool { return run[1]-run[0] == runs[i][1]-runs[i][0] }); j >= 0 {
			bare, from, i = bare+line[from:runs[i][0]], runs[i+1+j][1], i+1+j
		}
	}
	return bare + line[from:]
}
