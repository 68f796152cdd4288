package console

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

const sessionsPerPage = 20

var sessionsPage = page("sessions.html")

type sessionsView struct {
	Rows  []sessionRow
	Older uint64
}

type sessionRow struct {
	proofs.SessionRow
	Status rules.Status
}

func (v *Visit) sessions() error {
	teams, teamsErr := v.chosenTeams()
	before, err := v.number("before")
	if err = cmp.Or(teamsErr, err); err != nil {
		return err
	}
	var view sessionsView
	view.Rows, err = v.console.sessionRows(v.ctx, proofs.SessionFilter{Teams: teams, Before: uint64(before), Limit: sessionsPerPage + 1})
	if err != nil {
		return err
	}
	if len(view.Rows) > sessionsPerPage {
		view.Rows, view.Older = view.Rows[:sessionsPerPage], view.Rows[sessionsPerPage-1].Seq
	}
	return v.Render(sessionsPage, "Sessions", view)
}

// sessionRows does not ask the ledger's writer for a status: calls would wait while it loaded each old session.
func (c *Console) sessionRows(ctx context.Context, filter proofs.SessionFilter) ([]sessionRow, error) {
	found, err := latestSessions(ctx, c.Repo.Store, filter)
	if err != nil {
		return nil, err
	}
	slots, unread := make([]*atomic.Pointer[rules.Status], len(found)), []string(nil)
	for i, row := range found {
		slots[i] = c.statuses.slot(row.ID)
		if slots[i].Load() == nil {
			unread = append(unread, row.ID)
		}
	}
	changes, err := c.Repo.Store.RecordsOfKinds(ctx, unread, "change")
	if err != nil {
		return nil, err
	}
	rows, at := make([]sessionRow, len(found)), now()
	for i, row := range found {
		if slots[i].Load() == nil {
			slots[i].Store(new(statusAfter(row.ID, changes)))
		}
		rows[i] = (sessionRow{row, *slots[i].Load()})
		if canAct(rows[i].Status) && at >= row.Expires {
			rows[i].Status = rules.Expired
		}
	}
	return rows, nil
}

// statusAfter returns the status in which some records leave a root session, were it never to expire.
func statusAfter(id string, changes []*proofs.Record) rules.Status {
	tree := rules.NewTree(rules.Session{ID: id, Agents: []string{""}, Expires: 1})
	for _, record := range changes {
		if record.Change.ID == id {
			tree.SetStatus(id, record.Change.Status)
		}
	}
	return tree.Status(id, 0)
}

// latestSessions asks for each team apart, since only one team's sessions lie in order in the index.
func latestSessions(ctx context.Context, store *dolt.Store, filter proofs.SessionFilter) (rows []proofs.SessionRow, err error) {
	groups := [][]string{nil}
	filter.NewestFirst = true
	if len(filter.Teams) > 0 {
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
