package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// precedentSessions is how many of a team's latest sessions are searched for similar requests.
const precedentSessions = 200

// precedent is a request that a person answered.
type precedent struct {
	Request *rules.Request
	*proofs.Answer
	At rules.Time
}

// similar sums up the answers to requests for the same tool on the same resources.
type similar struct {
	Approved, Narrowed, Rejected int
	Latest                       *precedent
}

func (v *Visit) similarTo(c *card) (finding[similar], error) {
	team, store := c.Session.Team, v.app.Store
	past, err := v.console.precedents.get(v, team, v.console.lastAnswer.Load(), func(ctx context.Context) ([]precedent, error) {
		return precedentsOf(ctx, store, team)
	})
	var sum similar
	for i, p := range past.Value {
		if p.Request.ID == c.ID || !shareAccess(p.Request.Grants, c.Grants) || !v.seesRequest(p.Request, team) {
			continue
		}
		switch sum.Latest = &past.Value[i]; {
		case p.Status == rules.RequestRejected:
			sum.Rejected++
		case slices.EqualFunc(p.Request.Grants, p.Grants, func(a, b rules.Grant) bool { return a.Calls == b.Calls && a.TTL == b.TTL }):
			sum.Approved++
		default:
			sum.Narrowed++
		}
	}
	return finding[similar]{Value: sum, Ready: past.Ready}, err
}

func shareAccess(these, those []rules.Grant) bool {
	return slices.ContainsFunc(these, func(a rules.Grant) bool {
		return slices.ContainsFunc(those, func(b rules.Grant) bool {
			return a.Tool == b.Tool && (len(a.Resources)+len(b.Resources) == 0 || slices.ContainsFunc(a.Resources, b.Resources.Has))
		})
	})
}

// precedentsOf returns a team's recent answered requests, oldest answer first.
func precedentsOf(ctx context.Context, store *dolt.Store, team string) (precedents []precedent, err error) {
	rows, err := latestSessions(ctx, store, proofs.SessionFilter{Teams: []string{team}, Limit: precedentSessions})
	if err != nil {
		return nil, err
	}
	records, err := store.RecordsOfKinds(ctx, idsOf(rows), "request", "answer")
	requests := map[string]*rules.Request{}
	for _, record := range records {
		if record.Request != nil {
			requests[record.Request.ID] = record.Request
		} else if request := requests[record.Answer.Request]; request != nil && record.Answer.Status != rules.RequestExpired {
			precedents = append(precedents, precedent{request, record.Answer, record.At})
		}
	}
	return precedents, err
}

// latestSessions asks for each team apart, since only one team's sessions lie in order in the index.
func latestSessions(ctx context.Context, store *dolt.Store, filter proofs.SessionFilter) (rows []proofs.SessionRow, err error) {
	groups := [][]string{nil}
	if filter.NewestFirst = true; len(filter.Teams) > 0 {
		groups = slices.Collect(slices.Chunk(filter.Teams, 1))
	}
	for i := 0; err == nil && i < len(groups); i++ {
		filter.Teams = groups[i]
		err = store.Sessions(ctx, filter, func(row proofs.SessionRow) error {
			rows = append(rows, row)
			return nil
		})
	}
	slices.SortFunc(rows, func(a, b proofs.SessionRow) int { return cmp.Compare(b.Seq, a.Seq) })
	return rows[:min(len(rows), filter.Limit)], err
}

func idsOf(rows []proofs.SessionRow) []string {
	ids := make([]string, len(rows))
	for i := range rows {
		ids[i] = rows[i].ID
	}
	return ids
}
