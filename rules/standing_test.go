package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/rules"
)

const pushSchema = `{"properties":{"branch":{"type":"string"},"depth":{"default":1,"type":"integer"},"dry":{"default":true,"type":"boolean"},` +
	`"force":{},"mode":{"default":"soft","enum":["soft","hard"]},"path":{},"remote":{}}}`

// stand merges a standing recipe of the sales team, and the tool app.push. The session has no recipe of its own.
func (w *world) stand(change func(*rules.Recipe), steps ...rules.Step) {
	w.Helper()
	w.merge(func(p *rules.Policy) {
		p.Tools["app.push"] = rules.Tool{
			Scope: "app:write", Access: rules.Write, Risk: rules.Medium, Resources: rules.Set{"doc:{path}"}, InputSchema: pushSchema,
		}
		recipe := rules.Recipe{Team: "sales", Standing: true, Steps: steps}
		if change != nil {
			change(&recipe)
		}
		p.Recipes["everyday"] = recipe
	})
}

func autoStep(tool string, calls int, resources ...string) rules.Step {
	return rules.Step{Tool: tool, Resources: resources, Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: calls}
}

func withoutGoal(d *rules.Delegation) { d.Goal, d.Recipe = "", "" }

func TestStandingRecipes(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"one applies without a goal, and beside the session's own recipe": func(w *world) {
			w.stand(nil, autoStep("app.write", 5, "doc:team/c"))
			if d := w.on("app.write", "team/c", auto); d.Recipe != "everyday" {
				w.Errorf("recipe %q approved it", d.Recipe)
			}
			w.on("app.write", "team/a", auto)
			w.delegate(withoutGoal)
			w.on("app.write", "team/c", auto)
			w.on("app.write", "team/a", ask+"outside_recipe")
			w.delegate(func(d *rules.Delegation) { d.Team, d.Recipe = "support", "" })
			w.on("app.write", "team/c", deny+"scope_exceeded")
		},
		"steps never combine": func(w *world) {
			w.stand(nil, autoStep("app.send", 5, "doc:team/c"), autoStep("app.send", 5, "doc:team/d"))
			w.delegate(withoutGoal)
			w.call("app.send", `{"path":"team/c","cc":"team/d"}`, ask+"outside_recipe")
		},
		"no agent gains one by delegating, or by being delegated to": func(w *world) {
			w.stand(func(r *rules.Recipe) { r.Agents = rules.Set{"bot"} }, autoStep("app.read", 5, "doc:team/c"))
			w.delegate(withoutGoal)
			w.on("app.read", "team/c", auto)
			w.child("reader", nil)
			w.on("app.read", "team/c", ask+"outside_recipe")
			w.delegate(func(d *rules.Delegation) { d.Agent, d.Recipe = "reader", "" })
			w.child("bot", nil)
			w.on("app.read", "team/c", ask+"outside_recipe")
		},
		"it ends when it expires": func(w *world) {
			w.stand(func(r *rules.Recipe) { r.Expires = w.now.Add(rules.Duration(time.Minute)) }, autoStep("app.write", 5, "doc:team/c"))
			w.on("app.write", "team/c", auto)
			w.wait(time.Minute)
			w.on("app.write", "team/c", ask+"outside_recipe")
		},
		"one recipe's credential does not serve another's step": func(w *world) {
			w.stand(func(r *rules.Recipe) { r.Credentials = rules.Set{"vault.token"} }, autoStep("app.read", 5, "doc:team/c"))
			w.call("vault.read", `{}`, ask+"credential_not_listed")
			w.stand(func(r *rules.Recipe) { r.Credentials = rules.Set{"vault.token"} }, autoStep("vault.read", 1))
			w.call("vault.read", `{}`, auto)
			w.call("vault.read", `{}`, ask+"budget_spent")
		},
		"a glob's tools share one budget, which an edit does not refill": func(w *world) {
			w.stand(nil, autoStep("app.*", 2, "doc:team/c"))
			w.delegate(withoutGoal)
			w.on("app.read", "team/c", auto)
			w.on("app.write", "team/c", auto)
			w.on("app.send", "team/c", ask+"budget_spent")
			w.stand(nil, autoStep("app.{send,write}", 2, "doc:team/c"))
			w.on("app.send", "team/c", ask+"budget_spent")
		},
		"narrowing a glob does not give its calls again": func(w *world) {
			w.stand(nil, autoStep("app.*", 1, "doc:team/c"))
			w.delegate(withoutGoal)
			w.on("app.write", "team/c", auto)
			w.stand(nil, autoStep("app.read", 1, "doc:team/c"))
			w.on("app.read", "team/c", ask+"budget_spent")
		},
		"access narrows a glob, and a tool that cannot name its resources is no part of it": func(w *world) {
			reads := autoStep("app.*", 9, "doc:team/c")
			reads.Access = rules.Read
			w.stand(nil, reads)
			w.delegate(withoutGoal)
			w.on("app.read", "team/c", auto)
			w.on("app.write", "team/c", ask+"outside_recipe")
			w.call("app.typed", `{"name":"x"}`, ask+"outside_recipe")
		},
	})
}

