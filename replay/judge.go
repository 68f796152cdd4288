package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/replay/internal/policydiff"
	"github.com/scopememory/scopememory/rules"
)

// earlierCall is what is missing about a call that shares its budgets with an indeterminate one.
const earlierCall = "whether an earlier call spent the budget"

// judge compares the two readings of a call, before either is spent. It reports whether the rank moves, or may.
func (d *delta) judge(t *twin, was, is *reading, now rules.Time) (Move, bool) {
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
	move.Cause = d.blame(was, is, earlier.Cause)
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

// leavesAlone reports whether nothing that the change edits bears on a call, so
// that both policies decide it alike whatever its missing input was.
func (d *delta) leavesAlone(was, is *reading) bool { return len(d.suspects(was, is)) == 0 }

// suspects lists the changed entries that bear on a call, most particular first.
func (d *delta) suspects(was, is *reading) []Cause {
	var found []Cause
	add := func(changed bool, kind, name string) {
		if changed {
			found = append(found, Cause{kind, name})
		}
	}
	tool, session := is.call.Tool, is.session
	fired := cmp.Or(firedClause(d.candidate, d.addedRules, is), firedClause(d.base, d.removedRules, was))
	add(fired != "", "rule", fired)
	add(d.tools[tool] && (!decidesAlike(d.base, d.candidate, tool) || was.upstream != is.upstream), "tool", tool)
	entry := d.changedResource(was, is)
	add(entry != "", "resource", entry)
	add(d.changesSteps(was.session, session, tool), "recipe", d.changedRecipe(was.session, session))
	add(d.users[session.User], "user", session.User)
	for _, agent := range session.Agents {
		add(d.agents[agent], "agent", agent)
	}
	add(d.teams[session.Team], "team", session.Team)
	old, next := d.base.CredentialFor(session.Team, tool), d.candidate.CredentialFor(session.Team, tool)
	add(d.base.Policy.Credentials[old].Class != d.candidate.Policy.Credentials[next].Class, "credential", cmp.Or(next, old))
	if d.rules && fired == "" {
		open := d.openClause(tool, was.session, session)
		add(open != "", "rule", open)
	}
	return found
}

// decidesAlike reports whether two entries of a tool differ at most in their description.
func decidesAlike(base, candidate *rules.Engine, id string) bool {
	old, existed := base.Policy.Tools[id]
	next, exists := candidate.Policy.Tools[id]
	old.Description = next.Description
	return existed == exists && old.Equal(next)
}

// firedClause returns the place of a changed clause in a call's derivation, or "".
func firedClause(engine *rules.Engine, changed []bool, r *reading) string {
	for _, i := range r.Rules {
		if changed[i] {
			return policydiff.Place(&engine.Rules()[i])
		}
	}
	return ""
}

// changedResource returns the entry of one of the call's resources that the policies describe differently, or "".
func (d *delta) changedResource(was, is *reading) string {
	if len(d.resourceKinds) == 0 {
		return ""
	}
	for _, file := range is.call.Protected {
		for _, entry := range d.secretFiles {
			if slices.ContainsFunc(file.Names, func(name string) bool { return strings.HasSuffix(entry, rules.QuoteGlob(name)) }) {
				return entry
			}
		}
	}
	for _, target := range slices.Concat(is.Targets, was.Targets) {
		old, next := d.base.LocateFor(is.call.Tool, target.ID), d.candidate.LocateFor(is.call.Tool, target.ID)
		sameOwners := slices.Equal(old.Teams, next.Teams) && old.PartlyUnowned == next.PartlyUnowned
		if old.ID != next.ID || old.Restricted != next.Restricted || old.External != next.External || !sameOwners {
			if next.Everything { // any entry of the kind may be the cause
				return anyOfKind(target.ID)
			}
			if _, kept := d.candidate.Policy.Resources[old.Entry]; old.Entry != "" && !kept {
				return old.Entry
			}
			return cmp.Or(next.Entry, old.Entry, anyOfKind(target.ID))
		}
	}
	if len(is.Targets) > 0 && !slices.Equal(was.Resources, is.Resources) && !d.tools[is.call.Tool] {
		return anyOfKind(is.Targets[0].ID)
	}
	if kind := d.reformedKind(is.call.Tool); kind != "" && (was.call.Bare != is.call.Bare || was.Outcome != is.Outcome) {
		return anyOfKind(kind)
	}
	if d.candidate.HidesResources(is.call.Tool, is.gap) && d.namesChangedKind(is.call.Tool) {
		return "(not recorded)"
	}
	return ""
}

// reformedKind returns a kind that the tool names and whose form differs, or "".
func (d *delta) reformedKind(tool string) string {
	for _, template := range d.candidate.Policy.Tools[tool].Resources {
		if kind := rules.KindOf(template); d.base.Policy.Kinds[kind].Form != d.candidate.Policy.Kinds[kind].Form {
			return kind
		}
	}
	return ""
}

func anyOfKind(id string) string { return rules.KindOf(id) + ":*" }

// changesSteps reports whether the session's recipe treats a tool differently under the two policies.
func (d *delta) changesSteps(was, is *rules.Session, tool string) bool {
	if was.Recipe != is.Recipe || !d.recipes[is.Recipe] || !d.recipeTeams[is.Team] {
		return was.Recipe != is.Recipe
	}
	forTool := func(recipe rules.Recipe) rules.Recipe {
		recipe.Goals, recipe.Deprecated = nil, false
		recipe.Steps = slices.DeleteFunc(slices.Clone(recipe.Steps), func(step rules.Step) bool { return step.Tool != tool })
		return recipe
	}
	return !policydiff.SameRecipe(forTool(d.base.Policy.Recipes[is.Recipe]), forTool(d.candidate.Policy.Recipes[is.Recipe]))
}

// changedRecipe returns the one of a session's two recipes that the change edits.
func (d *delta) changedRecipe(was, is *rules.Session) string {
	if d.recipes[is.Recipe] {
		return is.Recipe
	}
	return was.Recipe
}

// decidedBy lists, for each built-in reason, the types of entry that can give or lift it.
var decidedBy = map[string]string{
	"not_a_member": "user", "capability_missing": "user tool", "foreign_resource": "resource user",
	"agent_untrusted": "agent", "low_trust_write": "agent tool", "scope_exceeded": "team agent tool",
	"unknown_tool": "tool", "admin_tool": "tool", "high_risk": "tool", "invalid_arguments": "tool", "tool_changed": "tool",
	"unlisted_resource": "resource", "other_teams_resource": "resource", "restricted_resource": "resource", "external_resource": "resource",
	"external_write": "resource recipe", "credential_not_listed": "credential recipe",
	"outside_recipe": "recipe", "human_step": "recipe", "budget_spent": "recipe",
}

// blame picks the cause of a move: of the changed entries that bear on the call,
// the first that accounts for why it gets less far under one of the policies.
func (d *delta) blame(was, is *reading, earlier Cause) Cause {
	suspects, lower := d.suspects(was, is), is
	if was.Outcome.Rank() < is.Outcome.Rank() {
		lower = was
	}
	for _, suspect := range suspects {
		if slices.ContainsFunc(lower.Reasons, func(reason string) bool {
			return strings.Contains(cmp.Or(decidedBy[reason], "rule"), suspect.Type)
		}) {
			return suspect
		}
	}
	if len(suspects) > 0 {
		return suspects[0]
	}
	// Only the tree's state differs: an earlier call or request went another way.
	return cmp.Or(earlier, Cause{"tool", is.call.Tool})
}
