package console

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// mostTouched bounds the records that are kept while nobody opens the inbox.
const mostTouched = 1024

// waiting follows every team's open requests, and the answers to earlier ones.
// It looks again only at the sessions that records have touched.
type waiting struct {
	// noticing is taken by the ledger's writer, so it is held only briefly.
	noticing sync.Mutex
	touched  map[string][]*proofs.Record // by root session, with its new answers
	watched  map[string]bool             // the roots that may have open requests
	touches  int                         // since the last look
	// restarts counts the times that what was touched has been dropped, so that all must be read again.
	restarts atomic.Uint64

	following sync.Mutex
	started   bool
	startedAt uint64        // the count of restarts then
	open      []openRequest // oldest first; it is replaced, never changed

	answered precedents
}

type openRequest struct {
	*rules.Request
	session *rules.Session
}

func (w *waiting) init() {
	w.touched, w.watched, w.answered.byTeam = map[string][]*proofs.Record{}, map[string]bool{}, map[string][]precedent{}
}

func (w *waiting) notice(record *proofs.Record) {
	asks := record.Request != nil || record.Decision != nil && record.Decision.Request != ""
	switch {
	case record.Answer != nil:
		w.makeRoom()
		w.touch(record.Subject, record)
	case asks || record.Change != nil && w.watches(record.Subject):
		w.makeRoom()
		w.touch(record.Subject)
	}
}

// makeRoom drops all that was touched, once that is too much.
func (w *waiting) makeRoom() {
	w.noticing.Lock()
	defer w.noticing.Unlock()
	w.touches++
	if w.touches > mostTouched {
		w.touches, w.touched, w.watched = 0, map[string][]*proofs.Record{}, map[string]bool{}
		w.restarts.Add(1)
	}
}

func (w *waiting) touch(root string, answers ...*proofs.Record) {
	w.noticing.Lock()
	defer w.noticing.Unlock()
	w.touched[root], w.watched[root] = append(w.touched[root], answers...), true
}

func (w *waiting) watches(root string) bool {
	w.noticing.Lock()
	defer w.noticing.Unlock()
	return w.watched[root]
}

// take returns the roots that were touched, and stops watching those that are neither that nor open.
func (w *waiting) take() map[string][]*proofs.Record {
	w.noticing.Lock()
	defer w.noticing.Unlock()
	touched := w.touched
	if len(touched) == 0 {
		return nil
	}
	w.touches, w.touched = 0, map[string][]*proofs.Record{}
	clear(w.watched)
	for root := range touched {
		w.watched[root] = true
	}
	for _, r := range w.open {
		w.watched[rules.RootOf(r.ID)] = true
	}
	return touched
}

// openRequests returns the requests that are open now, oldest first. The list is shared.
func (c *Console) openRequests(ctx context.Context) ([]openRequest, error) {
	w := &c.waiting
	w.following.Lock()
	defer w.following.Unlock()
	if err := c.startFollowing(ctx); err != nil {
		return nil, err
	}
	touched, at := w.take(), now()
	isOutdated := func(r openRequest) bool {
		_, isTouched := touched[rules.RootOf(r.ID)]
		return isTouched || r.StatusAt(at) != rules.RequestOpen
	}
	if touched == nil && !slices.ContainsFunc(w.open, isOutdated) {
		return w.open, nil
	}
	open := slices.DeleteFunc(slices.Clone(w.open), isOutdated)
	var failure error
	for root, answers := range touched {
		if failure == nil {
			failure = c.Repo.Ledger.Read(ctx, root, func(state *ledger.State, now rules.Time) error {
				open = append(open, openIn(state, now)...)
				w.answered.add(state.Root().Team, precedentsIn(answers, state.Request)...)
				return nil
			})
		}
		if errors.Is(failure, dolt.ErrNotFound) { // a branch that no agent opened
			failure = nil
		} else if failure != nil {
			w.touch(root, answers...)
		}
	}
	slices.SortFunc(open, func(a, b openRequest) int { return cmp.Or(cmp.Compare(a.Opened, b.Opened), cmp.Compare(a.ID, b.ID)) })
	w.open = open
	return open, failure
}

// startFollowing finds, by their branches, the requests from before the daemon started or whose records were dropped.
func (c *Console) startFollowing(ctx context.Context) error {
	restarts := c.waiting.restarts.Load()
	if c.waiting.started && c.waiting.startedAt == restarts {
		return nil
	}
	list, err := c.branches(ctx, 0)
	if err != nil {
		return err
	}
	for branch := range list.heads {
		if id, isRequest := strings.CutPrefix(branch, rules.RequestPrefix); isRequest {
			c.waiting.touch(rules.RootOf(id))
		}
	}
	c.waiting.open, c.waiting.started, c.waiting.startedAt = nil, true, restarts
	return nil
}

// openIn copies a tree's open requests. They are over once its root session is.
func openIn(state *ledger.State, now rules.Time) (open []openRequest) {
	for _, request := range state.Requests {
		if request.StatusAt(now) == rules.RequestOpen && canAct(state.Status(state.Root().ID, now)) {
			open = append(open, openRequest{&request, new(*state.Session(request.Session))})
		}
	}
	return open
}
