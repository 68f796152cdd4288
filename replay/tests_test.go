package replay_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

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

func TestEveryExampleFolderPassesItsTestsAndSurvivesAnExport(t *testing.T) {
	policies := orPanic(filepath.Glob("../examples/*/policy.yaml"))
	if len(policies) < 7 {
		t.Fatalf("found only %q", policies)
	}
	for _, policy := range policies {
		source, engine, err := rules.Load(orPanic(rules.ReadFiles(os.DirFS(filepath.Dir(policy)))), rules.BuiltinRules)
		if err != nil {
			t.Errorf("%s: %v", policy, err)
			continue
		}
		if report := replay.RunTests(engine, source.Policy.Tests, 1); report.Passed == 0 || report.Failed > 0 {
			t.Errorf("%s: %+v", policy, report)
		}
		again, _, err := rules.Load(orPanic(rules.Export(source.Policy)), rules.BuiltinRules)
		if err != nil || !reflect.DeepEqual(again.Policy.Tests, source.Policy.Tests) {
			t.Errorf("%s: its tests are exported differently (%v)", policy, err)
		}
		var stored map[string]rules.Test
		if err := json.Unmarshal(orPanic(json.Marshal(source.Policy.Tests)), &stored); !reflect.DeepEqual(stored, source.Policy.Tests) {
			t.Errorf("%s: its tests are stored differently (%v)", policy, err)
		}
	}
}

func TestStepsOfTheFirstFormatAreStoredAsBefore(t *testing.T) {
	const stored = `[{"call":"a.b","arguments":{"n":1},"expect":"DENY","reason":"r"},{"preflight":true},{"approve":"u"},{"wait":"1h"}]`
	var steps []rules.TestStep
	if err := json.Unmarshal([]byte(stored), &steps); err != nil || string(orPanic(json.Marshal(steps))) != stored {
		t.Errorf("got %s (%v)", orPanic(json.Marshal(steps)), err)
	}
}

func TestBadTestStepsAreRefused(t *testing.T) {
	for steps, want := range map[string]string{
		"{wait: 1h}, {at: 2030-01-01}":                   "start the test with `at`",
		"{at: 2030-01-01}, {wait: 2d}, {at: 2030-01-02}": "never goes back",
		"{resume: 2}": "from 1 to 1",
		"{session: {user: nobody, team: sales, agent: renewal-bot}}": "nobody",
		"{approvers: [sales-lead, nobody]}":                          "nobody",
		"{approvers: [sales-lead], wait: 1h}":                        "exactly one of",
		"{wait: 1h, result: done}":                                   "only with a `call`",
	} {
		files := examples.Files()
		files["tests.yaml"] = []byte("tests:\n  bad:\n    session: {user: sales-rep, team: sales, agent: renewal-bot}\n" +
			"    steps: [" + steps + ", {call: a.b, expect: DENY}]\n")
		if _, _, err := rules.Load(files, rules.BuiltinRules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", steps, err, want)
		}
	}
}
