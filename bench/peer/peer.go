// Package peer decides the generated workload with other policy engines.
//
// Those engines keep no state and read no tool arguments, so a [Host] does that
// for them, as an application would, and puts each call to a [Judge] as questions.
// It covers what the workload uses: root sessions, and no human grants.
package peer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// Question is what a judge is told about a call and one of its resources. All
// else it looks up in its own copy of the policy.
type Question struct {
	User   string `json:"user"`
	Team   string `json:"team"`
	Agent  string `json:"agent"`
	Recipe string `json:"recipe"`
	Tool   string `json:"tool"`
	// Resource is the entry that describes the resource: "" if there is none, or the call names no resource.
	Resource string `json:"resource"`
	Unlisted bool   `json:"unlisted"`
	// Consent and Actions say whether the user consented to the tool's scope, and to actions:execute.
	Consent bool `json:"consent"`
	Actions bool `json:"actions"`
	// InStep is set if a step for the tool names this resource, and OpenStep if
	// an automatic one names them all and has calls left.
	InStep   bool  `json:"in_step"`
	OpenStep bool  `json:"open_step"`
	Amount   int64 `json:"amount"`
	// HasPrivate is set if the session, or the call through another resource, has read something private.
	HasPrivate bool `json:"has_private"`
	// Charged and Updates are what the limits would stand at after the call. They are zero if it adds nothing.
	Charged int64 `json:"charged"`
	Updates int64 `json:"updates"`
}

// Judge is a policy engine. It answers whether the call is refused, waits or runs.
type Judge func(*Question) rules.Rank

// Host prepares calls for judges. It is safe for concurrent use.
type Host struct {
	engine    *rules.Engine // only to find the entry of a resource
	templates map[string][]rules.Template
	steps     map[stepKey][]*step
}

// stepKey finds a tool's steps: by their recipe, or by their team if the recipe is a standing one.
type stepKey struct{ recipe, team, tool string }

// step has folded resources.
type step struct {
	rules.Step
	recipe string
}

// State is what one session has spent. The zero value is that of a new session.
type State struct {
	uses             []use
	hasPrivate       bool
	charged, updates int64
}

type use struct {
	step    *step
	tool    string
	ids     []string // of the grant that this use opened, if it did
	expires rules.Time
}

// NewHost indexes a valid policy.
func NewHost(engine *rules.Engine) *Host {
	h := &Host{engine: engine, templates: map[string][]rules.Template{}, steps: map[stepKey][]*step{}}
	for id, tool := range engine.Policy.Tools {
		for _, text := range tool.Resources {
			template, _ := rules.ParseTemplate(text) // it compiled
			h.templates[id] = append(h.templates[id], template)
		}
	}
	for name, recipe := range engine.Policy.Recipes {
		for _, listed := range recipe.Steps {
			folded := &step{Step: listed, recipe: name}
			folded.Resources = slices.Clone(listed.Resources)
			for i, pattern := range listed.Resources {
				folded.Resources[i] = engine.Policy.Fold(pattern)
			}
			for _, tool := range engine.Policy.ToolsOf(&listed) {
				key := stepKey{recipe: name, tool: tool}
				if recipe.Standing {
					key = stepKey{team: recipe.Team, tool: tool}
				}
				h.steps[key] = append(h.steps[key], folded)
			}
		}
	}
	return h
}