func TestLimitsOnArguments(t *testing.T) {
	for _, c := range []struct{ limits, fit, misfit string }{
		{`{"force":false}`, `| "force":false | "force":null`, `"force":true | "force":"false" | "force":0 | "force":[] | "force":[false] | "force":{}`},
		{`{"force":true}`, `"force":true`, `| "force":false | "force":"true"`},
		{`{"dry":false}`, `"dry":false`, `| "dry":true`},
		{`{"dry":true}`, `| "dry":true`, `"dry":false`},
		{`{"branch":"feature/*"}`, `"branch":"feature/a"`, `| "branch":"main" | "branch":"feature/a/b" | "branch":"feature/.."`},
		{`{"depth":{"max":3,"min":1}}`, `| "depth":3 | "depth":1.0 | "depth":3e0`, `"depth":4 | "depth":0 | "depth":18446744073709551619`},
		{`{"depth":2}`, `"depth":2 | "depth":2.0`, `| "depth":3`},
		{`{"remote":["origin","fork"]}`, `"remote":"fork" | "remote":["origin","fork"]`, `| "remote":["origin","evil"] | "remote":[] | "remote":1`},
		{`{"mode":"soft"}`, `| "mode":"soft"`, `"mode":"hard"`},
	} {
		step := autoStep("app.push", 1, "doc:team/c")
		step.Arguments = rules.JSON(c.limits)
		w := newWorld(t)
		w.stand(nil, step)
		for want, calls := range map[string]string{auto: c.fit, ask + "outside_recipe": c.misfit} {
			for argument := range strings.SplitSeq(calls, "|") {
				w.delegate(withoutGoal)
				w.call("app.push", strings.Replace(`{"path":"team/c",`+strings.TrimSpace(argument)+"}", ",}", "}", 1), want)
			}
		}
		w.call("app.push", `{"path":"team/c","Force":true}`, repair)
	}
}

func TestAGrantKeepsItsStepsLimits(t *testing.T) {
	w := newWorld(t)
	step := autoStep("app.push", 5, "doc:team/c")
	step.Approval, step.Arguments = rules.Human, `{"branch":["dev",false]}`
	w.stand(nil, step)
	w.on("app.push", "team/c", ask+"human_step")
	w.approve()
	w.call("app.push", `{"path":"team/c","branch":"dev"}`, allow)
	w.call("app.push", `{"path":"team/c","branch":"main"}`, ask+"outside_recipe")
	w.stand(nil) // branch is no longer recorded, so it would look absent
	w.call("app.push", `{"path":"team/c","branch":"main"}`, ask+"outside_recipe")
}

func TestHeldSwitchesFitOnlyCallsThatSetThemAlike(t *testing.T) {
	w := newWorld(t)
	w.stand(nil)
	held, err := w.engine.HoldSwitches(w.read("app.push", `{"path":"team/c","branch":"a"}`))
	if err != nil {
		t.Fatal(err)
	}
	for arguments, want := range map[string]bool{
		`"branch":"b"`: true, `"force":false,"mode":"soft","dry":true`: true,
		`"force":true`: false, `"force":"yes"`: false, `"mode":"hard"`: false, `"dry":false`: false,
	} {
		if got := w.engine.FitsArguments(held, w.read("app.push", `{"path":"team/c",`+arguments+"}")); got != want {
			t.Errorf("%s under %s: fits is %t", arguments, held, got)
		}
	}
	if limits, err := w.engine.HoldSwitches(w.read("app.push", `{"path":"team/c","force":{"really":true}}`)); err == nil {
		t.Errorf("an object was held as %s", limits)
	}
}

