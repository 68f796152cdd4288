package replay

import (
	"cmp"
	"slices"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// simulation is one session tree as it would have gone under one policy.
type simulation struct {
	engine *rules.Engine
	tree   *rules.Tree
	// drewOn holds the step that stands in for each automatic grant of the recorded tree.
	drewOn []standIn
}

type standIn struct{ grant, step string }

// addChild passes on what the parent has under this policy.
func (s *simulation) addChild(child rules.Session) {
	if parent := s.tree.Session(child.Parent); parent != nil {
		child.Recipe = parent.Recipe
		if child.ScopesNamed {
			child.Scopes = slices.DeleteFunc(slices.Clone(child.Scopes), func(scope string) bool { return !parent.Scopes.Has(scope) })
		} else {
			child.Scopes = parent.Scopes
		}
	}
	s.tree.Add(child)
}

// reading is one recorded call as one policy sees it.
type reading struct {
	session *rules.Session
	call    *rules.Call
	gap     rules.Gap
	// upstream is set if the upstream's definition differed from the one then
	// reviewed, and nobody knows whether it is the one that this policy has.
	upstream bool
	rules.Decision
}

// decide decides a recorded call, which readBy read, and changes nothing.
func (s *simulation) decide(r *reading, record *proofs.Record, readBy *rules.Engine) {
	r.session, r.call, r.gap, r.upstream = s.tree.Session(record.Decision.Session), &record.Decision.Call, rules.Gap{}, false
	if readBy != s.engine {
		r.call, r.gap = s.engine.Reread(r.call, readBy)
	}
	if r.call.ToolChanged {
		then, now := readBy.Policy.Tools[r.call.Tool], s.engine.Policy.Tools[r.call.Tool]
		if r.upstream = then.Description != now.Description || then.InputSchema != now.InputSchema; r.upstream {
			r.call = new(*r.call)
			r.call.ToolChanged = false
		}
	}
	r.Decision = s.engine.Decide(s.tree, r.session, r.call, record.At)
}

// settle spends a decided call or has it wait, and reports whether that asks a person anew.
func (s *simulation) settle(r *reading, record *proofs.Record) (asks bool) {
	s.tree.Spend(r.call.Tool, &r.Verdict, record.At)
	if recorded := &record.Decision.Verdict; recorded.Outcome == rules.AutoApprove {
		s.drewOn = append(s.drewOn, standIn{recorded.Use.Grant, cmp.Or(r.Use.Step, recorded.Use.Step)})
	}
	if r.Outcome != rules.Escalate {
		return false
	}
	if r.session.Imported {
		return true // it requests nothing, but would have needed a person
	}
	request, isNew, _ := s.engine.Escalate(s.tree, r.session, r.call, &r.Decision, record.At) // past the limit the call just waits
	if isNew {
		s.tree.Open(request)
	}
	return isNew
}

// preflight reports whether a session's preflight opens a request.
func (s *simulation) preflight(id string, now rules.Time) bool {
	session := s.tree.Session(id)
	if session == nil || session.Imported {
		return false
	}
	return s.ask(session, s.engine.Preflight(s.tree, session, now), rules.FromPreflight, now)
}

func (s *simulation) ask(session *rules.Session, grants []rules.Grant, origin rules.Origin, now rules.Time) bool {
	if session == nil || len(grants) == 0 {
		return false
	}
	request, err := s.tree.NewRequest(session, grants, origin, now)
	if err == nil {
		s.tree.Open(request)
	}
	return err == nil
}

// answer applies a recorded answer to the open requests for the access that it
// was about. What else those requests ask for stays open: nobody was asked that.
func (s *simulation) answer(asked []rules.Grant, answer *proofs.Answer, now rules.Time) {
	asked = slices.Clone(asked)
	for i := range len(s.tree.Requests) {
		request := s.tree.Requests[i]
		if request.StatusAt(now) != rules.RequestOpen {
			continue
		}
		var answered, others []rules.Grant
		for _, ask := range request.Grants {
			same := slices.IndexFunc(asked, func(g rules.Grant) bool { return g.SameAccess(&ask) })
			if same < 0 {
				others = append(others, ask)
				continue
			}
			s.grant(&ask, &asked[same], answer)
			answered, asked = append(answered, ask), slices.Delete(asked, same, same+1)
		}
		if len(answered) == 0 {
			continue
		}
		s.tree.Requests[i].Grants = answered
		s.tree.Close(request.ID, answer.Status, answer.Reason, now)
		if len(others) > 0 {
			request.ID, request.Grants = request.ID+"+", others
			s.tree.Open(request)
		}
	}
}

// grant gives what this policy asks for, unless the approver gave less than was
// asked at the time. It keeps the recorded id, by which a revocation names it.
func (s *simulation) grant(ask, recordedAsk *rules.Grant, answer *proofs.Answer) {
	i := slices.IndexFunc(answer.Grants, func(g rules.Grant) bool { return g.ID == recordedAsk.ID })
	if answer.Status != rules.RequestApproved || i < 0 {
		return
	}
	granted := answer.Grants[i]
	if granted.Calls >= recordedAsk.Calls || ask.Calls < granted.Calls {
		granted.Calls = ask.Calls
	}
	if granted.TTL >= recordedAsk.TTL || ask.TTL < granted.TTL {
		granted.TTL = ask.TTL
	}
	s.tree.Approved = append(s.tree.Approved, granted)
	slices.SortFunc(s.tree.Approved, func(a, b rules.Grant) int { return cmp.Compare(a.ID, b.ID) })
}

func (s *simulation) setStatus(change *proofs.Change) {
	id := change.ID
	if i := slices.IndexFunc(s.drewOn, func(in standIn) bool { return in.grant == id }); i >= 0 {
		id = s.drewOn[i].step
	}
	s.tree.SetStatus(id, change.Status)
}

// twin is one session tree under both policies.
type twin struct {
	was, is simulation
	// selected is set if the tree passes the filter, and simulated if its calls are decided again.
	selected, simulated bool
	// asked holds the grants of the recorded requests that are still open, as first asked.
	asked map[string][]rules.Grant
	// moved holds, by tool, the latest changed call. Later calls share its budgets.
	moved map[string]Move
}

// apply takes a record that is not a decision, and reports under which policies it asks a person.
func (t *twin) apply(record *proofs.Record) (wasAsked, isAsked bool) {
	switch {
	case record.Session != nil:
		t.was.addChild(*record.Session)
		t.is.addChild(*record.Session)
	case record.Preflight != nil:
		return t.was.preflight(record.Preflight.Session, record.At), t.is.preflight(record.Preflight.Session, record.At)
	case record.Request != nil:
		t.request(record.Request, record.At)
	case record.Answer != nil:
		t.was.answer(t.asked[record.Answer.Request], record.Answer, record.At)
		t.is.answer(t.asked[record.Answer.Request], record.Answer, record.At)
		delete(t.asked, record.Answer.Request)
	case record.Change != nil:
		t.was.setStatus(record.Change)
		t.is.setStatus(record.Change)
	}
	return false, false
}

// request notes what people were asked. The policy's own requests arise again
// from preflights and calls; those that it did not cause are taken as recorded.
func (t *twin) request(request *rules.Request, now rules.Time) {
	known := t.asked[request.ID]
	added := slices.DeleteFunc(slices.Clone(request.Grants), func(grant rules.Grant) bool {
		return slices.ContainsFunc(known, func(g rules.Grant) bool { return g.ID == grant.ID })
	})
	if t.asked == nil {
		t.asked = map[string][]rules.Grant{}
	}
	t.asked[request.ID] = append(known, added...)
	if request.Origin == rules.FromAgent || request.Origin == rules.FromPrediction {
		t.was.ask(t.was.tree.Session(request.Session), added, request.Origin, now)
		t.is.ask(t.is.tree.Session(request.Session), added, request.Origin, now)
	}
}
