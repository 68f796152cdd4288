package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/replay/widening"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

const (
	proposalsPerPage = 20
	changesPerPage   = 200
)

var proposalsPage, proposalPage = page("proposals.html"), page("proposal.html")

type proposalsView struct {
	Rows []proposalRow
	Next int
}

type proposalRow struct {
	*review.Review
	Updated rules.Time
}

// Subject is the first line of its first commit's message.
func (p proposalRow) Subject() string {
	subject, _, _ := strings.Cut(strings.Join(p.Messages, "\n"), "\n")
	return cmp.Or(clip(160, subject), p.Branch)
}

type proposalView struct {
	proposalRow
	// Changes and Examples are those that the person may see. Withheld counts the other changes.
	Changes  []widening.Change
	Examples []widening.Example
	Withheld int
	Next     int
	// Whole is set for a reviewer or an author.
	Whole bool
	// Team is the only one whose calls are replayed, if it is not empty.
	Team     string
	Evidence finding[evidence]

	Barred                 string
	MayReject, HasApproved bool
}

func (v *Visit) proposals() error {
	view, err := v.listProposals()
	if err != nil {
		return err
	}
	return v.Render(proposalsPage, "Proposals", view)
}

func (v *Visit) listProposals() (view proposalsView, err error) {
	list, err := v.console.branches(v.ctx, listingLife)
	if err != nil {
		return view, err
	}
	var branches []dolt.Branch
	branches, view.Next, err = pageOf(v, list.proposals, proposalsPerPage)
	for _, branch := range branches {
		switch r, err := v.inspect(branch.Name); {
		case isClosed(err): // one bad or vanished branch must not hide the others
		case err != nil:
			return view, err
		case v.seesProposal(r):
			view.Rows = append(view.Rows, proposalRow{r, rules.TimeOf(branch.Updated)})
		}
	}
	return view, err
}

func (v *Visit) proposal() error {
	r, err := v.findProposal(v.Request.PathValue("branch"))
	if err != nil {
		return err
	}
	view := proposalView{proposalRow: proposalRow{Review: r}, Whole: v.Reviewer || r.Authors.Has(v.User), Barred: v.barred(r)}
	view.MayReject = v.mayReject(r) && r.Rejection == nil
	view.HasApproved = slices.ContainsFunc(r.Approvals, func(a review.Approval) bool { return a.User == v.User })
	if r.Diff != nil {
		if err := cmp.Or(v.addDiff(&view), v.addEvidence(&view)); err != nil {
			return err
		}
	}
	return v.Render(proposalPage, "Proposal "+r.Branch, view)
}

// addDiff puts first the changes to who may approve, and then those that may widen access.
func (v *Visit) addDiff(view *proposalView) (err error) {
	for _, change := range view.Diff.Changes {
		if owners := ownersOf(view.Review, change.Section, change.Name); view.Whole || owners == nil || slices.ContainsFunc(owners, v.seesTeam) {
			view.Changes = append(view.Changes, change)
		}
	}
	mayWiden := func(c widening.Change) bool { return c.Effect == widening.Widens || c.Effect == widening.UnknownEffect }
	slices.SortStableFunc(view.Changes, func(a, b widening.Change) int {
		return cmp.Or(trueFirst(a.Approvers, b.Approvers), trueFirst(mayWiden(a), mayWiden(b)))
	})
	for _, example := range view.Diff.Examples {
		if v.seesTeam(example.Session.Team) {
			view.Examples = append(view.Examples, example)
		}
	}
	view.Withheld = len(view.Diff.Changes) - len(view.Changes)
	view.Changes, view.Next, err = pageOf(v, view.Changes, changesPerPage)
	return err
}

type diffLine struct{ Tone, Text string }

func diffLines(diff string) (lines []diffLine) {
	for line := range strings.Lines(diff) {
		lines = append(lines, diffLine{map[byte]string{'+': "good", '-': "bad"}[line[0]], line})
	}
	return lines
}

func proposalPath(branch string) string { return "/proposals/" + url.PathEscape(branch) }

// findProposal returns the review of a proposal that the person may see.
func (v *Visit) findProposal(branch string) (*review.Review, error) {
	list, err := v.console.branches(v.ctx, listingLife)
	if err != nil {
		return nil, err
	}
	if list.heads[branch] == "" || review.KindOf(branch) != review.KindProposal {
		return nil, errHidden
	}
	r, err := v.inspect(branch)
	if err != nil || !v.seesProposal(r) {
		return nil, cmp.Or(err, errHidden)
	}
	return r, nil
}

// seesProposal admits reviewers, authors, and the teams whose own entries it changes.
func (v *Visit) seesProposal(r *review.Review) bool {
	return v.Reviewer || r.Authors.Has(v.User) || r.Diff != nil && slices.ContainsFunc(r.Diff.Changes, func(change widening.Change) bool {
		return slices.ContainsFunc(ownersOf(r, change.Section, change.Name), v.seesTeam)
	})
}

// ownersOf returns the teams that own an entry before or after a proposal. What all teams share has none.
func ownersOf(r *review.Review, section, name string) (teams []string) {
	for _, policy := range []*rules.Policy{r.Main.Policy, r.Candidate.Policy} {
		switch section {
		case "teams":
			teams = append(teams, name)
		case "users":
			teams = append(teams, policy.Users[name].Teams...)
		case "resources":
			teams = append(teams, policy.Resources[name].Team)
		case "credentials":
			teams = append(teams, policy.Credentials[name].Team)
		case "recipes":
			teams = append(teams, policy.Recipes[name].Team)
		case "tests":
			teams = append(teams, policy.Tests[name].Session.Team)
		}
	}
	return teams
}
