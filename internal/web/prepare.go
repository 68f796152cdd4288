package web

import (
	"context"
	"errors"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// Bounds on what is prepared. The rest is worked out when a page asks for it.
const preparedRequests, preparedTeams = keptRequests / 2, 200

// Chore works something out ahead of the people who will look at it. With nothing
// new it does next to nothing, and while calls arrive it gives way to them.
type Chore struct {
	Name string
	Do   func(context.Context) error
}

// Chores returns what a daemon should do every second or so, each apart from the others.
func (c *Console) Chores() []Chore {
	return []Chore{
		{"prepare the inbox", c.prepareInbox},
		{"prepare the proposals", func(ctx context.Context) error { return c.eachProposal(ctx, func(*review.Review) error { return nil }) }},
		{"replay the proposals", c.prepareReplays},
		{"prepare the sessions", c.prepareSessions},
		{"prepare the recipes", c.prepareRecipes},
	}
}

func (c *Console) prepareInbox(ctx context.Context) error {
	open, err := c.openRequests(ctx)
	if err != nil {
		return err
	}
	p := newPacer(c.App.Ledger)
	for _, r := range open[:min(len(open), preparedRequests)] {
		main, err := c.App.Main(ctx)
		if err == nil {
			_, err = c.inspect(ctx, main, r.Branch())
		}
		if err != nil && !isClosed(err) {
			return err
		}
		p.pause(ctx)
		if err := c.precedents.prepare(c.precedentsTask(r.session.Team)); err != nil {
			return err
		}
	}
	return nil
}

// isClosed reports whether a review failed because its branch is gone, or is not fit for one.
func isClosed(err error) bool { return errors.Is(err, dolt.ErrNotFound) || isRefusal(err) }

func (c *Console) prepareReplays(ctx context.Context) error {
	return c.eachProposal(ctx, func(r *review.Review) error {
		if r.Diff == nil || r.Rejection != nil {
			return nil
		}
		return c.evidence.prepare(c.evidenceTask(r, ""))
	})
}

// eachProposal visits the reviews of the first page of proposals. One that fails does not stop the others.
func (c *Console) eachProposal(ctx context.Context, visit func(*review.Review) error) error {
	list, err := c.branches(ctx, listingLife/2)
	if err != nil {
		return err
	}
	var failures []error
	for _, branch := range list.proposals[:min(len(list.proposals), proposalsPerPage)] {
		p := newPacer(c.App.Ledger)
		main, err := c.App.Main(ctx)
		if err != nil {
			return err
		}
		r, err := c.inspect(ctx, main, branch.Name)
		if p.pause(ctx); err == nil {
			err = visit(r)
		}
		if !isClosed(err) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (c *Console) prepareSessions(ctx context.Context) error {
	main, err := c.App.Main(ctx)
	if err != nil {
		return err
	}
	if !c.readStatuses.Load() {
		if err := c.prepareStatuses(ctx, rules.Names(main.Policy.Teams)); err != nil {
			return err
		}
		c.readStatuses.Store(true)
	}
	return c.figures.prepare(c.chartsTask(main.Policy, nil))
}

// prepareStatuses reads the first page of each team's sessions. Later sessions are noticed as they begin.
func (c *Console) prepareStatuses(ctx context.Context, teams []string) error {
	p := newPacer(c.App.Ledger)
	for _, team := range teams[:min(len(teams), preparedTeams)] {
		if _, err := c.sessionRows(ctx, proofs.SessionFilter{Teams: []string{team}, Limit: sessionsPerPage + 1}); err != nil {
			return err
		}
		p.pause(ctx)
	}
	return nil
}

func (c *Console) prepareRecipes(ctx context.Context) error {
	main, err := c.App.Main(ctx)
	if err != nil {
		return err
	}
	c.namesOfRecipes(main)
	return c.histories.prepare(c.historyTask(main))
}
