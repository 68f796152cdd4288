package rules_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

// addSearch gives the world a tool app.search, with one automatic step.
func (w *world) addSearch(templates, step rules.Set, entries map[string]rules.Resource) {
	w.merge(func(p *rules.Policy) {
		p.Tools["app.search"] = rules.Tool{Scope: "app:read", Access: rules.Read, Risk: rules.Low, Resources: rules.NewSet(templates...)}
		p.Recipes["work"] = rules.Recipe{Team: "sales", Steps: []rules.Step{
			{Tool: "app.search", Resources: rules.NewSet(step...), Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: 100},
		}}
		for entry, resource := range entries {
			p.Resources[entry] = resource
		}
	})
}

func TestCallsThatReachEverything(t *testing.T) {
	type entries = map[string]rules.Resource
	templates, all := rules.Set{"code:{owner?*}/{repo?*}", "code:{query?any}"}, rules.Set{"code:**"}
	ours := entries{"code:**": {Team: "sales"}}
	scenarios(t, map[string]func(*world){
		"no step for less covers one": func(w *world) {
			w.addSearch(templates, rules.Set{"code:acme/**", "code:*", `code:\*\*`}, ours)
			for _, arguments := range []string{
				`{}`, `{"owner":"acme"}`, `{"repo":"api"}`, `{"owner":"acme","repo":""}`, `{"owner":"acme","repo":[]}`,
				`{"owner":null,"repo":"api"}`, `{"owner":"acme","repo":["api",""]}`,
			} {
				w.call("app.search", arguments, ask+"outside_recipe")
			}
			if grant := w.approve(); !slices.Equal(grant.Resources, all) {
				w.Errorf("the approver is asked for %v", grant.Resources)
			}
			w.call("app.search", `{}`, allow)
		},
		"a query may pick another place": func(w *world) {
			w.addSearch(templates, rules.Set{"code:acme/api"}, ours)
			search := func(query, want string) {
				call := w.read("app.search", `{"owner":"acme","repo":"api","query":"`+query+`"}`)
				if d := w.decide(call, strings.Replace(want, auto, allow, len(w.tree.Automatic))); d.Outcome == rules.Repair {
					w.Error(d.Fault)
				}
				if call.Values("query") != nil {
					w.Error("the query is recorded")
				}
			}
			for _, query := range []string{"", "crash on start", `is:open -label:\"won't fix\" in:title`, "TypeError: x is null", "created:>=2030-01-01"} {
				search(query, auto)
			}
			for _, query := range []string{
				"salary repo:acme/payroll", "ORG:acme", "user: ann", "(repo:acme/hr)", "is:repo:acme/hr", "ｒｅｐｏ：acme/hr", "in:#hr", "a OR b", "a) (b",
				"project = HR", "a NOT",
			} {
				search(query, ask+"outside_recipe")
			}
		},
		"a step for everything covers one": func(w *world) {
			w.addSearch(templates, all, ours)
			w.call("app.search", `{"query":"repo:acme/payroll"}`, auto)
		},
		"it has the limits of each entry inside": func(w *world) {
			w.addSearch(templates, all, entries{"code:acme/*": {Team: "sales"}})
			w.call("app.search", `{}`, ask+"unlisted_resource")
			w.addSearch(templates, all, entries{"code:**": {Team: "sales"}, "code:acme/keys": {Team: "sales", Restricted: true}})
			w.call("app.search", `{}`, ask+"restricted_resource")
			w.addSearch(templates, all, entries{"code:acme/keys": {Team: "support"}})
			w.call("app.search", `{}`, ask+"other_teams_resource")
			if teams := w.lastRequest().Grants[0].Teams; !slices.Equal(teams, rules.Set{"sales", "support"}) {
				w.Errorf("it is for %v to approve", teams)
			}
			w.addSearch(templates, all, entries{"code:acme/payroll": {Team: "finance"}})
			w.call("app.search", `{}`, deny+"foreign_resource")
			w.call("app.search", `{"owner":"acme","repo":"api"}`, auto)
		},
		"two stars in a value are still no glob": func(w *world) {
			w.on("app.read", "**", ask+"outside_recipe unlisted_resource")
			w.approve()
			w.on("app.read", "other", ask+"outside_recipe unlisted_resource")
		},
	})
}

func TestCallsThatNameNothing(t *testing.T) {
	optional := rules.Set{"doc:{path?}"}
	scenarios(t, map[string]func(*world){
		"a step for some resources does not cover one": func(w *world) {
			w.addSearch(optional, rules.Set{"doc:team/a"}, nil)
			w.call("app.search", `{}`, ask+"outside_recipe")
			w.approve()
			w.call("app.search", `{}`, allow)
		},
		"nor does a grant": func(w *world) {
			w.addSearch(optional, rules.Set{"doc:team/a"}, nil)
			w.on("app.search", "team/b", ask+"outside_recipe")
			w.approve()
			w.on("app.search", "", ask+"outside_recipe")
		},
		"a step for none, or for all, does": func(w *world) {
			w.addSearch(optional, nil, nil)
			w.call("app.search", `{}`, auto)
			w.addSearch(optional, rules.Set{"doc:**"}, nil)
			w.call("app.search", `{}`, auto)
		},
		"a call without addresses reaches nobody": func(w *world) {
			w.merge(func(p *rules.Policy) { p.Kinds["to"] = rules.Kind{Form: rules.EmailForm} })
			w.addSearch(rules.Set{"to:{cc?}"}, rules.Set{"to:*@acme.example"}, nil)
			w.call("app.search", `{}`, auto)
		},
		"one that format 1 recorded is decided as it was": func(w *world) {
			w.addSearch(optional, rules.Set{"doc:team/a"}, nil)
			w.decide(&rules.Call{Tool: "app.search"}, auto)
		},
		"replay reads it again under other templates": func(w *world) {
			w.addSearch(optional, rules.Set{"doc:team/a"}, nil)
			recorded, readBy := w.read("app.search", `{}`), w.engine
			w.addSearch(rules.Set{"doc:{path?*}"}, rules.Set{"doc:team/a"}, nil)
			call, gap := w.engine.Reread(recorded, readBy)
			w.decide(call, deny+"foreign_resource")
			if call.Bare || !gap.None() {
				w.Errorf("got %+v with %+v", call, gap)
			}
		},
	})
}
