package rules

import (
	"slices"
	"strings"
)

// Transition is what one call does to a session tree.
type Transition struct {
	Decision
	// Request is the one that an escalated call waits on. If there is none, RequestError says why.
	Request      *Request
	RequestError error
	// Asks is set if Request is new, or has gained a grant for this call.
	Asks bool
}

// Step is the one step behind every interface: it decides a call and, if that must wait, finds
// what to ask for. It changes nothing: [Tree.Apply] gives the new state. The session must be of the tree.
func (e *Engine) Step(tree *Tree, session *Session, call *Call, now Time) Transition {
	return e.Follow(tree, session, call, e.Decide(tree, session, call, now), now)
}

// Follow is the rest of [Engine.Step], for a call that has just been decided.
func (e *Engine) Follow(tree *Tree, session *Session, call *Call, decision Decision, now Time) Transition {
	next := Transition{Decision: decision}
	if decision.Outcome != Escalate || session.Imported { // an imported session ran elsewhere, so nobody can answer it
		return next
	}
	if pending := e.Pending(tree, session, call, &next.Decision, now); pending != nil {
		next.Request = new(*pending)
		return next
	}
	grant := e.Ask(session, call, &next.Decision, now)
	if open := e.openForFolder(tree, session, &grant, now); open != nil {
		next.Request, next.Asks = new(tree.Extended(*open, []Grant{grant})), true
		return next
	}
	request, err := tree.NewRequest(session, []Grant{grant}, FromCall, now)
	if err != nil {
		next.RequestError = err
		return next
	}
	next.Request, next.Asks = &request, true
	return next
}

// Apply moves the tree past a call: it spends what the call used, and opens what it asked for.
func (t *Tree) Apply(call *Call, next *Transition, now Time) {
	t.Spend(call.Tool, &next.Verdict, now)
	t.Usage.Add(&next.Verdict, now)
	if next.Asks {
		t.Open(*next.Request)
	}
	if next.Request != nil {
		t.Request(next.Request.ID).Blocking = true
	}
}

// maxJoinedGrants bounds the calls that share one request, so that a person can still read it.
const maxJoinedGrants = 20

// openForFolder returns the session's open request in which calls to the same tool wait for the same folder, or nil.
// A high-risk call is always answered alone.
func (e *Engine) openForFolder(tree *Tree, session *Session, grant *Grant, now Time) *Request {
	folder := e.Policy.FolderOf(grant.Resources)
	if folder == "" || e.Policy.Tools[grant.Tool].Risk == High {
		return nil
	}
	for i := range tree.Requests {
		open := &tree.Requests[i]
		if open.Origin != FromCall || open.Session != session.ID || open.StatusAt(now) != RequestOpen ||
			len(open.Grants) >= maxJoinedGrants {
			continue
		}
		first := &open.Grants[0]
		if first.Tool == grant.Tool && slices.Equal(first.Teams, grant.Teams) && e.Policy.FolderOf(first.Resources) == folder {
			return open
		}
	}
	return nil
}

// FolderOf returns the pattern of the folder that directly holds all of some files, or "" if they are not files or have none.
func (p *Policy) FolderOf(patterns Set) (folder string) {
	for _, pattern := range patterns {
		kind := KindOf(pattern)
		isFile := kind == fileKind || p.Kinds[kind].Form == "path"
		end := strings.LastIndexByte(pattern, '/')
		if !isFile || end <= len(kind)+1 || strings.HasSuffix(pattern, "**") || folder != "" && folder != pattern[:end] {
			return ""
		}
		folder = pattern[:end]
	}
	return folder
}