// Decide decides a call with the judge, and charges it to the state if it runs.
// Of the call it reads only Tool, Arguments and Fault.
func (h *Host) Decide(judge Judge, state *State, session *rules.Session, call *rules.Call, now rules.Time) rules.Outcome {
	ids, malformed := h.resources(call)
	steps := h.steps[stepKey{team: session.Team, tool: call.Tool}]
	steps = append(slices.Clip(steps), h.steps[stepKey{recipe: session.Recipe, tool: call.Tool}]...)
	open := state.openStep(steps, ids)
	q := Question{
		User: session.User, Team: session.Team, Agent: session.Agent(), Recipe: session.Recipe, Tool: call.Tool, OpenStep: open != nil,
		Consent: session.Scopes.Has(h.engine.Policy.Tools[call.Tool].Scope), Actions: session.Scopes.Has(rules.ActionsScope),
		HasPrivate: state.hasPrivate,
	}
	if open != nil {
		q.Recipe = open.recipe
	}
	for _, value := range call.Values("amount") {
		q.Amount, _ = strconv.ParseInt(value.Text, 10, 64) // the workload's amounts are whole
	}
	switch {
	case malformed:
	case strings.Contains(call.Tool, ".charge_"):
		q.Charged = state.charged + q.Amount
	case strings.Contains(call.Tool, ".update_"):
		q.Updates = state.updates + 1
	}
	rank, readsPrivate := h.judgeEach(judge, &q, steps, ids)
	switch {
	case rank == rules.Refused:
		return rules.Deny
	case malformed:
		return rules.Repair
	case rank == rules.Waits:
		return rules.Escalate
	}
	state.hasPrivate = state.hasPrivate || readsPrivate
	state.charged, state.updates = max(state.charged, q.Charged), max(state.updates, q.Updates)
	return state.spend(open, call.Tool, ids, now)
}

// judgeEach asks about each of a call's resources, and returns the strictest answer.
func (h *Host) judgeEach(judge Judge, q *Question, steps []*step, ids []string) (rank rules.Rank, readsPrivate bool) {
	if len(ids) == 0 {
		return judge(q), false
	}
	targets := make([]rules.Target, 0, 4)
	for _, id := range ids {
		targets = append(targets, h.engine.Locate(id))
	}
	rank, hadPrivate := rules.Runs, q.HasPrivate
	for i, id := range ids {
		q.Resource = targets[i].Entry
		q.Unlisted = q.Resource == ""
		q.InStep = slices.ContainsFunc(steps, func(step *step) bool { return names(step, id) })
		q.HasPrivate = hadPrivate || slices.ContainsFunc(targets, func(other rules.Target) bool { return other.Private && other.ID != id })
		rank = min(rank, judge(q))
		readsPrivate = readsPrivate || targets[i].Private
	}
	return rank, readsPrivate
}

// resources fills in the tool's templates. In the workload only a template's last argument is ever a list.
func (h *Host) resources(call *rules.Call) (ids []string, malformed bool) {
	for _, template := range h.templates[call.Tool] {
		stem := template.Prefix
		for i, slot := range template.Slots {
			values := call.Values(slot.Argument)
			if len(values) == 0 || slices.ContainsFunc(values, func(v rules.Value) bool { return strings.Contains(v.Text, "..") }) {
				return nil, true
			}
			if i < len(template.Slots)-1 {
				stem += values[0].Text + slot.Suffix
				continue
			}
			for _, value := range values {
				ids = append(ids, h.engine.Policy.Fold(stem+value.Text+slot.Suffix))
			}
		}
	}
	return ids, call.Fault != nil
}

func names(step *step, id string) bool {
	return slices.ContainsFunc(step.Resources, func(pattern string) bool { return rules.MatchGlob(pattern, id) })
}

func (s *State) openStep(steps []*step, ids []string) *step {
	for _, step := range steps {
		left := step.Calls
		for i := range s.uses {
			if s.uses[i].step == step {
				left--
			}
		}
		if step.Approval == rules.Auto && left > 0 && !slices.ContainsFunc(ids, func(id string) bool { return !names(step, id) }) {
			return step
		}
	}
	return nil
}

func (s *State) spend(step *step, tool string, ids []string, now rules.Time) rules.Outcome {
	for _, u := range s.uses {
		if u.step == step && u.tool == tool && now < u.expires &&
			!slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(u.ids, id) }) {
			s.uses = append(s.uses, use{step: step})
			return rules.Allow
		}
	}
	s.uses = append(s.uses, use{step: step, tool: tool, ids: ids, expires: now.Add(step.TTL)})
	return rules.AutoApprove
}
