package console

import (
	"slices"

	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/replay/widening"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// The sections of a policy whose entries all teams share, and those whose entries teams own. Any other is for reviewers alone.
var (
	sharedSections = rules.NewSet("governance", "agents", "kinds", "tools", "limits", "rules")
	ownedSections  = rules.NewSet("teams", "users", "resources", "credentials", "recipes", "tests")
)

// seesProposal admits reviewers, authors, and the teams whose own entries it changes.
func (w viewer) seesProposal(r *review.Review) bool {
	if w.Reviewer || r.Authors.Has(w.user) {
		return true
	}
	w = w.alsoUnder(r.Candidate)
	return r.Diff != nil && slices.ContainsFunc(r.Diff.Changes, func(change widening.Change) bool {
		return slices.ContainsFunc(w.owners(change.Section, change.Name), w.seesTeam)
	})
}

// seesWhole reports whether no part of a proposal's changes is hidden. Only then may the person merge it.
func (w viewer) seesWhole(r *review.Review) bool {
	if w.Reviewer {
		return true
	}
	if r.Diff == nil {
		return false
	}
	_, withheld := w.alsoUnder(r.Candidate).changes(r.Diff.Changes)
	return withheld == 0
}

// seesEntry reports whether the viewer may see an entry both before and after a proposal.
func (w viewer) seesEntry(section, name string) bool {
	owners := w.owners(section, name)
	switch {
	case !ownedSections.Has(section):
		return sharedSections.Has(section)
	case section == "users": // who may be in several teams at once
		return !w.areOthers(owners)
	}
	return len(kept(owners, w.seesTeam)) == len(owners)
}

// changes returns those that the viewer may see, and counts those that are left out or shown in part.
func (w viewer) changes(all []widening.Change) (shown []widening.Change, withheld int) {
	for _, whole := range all {
		change := whole
		switch {
		case w.seesEntry(change.Section, change.Name):
			change.Text, change.Diff = w.text(change.Text, w.resourcesOfRecipe(change.Name)...), w.text(change.Diff)
			if change.Section == "rules" { // a rule may name any team's things, in any spelling
				change.Diff = ""
			}
			shown = append(shown, change)
		case slices.ContainsFunc(w.owners(change.Section, change.Name), w.seesTeam):
			change = widening.Change{
				Section: change.Section, Name: change.Name, Effect: widening.UnknownEffect,
				Text: change.Name + " passes to or from another team",
			}
			if !slices.Contains(shown, change) {
				shown = append(shown, change)
			}
		default:
			change = widening.Change{}
		}
		if change != whole {
			withheld++
		}
	}
	return shown, withheld
}

func (w viewer) resourcesOfRecipe(name string) (patterns []string) {
	for _, snapshot := range w.policies {
		for _, step := range snapshot.Policy.Recipes[name].Steps {
			patterns = append(patterns, step.Resources...)
		}
	}
	return patterns
}

// seesExample looks at its calls too, since a user of two teams may reach one team's resources from the other's session.
func (w viewer) seesExample(example widening.Example) bool {
	if !w.seesTeam(example.Session.Team) || !w.seesEntry(example.Section, example.Name) {
		return false
	}
	calls := []widening.ExampleCall{example.Call}
	for _, step := range example.Earlier {
		calls = append(calls, step.Call)
	}
	for _, snapshot := range w.policies {
		for _, sent := range calls {
			call := snapshot.Read(sent.Tool, []byte(sent.Arguments), nil)
			ids, _ := snapshot.Resources(&call)
			if slices.ContainsFunc(ids, w.hidesResource) {
				return false
			}
		}
	}
	return w.text(example.Text) == example.Text
}

func (w viewer) seesPower(power widening.Power) bool {
	return (power.Team == "" || w.seesTeam(power.Team)) && w.seesEntry(power.Section, power.Name) && w.text(power.Text) == power.Text
}

func (w viewer) approval(a review.Approval) review.Approval {
	a.User = w.name(a.User)
	return a
}

// standing hides other teams' people and entries in what a review says about approvals.
func (w viewer) standing(whole *review.Review) *review.Review {
	r := *whole
	var entries []string
	if r.Diff != nil {
		for _, change := range r.Diff.Changes {
			entries = append(entries, change.Name)
		}
	}
	r.Authors, r.Missing = w.names(r.Authors), w.text(r.Missing)
	r.Objections = mapped(r.Objections, func(objection string) string { return w.text(objection, entries...) })
	r.Approvals = mapped(r.Approvals, w.approval)
	r.Void = mapped(r.Void, func(void review.VoidApproval) review.VoidApproval {
		return review.VoidApproval{User: w.name(void.User), Why: w.text(void.Why)}
	})
	if r.Rejection != nil {
		r.Rejection = new(*r.Rejection)
		r.Rejection.User, r.Rejection.Reason = w.name(r.Rejection.User), w.text(r.Rejection.Reason)
	}
	return &r
}

// proposalRow keeps what people wrote about a proposal from those who see only part of it, unless they wrote it.
func (w viewer) proposalRow(row proposalRow) proposalRow {
	w = w.alsoUnder(row.Candidate)
	whole := row.Review
	row.Review = w.standing(whole)
	if whole.Diff != nil {
		row.Diff = &widening.Report{Widens: whole.Diff.Widens}
		row.Diff.Changes, row.Withheld = w.changes(whole.Diff.Changes)
	}
	if row.Withheld > 0 && !whole.Authors.Has(w.user) {
		row.Messages = nil
		if row.Rejection != nil {
			row.Rejection.Reason = ""
		}
	}
	return row
}

func (w viewer) proposalRows(rows []proposalRow) []proposalRow {
	return mapped(kept(rows, func(row proposalRow) bool { return w.seesProposal(row.Review) }), w.proposalRow)
}

func (view proposalsView) visibleTo(w viewer) (PageData, error) {
	view.Rows = w.proposalRows(view.Rows)
	return view, nil
}

func (view proposalView) visibleTo(w viewer) (PageData, error) {
	whole := view.Review
	if !w.seesProposal(whole) || view.Evidence.Ready && !w.seesTeam(view.Team) {
		return nil, errHidden
	}
	view.proposalRow = w.proposalRow(view.proposalRow)
	w = w.alsoUnder(whole.Candidate)
	if whole.Diff != nil {
		view.Diff.Examples = kept(whole.Diff.Examples, w.seesExample)
		view.Diff.Powers = kept(whole.Diff.Powers, w.seesPower)
	}
	if view.Problem != nil {
		view.Problem = rules.Refusef("%s", w.refusal(view.Problem))
	}
	view.Barred = w.text(view.Barred)
	if view.Evidence.Ready {
		view.Evidence.Value = w.evidence(view.Evidence.Value)
	}
	return view, nil
}

// evidence takes the replay of one of the viewer's teams.
func (w viewer) evidence(e evidence) evidence {
	e.Tests.Results = kept(e.Tests.Results, func(result replay.TestResult) bool { return w.seesEntry("tests", result.Name) })
	e.Tests.Results = mapped(e.Tests.Results, func(result replay.TestResult) replay.TestResult {
		if result.Failure != "" { // it quotes a call's arguments
			result.Failure = "it fails, and smctl check says why"
		}
		return result
	})
	e.Replay = new(*e.Replay)
	unused := &e.Replay.Unexercised
	unused.Steps = kept(unused.Steps, func(step replay.UnusedStep) bool { return w.seesEntry("recipes", step.Recipe) })
	e.Causes = mapped(e.Causes, func(c cause) cause {
		c.Move = w.move(c.Move)
		c.Listed = mapped(c.Listed, func(call replay.Change) replay.Change {
			call.Move, call.Resources = c.Move, w.names(call.Resources)
			return call
		})
		return c
	})
	return e
}

func (w viewer) move(move replay.Move) replay.Move {
	move.Cause.Name = w.name(move.Cause.Name)
	return move
}
