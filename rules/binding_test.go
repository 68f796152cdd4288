package rules_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scopememory/scopememory/rules"
)

func TestAnApprovalBindsWhatWasShown(t *testing.T) {
	const shown, forced = `{"path":"team/z","branch":"feature"}`, `{"path":"team/z","branch":"release","force":true}`
	scenarios(t, map[string]func(*world){
		"a grant for one write covers only that call, however its keys are ordered": func(w *world) {
			w.call("app.write", shown, ask+"outside_recipe")
			w.approve()
			w.call("app.write", forced, ask+"outside_recipe")
			w.call("app.write", `{ "branch":"feature", "path":"team/z" }`, allow)
		},
		"another call does not wait on its request": func(w *world) {
			w.call("app.write", shown, ask+"outside_recipe")
			w.call("app.write", forced, ask+"outside_recipe")
			if len(w.tree.Requests) != 2 {
				w.Errorf("the requests are %+v", w.tree.Requests)
			}
		},
		"a human step for one write is bound too": func(w *world) {
			w.editStep(3, func(s *rules.Step) { s.Calls = 1 })
			w.call("app.send", shown, ask+"human_step")
			w.approve()
			w.call("app.send", forced, ask+"human_step")
			w.call("app.send", shown, allow)
		},
		"the free arguments are those that name no resource": func(w *world) {
			w.merge(func(p *rules.Policy) {
				tool := p.Tools["app.ticket"]
				tool.InputSchema = `{"properties":{"force":{},"ref":{"properties":{"id":{},"kind":{}}},"options":{"properties":{"deep":{}}}}}`
				p.Tools["app.ticket"] = tool
			})
			if free := w.engine.FreeArguments(&rules.Grant{Tool: "app.ticket"}); !slices.Equal(
				free,
				rules.Set{"force", "options", "ref.kind"},
			) {
				w.Errorf("it leaves free %v", free)
			}
		},
	})
}

func TestASessionThatIsOverAsksForNothing(t *testing.T) {
	fill := func(w *world) {
		for i := range rules.MaxOpenRequests {
			w.on("app.write", fmt.Sprint("team/x", i), ask+"outside_recipe")
		}
	}
	setStatus := func(w *world, id string, status rules.Status) {
		w.tree.SetStatus(id, status)
		w.tree.ExpireAbandonedRequests(w.now)
	}
	rootMayAsk := func(w *world) {
		w.session = w.tree.Root()
		w.on("app.write", "team/x0", ask+"outside_recipe")
		if last := w.lastRequest(); last.Session != "s1" || w.tree.Requests[0].StatusAt(w.now) != rules.RequestExpired {
			w.Errorf("the first request is %+v, and the last %+v", w.tree.Requests[0], last)
		}
	}
	scenarios(t, map[string]func(*world){
		"a revoked child's descendant": func(w *world) {
			w.child("bot", nil)
			child := w.session.ID
			w.child("bot", nil)
			fill(w)
			setStatus(w, child, rules.Revoked)
			rootMayAsk(w)
		},
		"a child whose time is up": func(w *world) {
			child, _ := w.engine.Child(w.tree, w.session, "bot", nil, rules.Duration(time.Minute), w.now)
			w.tree.Add(child)
			w.session = w.tree.Session(child.ID)
			fill(w)
			w.wait(time.Minute)
			rootMayAsk(w)
		},
		"a paused child's requests, and the root's, stay open": func(w *world) {
			w.on("app.write", "team/x", ask+"outside_recipe")
			w.child("bot", nil)
			w.on("app.write", "team/y", ask+"outside_recipe")
			setStatus(w, w.session.ID, rules.Paused)
			if w.lastRequest().StatusAt(w.now) != rules.RequestOpen {
				w.Error("a pause closed a request")
			}
			setStatus(w, w.session.ID, rules.Ended)
			if w.tree.Requests[0].StatusAt(w.now) != rules.RequestOpen {
				w.Error("a child's end closed the root's request")
			}
		},
	})
}
