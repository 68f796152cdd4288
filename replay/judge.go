package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/datalog"
)

// earlierCall is what is missing about a call that shares its budgets with an indeterminate one.
const earlierCall = "whether an earlier call spent the budget"

// judge compares the two readings of a call, before either is spent. It reports whether the rank moves, or may.
func (d *delta) judge(t *treePair, was, is *reading) (Move, bool) {
	move := Move{Tool: is.call.Tool, From: was.Outcome, To: is.Outcome}
	earlier, hasMoved := t.moved[move.Tool]
	ofMemory := d.causeInMemory(t, was, is)
	was.gap.Origins, is.gap.Origins = d.originsMatter(&t.was, was), d.originsMatter(&t.is, is)
	was.memoryUnknown, is.memoryUnknown = d.restsOnUncertain(&t.was, was), d.restsOnUncertain(&t.is, is)
	wasSure, isSure := t.was.sure(was), t.is.sure(is)
	switch from, to := was.Outcome.Rank(), is.Outcome.Rank(); {
	case (!wasSure || !isSure) && (hasMoved || ofMemory != Cause{} || from != to || !d.leavesAlone(was, is)):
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
	if !wasSure {
		move.From = Unknown
		d.noteUncertain(&t.was, was)
	}
	if !isSure {
		move.To = Unknown
		d.noteUncertain(&t.is, is)
	}
	if move.Shift != "" {
		move.Cause = d.causeOf(was, is, earlier.Cause, ofMemory)
		d.noteBudgets(t, is.session.Team, &move)
	}
	d.noteMemory(t, was, is, &move)
	return move, move.Shift != ""
}

// noteBudgets records a changed call for the later ones that share its budgets.
func (d *delta) noteBudgets(t *treePair, team string, move *Move) {
	if t.moved == nil {
		t.moved = map[string]Move{}
	}
	for _, tool := range d.toolsSharingBudgets(team, move.Tool) {
		if t.moved[tool].Shift != Indeterminate {
			t.moved[tool] = *move
		}
	}
}

// toolsSharingBudgets returns a tool, and those that may draw on one of its budgets in a team's sessions.
func (d *delta) toolsSharingBudgets(team, tool string) rules.Set {
	tools := []string{tool}
	for _, shared := range d.sharedBudgets[team] {
		if shared.Has(tool) {
			tools = append(tools, shared...)
		}
	}
	return rules.NewSet(tools...)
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
func (s *simulation) sure(r *reading) bool {
	switch {
	case r.gap.None() && !r.upstream && !r.memoryUnknown:
		return true
	case r.Outcome.Rank() != rules.Refused:
		return false
	case len(r.gap.Arguments) == 0 && !r.gap.Origins && !r.memoryUnknown || r.call.Fault != nil:
		return true // a schema, an upstream's definition or an argument can only refuse it once more
	case r.Outcome == rules.Repair:
		return !s.engine.HidesResources(r.call.Tool, r.gap) || s.engine.AlwaysDenies(s.tree, r.session, r.call.Tool, r.at)
	}
	// More resources and arguments take back no built-in denial, unless they make a step fit that lifts it, or supply an amount.
	clauses := s.engine.Rules()
	stands := func(i int) bool {
		head := clauses[i].Head
		switch {
		case !clauses[i].Trusted || head.Predicate != "deny":
			return false
		case head.Constants[0] == invalidAmount:
			return len(r.gap.Arguments) == 0
		case head.Constants[0] == limitReached:
			return !r.memoryUnknown
		}
		return !r.limitsUnknown && !r.gap.Origins || !readsSteps(&clauses[i], clauses)
	}
	return slices.ContainsFunc(r.Rules, stands) || s.engine.AlwaysDenies(s.tree, r.session, r.call.Tool, r.at)
}

// readsSteps reports whether a clause depends on which steps fit a call. A step can also open a protected file.
func readsSteps(clause *datalog.Rule, all []datalog.Rule) bool {
	return clause.Head.Constants[0] == rules.ProtectedFile ||
		slices.ContainsFunc(predicatesBehind(clause, all), func(predicate string) bool { return entryTypeOf[predicate] == "recipe" })
}

func (r *reading) missing() string {
	var parts []string
	if len(r.gap.Arguments) > 0 {
		parts = append(parts, "argument "+strings.Join(r.gap.Arguments, ", "))
	}
	if r.gap.Schema {
		parts = append(parts, "whether the arguments fit the schema")
	}
	if r.gap.Origins {
		parts = append(parts, "where its targets came from")
	}
	if r.memoryUnknown {
		parts = append(parts, "what an earlier call did")
	}
	if r.upstream {
		parts = append(parts, "the upstream's definition")
	}
	return strings.Join(parts, "; ")
}
