package rules_test

import (
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestProtectedFiles(t *testing.T) {
	const blocked = deny + rules.ProtectedFile
	list := func(w *world, entries ...string) {
		w.merge(func(p *rules.Policy) {
			for _, entry := range entries {
				p.Resources[entry] = rules.Resource{Team: "sales"}
			}
		})
	}
	addStep := func(w *world, approval rules.Approval, resource string) {
		w.merge(func(p *rules.Policy) {
			recipe := p.Recipes["work"]
			step := rules.Step{Tool: "app.read", Resources: rules.Set{resource}, Approval: approval, TTL: rules.DefaultTTL, Calls: 1}
			recipe.Steps = append([]rules.Step{step}, recipe.Steps...)
			p.Recipes["work"] = recipe
		})
	}
	scenarios(t, map[string]func(*world){
		"a glob opens none": func(w *world) {
			list(w, "doc:team/.env*", "doc:team/**/.env")
			addStep(w, rules.Auto, "doc:team/.en?")
			w.on("app.read", "team/.env", blocked)
			w.on("app.read", "team/.env.example", auto)
		},
		"an entry opens its own": func(w *world) {
			list(w, "doc:team/.env", `doc:team/\[id\]/.env`)
			w.on("app.read", "team/.env", auto)
			w.on("app.read", "team/[id]/.env", auto)
			w.on("app.read", "team/a/.env", blocked)
			w.call("app.read", `{"path":"team/.env","attachment":".env"}`, blocked)
		},
		"nothing opens the repository": func(w *world) {
			list(w, "doc:team/.smctl/.env")
			addStep(w, rules.Auto, "doc:team/.smctl/.env")
			w.on("app.read", "team/.smctl/.env", blocked)
		},
		"a step opens it on its own terms": func(w *world) {
			addStep(w, rules.Human, "doc:team/.env")
			w.on("app.read", "team/.env", ask+"human_step")
			w.approve()
			w.on("app.read", "team/.env", allow)
			w.on("app.write", "team/.env", blocked)
		},
		"a grant opens none": func(w *world) {
			list(w, "doc:other/.env")
			w.on("app.read", "other/.env", ask+"outside_recipe")
			w.approve()
			w.merge(func(p *rules.Policy) { delete(p.Resources, "doc:other/.env") })
			w.on("app.read", "other/.env", blocked)
		},
	})
}
