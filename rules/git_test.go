package rules_test

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestAMissingFolderMayMeanTheServersOwn(t *testing.T) {
	top := linkedDisk(t)
	policy := strings.ReplaceAll(pathPolicy, "?*", "?.")
	engine, machine := engineOf(t, policy), machineWith(top, top+"/shop")
	for arguments, want := range map[string]string{
		`{}`:                   "T/shop",
		`{"paths":["a.js"]}`:   "T/shop T/shop/a.js",
		`{"paths":["away/x"]}`: "T/out/deep/x T/shop",
		`{"path":"T/out"}`:     "T/out",
		`{"path":""}`:          "REPAIR",
	} {
		if got := named(engine, machine, top, "git.add", arguments); got != want {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
	if got := named(engine, nil, top, "git.add", `{}`); got != "REPAIR" {
		t.Errorf("a server that is not local has no known folder, but got %s", got)
	}
	formless := strings.Replace(policy, "file: {form: path}, ", "", 1)
	_, _, err := rules.Load(rules.Files{"policy.yaml": []byte(formless)}, rules.BuiltinRules)
	if err == nil || !strings.Contains(err.Error(), "path form") {
		t.Errorf("without the path form: %v", err)
	}
}

func TestAHeldPushCannotBeForcedByItsBranch(t *testing.T) {
	engine := engineOf(t, pathPolicy+`
  git.push:
    scope: git:write
    input_schema: {type: object, properties: {remote: {type: string}, branch: {type: string}, force: {type: boolean}}}
`)
	read := func(arguments string) *rules.Call {
		call := engine.ReadOn(nil, "git.push", []byte(arguments), nil)
		return &call
	}
	held, err := engine.HoldSwitches(read(`{"branch":"main"}`))
	if err != nil {
		t.Fatal(err)
	}
	for arguments, want := range map[string]bool{
		`{}`: true, `{"branch":"fix/cart"}`: true, `{"branch":"feature/` + strings.Repeat("long-", 12) + `"}`: true,
		`{"branch":"+main"}`: false, `{"branch":":main"}`: false, `{"branch":"--force"}`: false,
	} {
		if got := engine.FitsArguments(held, read(arguments)); got != want {
			t.Errorf("%s under %s: fits is %t", arguments, held, got)
		}
	}
}
