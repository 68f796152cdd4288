package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// earlierCall is what is missing about a call that shares its budgets with an indeterminate one.
const earlierCall = "whether an earlier call spent the budget"

// judge compares the two readings of a call, before either is spent. It reports whether the rank moves, or may.
func (d *delta) judge(t *treePair, was, is *reading, now rules.Time) (Move, bool) {
	move := Move{Tool: is.call.Tool, From: was.Outcome, To: is.Outcome}
	earlier, hasMoved := t.moved[move.Tool]
	wasSure, isSure := t.was.sure(was, now), t.is.sure(is, now)
	switch from, to := was.Outcome.Rank(), is.Outcome.Rank(); {
	case (!wasSure || !isSure) && (hasMoved || from != to || !d.leavesAlone(was, is)):
		move.Shift, move.Missing = Indeterminate, cmp.Or(is.missing(), was.missing())
	case earlier.Shift == Indeterminate && (from != rules.Refused || to != rules.Refused):
		move.Shift, move.Missing = Indeterminate, earlierCall
		wasSure, isSure = from == rules.Refused || earlier.From != Unknown, to == rules.Refused || earlier.To != Unknown
		if wasSure && isSure {
			move.Shift, move.Missing = shiftOf(from, to), ""
		}
	default:
		move.Shift = shiftOf(from, to)
	}
	if move.Shift == "" {
		return move, false
	}
	if !wasSure {
		move.From = Unknown
	}
	if !isSure {
		move.To = Unknown
	}
	move.Cause = d.causeOf(was, is, earlier.Cause)
	if t.moved == nil {
		t.moved = map[string]Move{}
	}
	if earlier.Shift != Indeterminate {
		t.moved[move.Tool] = move
	}
	return move, true
}

func shiftOf(from, to rules.Rank) Shift {
	switch {
	case to > from:
		return Gained
	case to < from:
		return Lost
	}
	return ""
}

// sure reports whether the call's rank is the same whatever was never recorded.
func (s *simulation) sure(r *reading, now rules.Time) bool {
	switch {
	case r.gap.None() && !r.upstream:
		return true
	case r.Outcome.Rank() != rules.Refused:
		return false
	case len(r.gap.Arguments) == 0 || r.call.Fault != nil:
		return true // a schema, an upstream's definition or an argument can only refuse it once more
	case r.Outcome == rules.Repair:
		return !s.engine.HidesResources(r.call.Tool, r.gap) || s.engine.AlwaysDenies(s.tree, r.session, r.call.Tool, now)
	}
	// More resources and arguments take back none of the built-in denials.
	clauses := s.engine.Rules()
	return slices.ContainsFunc(r.Rules, func(i int) bool { return clauses[i].Trusted && clauses[i].Head.Predicate == "deny" }) ||
		s.engine.AlwaysDenies(s.tree, r.session, r.call.Tool, now)
}

func (r *reading) missing() string {
	var parts []string
	if len(r.gap.Arguments) > 0 {
		parts = append(parts, "argument "+strings.Join(r.gap.Arguments, ", "))
	}
	if r.gap.Schema {
		parts = append(parts, "whether the arguments fit the schema")
	}
	if r.upstream {
		parts = append(parts, "the upstream's definition")
	}
	return strings.Join(parts, "; ")
}
