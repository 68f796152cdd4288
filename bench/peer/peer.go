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
}

// Judge is a policy engine. It answers whether the call is refused, waits or runs.
type Judge func(*Question) rules.Rank

// Host prepares calls for judges. It is safe for concurrent use.
type Host struct {
	engine    *rules.Engine // only to find the entry of a resource
	templates map[string][]rules.Template
	steps     map[[2]string][]*rules.Step // by recipe and tool, with folded resources
}

// State is what one session has spent. The zero value is that of a new session.
type State struct{ uses []use }

type use struct {
	step    *rules.Step
	ids     []string // of the grant that this use opened, if it did
	expires rules.Time
}

// NewHost indexes a valid policy.
func NewHost(engine *rules.Engine) *Host {
	h := &Host{engine: engine, templates: map[string][]rules.Template{}, steps: map[[2]string][]*rules.Step{}}
	for id, tool := range engine.Policy.Tools {
		for _, text := range tool.Resources {
			template, _ := rules.ParseTemplate(text) // it compiled
			h.templates[id] = append(h.templates[id], template)
		}
	}
	for name, recipe := range engine.Policy.Recipes {
		for _, step := range recipe.Steps {
			step.Resources = slices.Clone(step.Resources)
			for i, pattern := range step.Resources {
				step.Resources[i] = engine.Policy.Fold(pattern)
			}
			h.steps[[2]string{name, step.Tool}] = append(h.steps[[2]string{name, step.Tool}], &step)
		}
	}
	return h
}

// Decide decides a call with the judge, and charges it to the state if it runs.
// Of the call it reads only Tool, Arguments and Fault.
func (h *Host) Decide(judge Judge, state *State, session *rules.Session, call *rules.Call, now rules.Time) rules.Outcome {
	ids, malformed := h.resources(call)
	steps := h.steps[[2]string{session.Recipe, call.Tool}]
	open := state.openStep(steps, ids)
	q := Question{
		User: session.User, Team: session.Team, Agent: session.Agent(), Recipe: session.Recipe, Tool: call.Tool, OpenStep: open != nil,
		Consent: session.Scopes.Has(h.engine.Policy.Tools[call.Tool].Scope), Actions: session.Scopes.Has(rules.ActionsScope),
	}
	for _, value := range call.Values("amount") {
		q.Amount, _ = strconv.ParseInt(value.Text, 10, 64) // the workload's amounts are whole
	}
	rank := rules.Runs
	if len(ids) == 0 {
		rank = judge(&q)
	}
	for _, id := range ids {
		q.Resource = h.engine.Locate(id).Entry
		q.Unlisted, q.InStep = q.Resource == "", slices.ContainsFunc(steps, func(step *rules.Step) bool { return names(step, id) })
		rank = min(rank, judge(&q))
	}
	switch {
	case rank == rules.Refused:
		return rules.Deny
	case malformed:
		return rules.Repair
	case rank == rules.Waits:
		return rules.Escalate
	}
	return state.spend(open, ids, now)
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

func names(step *rules.Step, id string) bool {
	return slices.ContainsFunc(step.Resources, func(pattern string) bool { return rules.MatchGlob(pattern, id) })
}

func (s *State) openStep(steps []*rules.Step, ids []string) *rules.Step {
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

func (s *State) spend(step *rules.Step, ids []string, now rules.Time) rules.Outcome {
	for _, u := range s.uses {
		if u.step == step && now < u.expires && !slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(u.ids, id) }) {
			s.uses = append(s.uses, use{step: step})
			return rules.Allow
		}
	}
	s.uses = append(s.uses, use{step: step, ids: ids, expires: now.Add(step.TTL)})
	return rules.AutoApprove
}
