package review

import (
	"context"
	"errors"

	"github.com/scopememory/scopememory/internal/wording"
	"github.com/scopememory/scopememory/rules"
)

// shownEvent holds the grants that a request had when a person last read it.
const shownEvent = "shown"

// Show is Inspect for a person who may go on to approve without naming a head.
// Predictions add to a request while it is being read, so it notes what was shown.
func (g *Gate) Show(ctx context.Context, branch string) (*Review, error) {
	r, err := g.Inspect(ctx, branch)
	if err != nil || g.Keys == nil || r.Request == nil || r.Request.Status != rules.RequestOpen {
		return r, err
	}
	shown, err := g.lastShown(ctx, branch)
	mayDiffer := shown != nil || r.Request.MayGrow() || len(r.Request.Grants) > len(r.Grants)
	if err == nil && mayDiffer && len(without(r.Grants, shown)) > 0 {
		err = g.Ledger.Record(ctx, branchSubject(branch), shownEvent, r.Grants)
	}
	return r, err
}

// lastShown returns nil if the request was never shown.
func (g *Gate) lastShown(ctx context.Context, branch string) (grants []rules.Grant, err error) {
	records, err := g.Store.Records(ctx, branchSubject(branch))
	for _, record := range records {
		if record.Kind() == shownEvent {
			err = errors.Join(err, record.Event.Decode(&grants))
		}
	}
	return grants, err
}

// checkShown refuses a ruling that would cover grants which a request has gained since it was shown.
func (g *Gate) checkShown(ctx context.Context, r *Review, ruling *Ruling) error {
	if r.Kind != KindRequest || ruling.Head != "" || len(ruling.Only) > 0 {
		return nil
	}
	shown, err := g.lastShown(ctx, r.Branch)
	if unseen := without(r.Grants, shown); err == nil && shown != nil && len(unseen) > 0 {
		return rules.Refusef("%s has gained %s since it was last shown; read `smctl diff %[1]s` again", r.Branch, wording.Count(len(unseen), "grant"))
	}
	return err
}
