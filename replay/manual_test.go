package replay_test

import (
	"bytes"
	"os"
	"regexp"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

func TestTheManualsRulesAndTestsFitTheExamplePolicy(t *testing.T) {
	files := examples.Files()
	for name, page := range map[string]string{"tests.yaml": "../docs/policy.md", "credits.mg": "../docs/rules.md"} {
		text, err := os.ReadFile(page)
		block := regexp.MustCompile("(?s)```(?:yaml|prolog)\n(.*?)```").FindSubmatch(text)
		if block == nil {
			t.Fatalf("%s has no example (%v)", page, err)
		}
		files[name] = block[1]
	}
	_, engine, err := rules.Load(files, rules.BuiltinRules)
	if err != nil {
		t.Fatal(err)
	}
	if report := replay.RunTests(engine, engine.Policy.Tests, 1); report.Passed == 0 || report.Failed > 0 {
		t.Errorf("%+v", report)
	}
}

func TestTheManualsBranchPassesTheExamplesTests(t *testing.T) {
	page, err := os.ReadFile("../docs/widening.md")
	sed := regexp.MustCompile(`sed -i.bak '/(.+)/s/(.+)/(.+)/' (\S+)`).FindStringSubmatch(string(page))
	if sed == nil {
		t.Fatalf("the page makes no branch (%v)", err)
	}
	files, name := examples.Files(), sed[4]
	files[name] = regexp.MustCompile("("+sed[1]+".*)"+sed[2]).ReplaceAll(files[name], []byte("${1}"+sed[3]))
	_, engine, err := rules.Load(files, rules.BuiltinRules)
	if err != nil || bytes.Equal(files[name], examples.Files()[name]) {
		t.Fatalf("the edit changes nothing, or breaks the policy (%v)", err)
	}
	if report := replay.RunTests(engine, engine.Policy.Tests, 1); report.Failed > 0 {
		t.Errorf("%+v", report)
	}
}
