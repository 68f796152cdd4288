package replay_test

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

func TestExamplePolicyPassesItsTests(t *testing.T) {
	source, engine, err := rules.Load(examples.Files(), rules.BuiltinRules)
	if err != nil {
		t.Fatal(err)
	}
	report := replay.RunTests(engine, source.Policy.Tests, 0)
	for _, result := range report.Results {
		if result.Failure != "" {
			t.Errorf("%s, step %d: %s", result.Name, result.Step, result.Failure)
		}
	}
	if report.Passed != len(source.Policy.Tests) || report.Passed == 0 {
		t.Errorf("%d of %d tests passed", report.Passed, len(source.Policy.Tests))
	}
}

func TestFailedTestNamesItsStep(t *testing.T) {
	files := examples.Files()
	files["recipes.yaml"] = []byte(strings.Replace(string(files["recipes.yaml"]), "calls: 3}", "calls: 4}", 1))
	source, engine, err := rules.Load(files, rules.BuiltinRules)
	if err != nil {
		t.Fatal(err)
	}
	report := replay.RunTests(engine, source.Policy.Tests, 0)
	report.Locate(source)
	got := report.Results[0]
	if report.Failed != 1 || got.File != "tests.yaml" || got.Line != 10 ||
		!strings.Contains(got.Failure, "expected ESCALATE_HUMAN, got ALLOW") {
		t.Errorf("failed %d, first result %+v", report.Failed, got)
	}
}