func TestBadStandingEntriesAreRefused(t *testing.T) {
	const head = "recipes:\n  everyday:\n    team: sales\n"
	for entry, want := range map[string]string{
		"    standing: true\n    goals: [x]":                                   "has no `goals`",
		"    agents: [bot]":                                                    "only a standing recipe",
		"    standing: true\n    agents: [bots]":                               `unknown agent "bots"`,
		`    steps: [{tool: "ap.*"}]`:                                          "names no tool",
		`    steps: [{tool: app.read, access: write}]`:                         "would never apply",
		`    steps: [{tool: app.typed, arguments: {cont: 1}}]`:                 `"cont" is not an argument`,
		`    steps: [{tool: app.typed, arguments: {count: {maximum: 1}}}]`:     "under min and max",
		`    steps: [{tool: app.typed, arguments: {count: {min: 2, max: 1}}}]`: "no more than the max",
		`    steps: [{tool: app.typed, arguments: {name: "["}}]`:               "not a valid glob",
		`    steps: [{tool: app.typed, arguments: {name: []}}]`:                "choices",
		`    steps: [{tool: app.typed, arguments: {name: }}]`:                  "write false",
		`    steps: [{tool: app.typed, arguments: [force]}]`:                   "argument: limit",
	} {
		_, _, err := rules.Load(rules.Files{"policy.yaml": []byte(testPolicy), "more.yaml": []byte(head + entry)}, rules.BuiltinRules)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "more.yaml") {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func FuzzArgumentLimits(f *testing.F) {
	f.Add(`{"force":false,"a.b":{"max":3},"remote":["x*",1]}`, `{"a":[{"b":2}],"remote":"xy"}`)
	engine := load(f, rules.Files{"policy.yaml": []byte(testPolicy)})
	f.Fuzz(func(t *testing.T, limits, arguments string) {
		call := engine.Read("app.write", []byte(arguments), nil)
		if _, err := rules.ParseArgumentLimits(rules.JSON(limits)); err != nil && engine.FitsArguments(rules.JSON(limits), &call) {
			t.Errorf("%q cannot be read, and fits", limits)
		}
	})
}

func TestObserving(t *testing.T) {
	w := newWorld(t)
	w.merge(func(p *rules.Policy) {
		team := p.Teams["sales"]
		team.ObserveUntil = w.now.Add(rules.Duration(time.Hour))
		p.Teams["sales"] = team
	})
	if d := w.on("app.wipe", "team/z", allow+" high_risk observed outside_recipe"); !d.Observed() ||
		len(w.preflight())+len(w.tree.Requests) > 0 {
		t.Errorf("the decision is %+v, and the requests are %+v", d, w.tree.Requests)
	}
	w.on("app.read", "team/a", auto)
	w.on("app.read", "team/money/a", deny+"foreign_resource")
	w.on("app.write", "team/cases/1", ask+"other_teams_resource outside_recipe")
	w.wait(time.Hour)
	w.rule(`needs_human("observed") :- call_tool(_).`)
	w.on("app.write", "team/z", ask+"observed outside_recipe")
}

func TestCallsThatWaitForOneFolderShareARequest(t *testing.T) {
	w := newWorld(t)
	w.merge(func(p *rules.Policy) {
		p.Tools["fs.write"] = rules.Tool{Scope: "app:write", Access: rules.Write, Risk: rules.Medium, Resources: rules.Set{"file:{path}"}}
	})
	const waits = ask + "outside_recipe unlisted_resource"
	for i := range 3 {
		w.on("fs.write", fmt.Sprint("/srv/a/", i), waits)
	}
	if len(w.tree.Requests) != 1 || len(w.lastRequest().Grants) != 3 {
		t.Fatalf("the requests are %+v", w.tree.Requests)
	}
	w.approve()
	w.on("fs.write", "/srv/a/2", allow)
	w.on("fs.write", "/srv/a/3", waits)
	w.on("fs.write", "/srv/b/3", waits)
	if len(w.tree.Requests) != 3 {
		t.Errorf("the requests are %+v", w.tree.Requests)
	}
}
