package grants

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/origins"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// maxRequestTargets bounds the origins that one request keeps. The least trusted stay.
const maxRequestTargets = 40

// needsOrigins reports whether a call to a tool is traced. Most reads are not, and so cost nothing more.
func needsOrigins(engine *rules.Engine, id string) bool {
	tool, known := engine.Policy.Tools[id]
	return known && (tool.Access != rules.Read || tool.OpenWorld || engine.ReadsOrigins(id))
}

// trace gives a call that has just been read its origins, if it needs them.
func (r *reading) trace() {
	if !needsOrigins(r.engine, r.call.Tool) || r.goal == nil || r.call.Fault != nil && !r.call.Fault.Schema {
		return
	}
	if r.arguments == nil {
		r.arguments = origins.ReadArguments(r.attempt.Arguments)
	}
	resources, _ := r.engine.Resources(&r.call)
	call := origins.Call{Goal: *r.goal, Tool: r.call.Tool, Resources: resources, Arguments: r.arguments}
	r.memories.With(r.root, func(memory *origins.Memory) { r.call.Origins = memory.Trace(r.engine.Policy, call) })
}

// goalOf returns the signed goal of a session.
func (s *Reader) goalOf(ctx context.Context, sessionID string) (goal string, err error) {
	err = s.View(ctx, sessionID, func(current *SessionState) error {
		goal = current.Session.Goal
		return nil
	})
	return goal, err
}

// noteWrite remembers what a write that is about to run holds, so that reading it back cannot improve it.
func (r *reading) noteWrite() {
	if r.engine.Policy.Tools[r.call.Tool].Access == rules.Read {
		return
	}
	if r.arguments == nil {
		r.arguments = origins.ReadArguments(r.attempt.Arguments)
	}
	r.memories.With(r.root, func(memory *origins.Memory) { memory.Wrote(r.arguments) })
}

// NoteResult remembers what a server returned for an allowed call. It is only for results that the daemon
// itself received: what a caller reports of one could be made up. Neither slice may change afterwards.
func (s *Service) NoteResult(allowed *Result, arguments, result []byte) {
	read := origins.ResultOf(allowed.Snapshot.Policy, allowed.Tool, allowed.Resources, arguments, result)
	s.memories.Read(rules.RootOf(allowed.Session.ID), read)
}

// NoteUntrusted labels a session's tree, before the agent is given a reply that anyone may have written. Its names count as text.
func (s *Service) NoteUntrusted(ctx context.Context, sessionID, cause string, reply any) error {
	text, err := json.Marshal(reply, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := s.Label(ctx, sessionID, rules.UntrustedLabel, cause); err != nil {
		return err
	}
	s.memories.With(rules.RootOf(sessionID), func(memory *origins.Memory) { memory.ReadJSONAsText(text) })
	return nil
}

// originsOfWaiting returns the origins of a call that must wait. A read is traced only now, for its approver.
func (s *Service) originsOfWaiting(current *SessionState, call *rules.Call, resources rules.Set) []rules.TargetOrigin {
	if call.Origins != nil {
		return call.Origins.Targets
	}
	return s.originsOf(current, call.Tool, resources)
}

// originsOfGrants returns the origins of the resources that some grants name outright.
func (s *Service) originsOfGrants(current *SessionState, grants []rules.Grant) (targets []rules.TargetOrigin) {
	for _, grant := range grants {
		var ids []string
		for _, pattern := range grant.Resources {
			if id := rules.UnquoteGlob(pattern); rules.QuoteGlob(id) == pattern {
				ids = append(ids, current.Policy.Fold(id))
			}
		}
		targets = append(targets, s.originsOf(current, grant.Tool, ids)...)
	}
	return targets
}

func (s *Service) originsOf(current *SessionState, tool string, resources []string) (targets []rules.TargetOrigin) {
	call := origins.Call{Goal: current.Session.Goal, Tool: tool, Resources: resources, Arguments: &origins.Arguments{}}
	s.memories.With(current.State.Root().ID, func(memory *origins.Memory) { targets = memory.Trace(current.Policy, call).Targets })
	return targets
}

// addTargets tells a request of more targets, and reports whether it gained a warning.
// A resource keeps the origin with which it was first asked for, unless it has since been seen in free text.
func addTargets(request *rules.Request, more []rules.TargetOrigin) (gainedWarning bool) {
	before := request.Targets
	targets := slices.Clone(before)
	for _, target := range more {
		at := slices.IndexFunc(targets, func(known rules.TargetOrigin) bool {
			return known == target || known.Resource != "" && known.Resource == target.Resource
		})
		if at < 0 {
			targets = append(targets, target)
		} else if target.Origin == rules.FromText {
			targets[at] = target
		}
	}
	targets = proofs.LeastTrustedFirst(targets)
	request.Targets = slices.Clone(targets[:min(len(targets), maxRequestTargets)])
	return slices.ContainsFunc(request.Targets, func(target rules.TargetOrigin) bool {
		return target.Origin == rules.FromText && !slices.Contains(before, target)
	})
}
