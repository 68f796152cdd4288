package rules_test

import (
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestAPolicyEditedInPlaceCompilesAfresh(t *testing.T) {
	edits := map[string]struct {
		edit func(*rules.Policy)
		want string
	}{
		"agent": {func(p *rules.Policy) {
			p.Agents["bot"] = rules.Agent{Trust: 80, Scopes: p.Agents["bot"].Scopes, Disabled: true}
		}, deny + "agent_untrusted"},
		"team":     {func(p *rules.Policy) { p.Teams["sales"] = rules.Team{} }, deny + "scope_exceeded"},
		"resource": {func(p *rules.Policy) { p.Resources["doc:team/a"] = rules.Resource{Team: "finance"} }, deny + "foreign_resource"},
		"step":     {func(p *rules.Policy) { p.Recipes["work"].Steps[0].Approval = rules.Human }, ask + "human_step"},
		"template": {func(p *rules.Policy) { p.Tools["app.read"].Resources[0] = "doc:{other}" }, repair},
		"rules":    {func(p *rules.Policy) { p.Rules["custom.mg"] = `deny("closed") :- call_tool(_).` }, deny + "closed"},
	}
	for name, c := range edits {
		for whose, policyOf := range map[string]func(callers *rules.Policy, e *rules.Engine) *rules.Policy{
			"the caller's": func(callers *rules.Policy, _ *rules.Engine) *rules.Policy { return callers },
			"the engine's": func(_ *rules.Policy, e *rules.Engine) *rules.Policy { return e.Policy },
		} {
			t.Run(whose+" "+name, func(t *testing.T) {
				w := newWorld(t)
				compile := func(p *rules.Policy) {
					engine, err := rules.Compile(p, w.engine)
					if err != nil {
						t.Fatal(err)
					}
					w.engine = engine
				}
				callers := w.engine.Policy.Clone()
				compile(callers)
				w.on("app.read", "team/a", auto)
				edited := policyOf(callers, w.engine)
				c.edit(edited)
				compile(edited)
				w.on("app.read", "team/a", c.want)
			})
		}
	}
}
