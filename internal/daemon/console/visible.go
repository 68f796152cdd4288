package console

import (
	"slices"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// PageData is what a page shows. [Visit.Render] takes nothing else, and gives the template
// only the part that the viewer may see. All of its implementations are in the files visible*.go.
type PageData interface {
	// visibleTo returns a copy without other teams' entries, or errHidden if the whole page is another team's.
	// It is not called for reviewers.
	visibleTo(viewer) (PageData, error)
}

// Unowned is the data of a page that names no team's entries, other than the viewer's own.
type Unowned struct{ Data any }

func (u Unowned) visibleTo(viewer) (PageData, error) { return u, nil }

// visible returns what a template is given.
func (w viewer) visible(data PageData) (any, error) {
	if unowned, isUnowned := data.(Unowned); isUnowned {
		return unowned.Data, nil
	}
	if w.Reviewer {
		return data, nil
	}
	return data.visibleTo(w)
}

func (view inboxView) visibleTo(w viewer) (PageData, error) {
	view.Cards = kept(view.Cards, func(c *card) bool { return w.seesRequest(c.Request, c.Session.Team) })
	view.Cards = mapped(view.Cards, w.card)
	return view, nil
}

func (c *card) visibleTo(w viewer) (PageData, error) {
	if !w.seesRequest(c.Request, c.Session.Team) {
		return nil, errHidden
	}
	return w.card(c), nil
}

// card always says who asks, and for which goal. It shows all that is asked to
// those who may approve it, whoever owns that, since their approval signs all of it.
func (w viewer) card(whole *card) *card {
	c := *whole
	c.Request, c.Session = new(*c.Request), new(*c.Session)
	if !w.seesTeam(c.Session.Team) && c.Session.Recipe != "" {
		c.Session.Recipe = hiddenName
	}
	if c.Review == nil || c.Review.Entitled(w.user) != nil {
		for i := range c.Asks {
			c.Asks[i].ExactArguments = ""
		}
		c.Asks = mapped(c.Asks, w.ask)
		if slices.ContainsFunc(whole.Asks, func(a ask) bool { return slices.ContainsFunc(a.Resources, w.hidesResource) }) {
			c.Note = ""
		}
		if len(w.origins(c.Targets)) < len(c.Targets) {
			c.Notices = nil
		}
	}
	if c.Review != nil {
		c.Review = w.standing(c.Review)
	}
	if c.Closing != nil {
		c.Closing = w.answer(c.Closing)
	}
	if latest := c.Similar.Latest; latest != nil {
		c.Similar.Latest = &precedent{Request: &rules.Request{ID: latest.Request.ID}, Answer: w.answer(latest.Answer)}
	}
	c.Barred, c.Answer = w.text(c.Barred), w.text(c.Answer)
	return &c
}

func (w viewer) ask(a ask) ask {
	a.Targets = slices.Clone(a.Targets)
	for i, pattern := range a.Resources {
		if w.hidesResource(pattern) {
			a.Targets[i] = target{Target: rules.Target{Teams: rules.Set{hiddenName}}, Text: hiddenResource}
		}
	}
	a.Resources = w.names(a.Resources)
	return a
}

func (view sessionsView) visibleTo(w viewer) (PageData, error) {
	view.Rows = kept(view.Rows, func(row sessionRow) bool { return w.seesTeam(row.Team) })
	return view, nil
}

func (view sessionView) visibleTo(w viewer) (PageData, error) {
	if !w.seesTeam(view.Root.Team) {
		return nil, errHidden
	}
	w = w.alsoUnder(view.began)
	view.Plan = mapped(view.Plan, func(f *foreseen) *foreseen { return &foreseen{Step: w.step(f.Step), Origin: f.Origin, Ran: f.Ran} })
	view.Timeline = mapped(view.Timeline, func(m moment) moment {
		m.Record = w.record(m.Record)
		return m
	})
	view.Grants = mapped(view.Grants, func(g liveGrant) liveGrant {
		g.Resources = w.names(g.Resources)
		return g
	})
	return view, nil
}

func (view decisionsView) visibleTo(w viewer) (PageData, error) {
	view.Rows = kept(view.Rows, func(row decisionRow) bool { return w.seesTeam(row.By.Team) })
	view.Rows = mapped(view.Rows, func(row decisionRow) decisionRow { return decisionRow{Record: w.record(row.Record), By: row.By} })
	return view, nil
}

// The charts are counted from the sessions of some teams, so they are seen whole or not at all.
func (view chartsOfTeams) visibleTo(w viewer) (PageData, error) {
	if len(view.teams) == 0 || len(kept(view.teams, w.seesTeam)) < len(view.teams) {
		return nil, errHidden
	}
	return view, nil
}

func (view namesView) visibleTo(w viewer) (PageData, error) {
	if view.section != "agents" && view.section != "tools" {
		view.all = kept(view.all, func(name string) bool { return slices.ContainsFunc(w.owners(view.section, name), w.seesTeam) })
	}
	return view, nil
}

func (view recipesView) visibleTo(w viewer) (PageData, error) {
	view.Rows = kept(view.Rows, func(r namedRecipe) bool { return w.seesTeam(r.Team) })
	view.Rows = mapped(view.Rows, w.recipe)
	return view, nil
}

func (w viewer) recipe(r namedRecipe) namedRecipe {
	r.Steps = mapped(r.Steps, w.step)
	return r
}

func (w viewer) step(step rules.Step) rules.Step {
	step.Resources = w.names(step.Resources)
	return step
}

// A recipe's name may have been another team's. What it held then stays that team's.
func (view recipeView) visibleTo(w viewer) (PageData, error) {
	if !w.seesTeam(view.Team) {
		return nil, errHidden
	}
	view.namedRecipe = w.recipe(view.namedRecipe)
	history := &view.History.Value
	own := kept(history.Revisions, func(r revision) bool { return w.seesTeam(r.teamBefore) || w.seesTeam(r.teamAfter) })
	history.Revisions = mapped(own, w.revision)
	return view, nil
}

func (w viewer) revision(r revision) revision {
	r.Added, r.Removed = mapped(r.Added, w.step), mapped(r.Removed, w.step)
	if !w.seesTeam(r.teamBefore) {
		r.Removed = nil
	}
	if !w.seesTeam(r.teamAfter) {
		r.Added = nil
	}
	r.Entry = new(*r.Entry)
	if r.Merge == nil {
		return r
	}
	r.Merge = &review.Merge{Authors: w.names(r.Merge.Authors), Approvals: mapped(r.Merge.Approvals, w.approval)}
	r.Subject = w.text(r.Subject)
	if len(kept(r.commitTeams, w.seesTeam)) < len(r.commitTeams) {
		r.Subject = "A change to " + dolt.Main + " for several teams"
	}
	return r
}
