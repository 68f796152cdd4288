package web

import (
	"errors"
	"slices"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// listingLife is the longest that a change can go unseen if it leaves no record, as deleting a branch does.
const listingLife = 10 * time.Second

// listing is all that is under review, for every team. It is shared, and must not be changed.
type listing struct {
	proposals []dolt.Branch // latest first
	requests  []openRequest

	activity *time.Time // the console's, when the list was read
	expires  time.Time
}

type openRequest struct {
	*rules.Request
	session *rules.Session
	head    string
}

// underReview reads the branches again after any record that bears on them. A branch moves
// a moment after its record, so a list is trusted only for as long as things had been quiet.
func (v *Visit) underReview() (*listing, error) {
	activity := v.console.activity.Load()
	if known := v.console.listing.Load(); known != nil && known.activity == activity && time.Now().Before(known.expires) {
		return known, nil
	}
	list := &listing{activity: activity, expires: time.Now().Add(min(time.Since(*activity), listingLife))}
	branches, err := v.app.Store.Branches(v.ctx)
	if err != nil {
		return nil, err
	}
	for _, branch := range branches {
		switch review.KindOf(branch.Name) {
		case review.KindProposal:
			list.proposals = append(list.proposals, branch)
		case review.KindRequest:
			if request, session, err := v.app.Gate.Request(v.ctx, branch.Name); err == nil {
				list.requests = append(list.requests, openRequest{request, session, branch.Head})
			} else if !errors.Is(err, dolt.ErrNotFound) {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(list.proposals, func(a, b dolt.Branch) int { return b.Updated.Compare(a.Updated) })
	v.console.listing.Store(list)
	return list, nil
}
