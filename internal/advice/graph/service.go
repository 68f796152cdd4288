package graph

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// Limits on a query.
const (
	DefaultLimit = 200
	maxLimit     = 1_000_000
	// mirrorPatience is how long a query waits for the mirror.
	mirrorPatience = 2 * time.Second
)

// Query asks for the path between two nodes, the neighbours of one, or the whole graph.
type Query struct {
	From, To string
	// Depth is how many hops count as near. Limit bounds the nodes of what is not a path.
	Depth, Limit int
}

// Answer is a view, and where it came from.
type Answer struct {
	View
	Commit string `json:"commit"`
	// Source is "embedded" or "memgraph". Fallback says why a mirror did not answer.
	Source   string `json:"source"`
	Fallback string `json:"fallback,omitzero"`
}

// Service answers queries. It builds its graph on the first one, and is safe for concurrent use.
type Service struct {
	Source Source
	// Mirror, if set, is asked for paths while [Service.SyncMirror] keeps up with it.
	Mirror Store

	mu       sync.Mutex
	embedded Embedded
	mirrored atomic.Bool
}

// SyncMirror brings the mirror up to date.
func (s *Service) SyncMirror(ctx context.Context) error {
	_, err := Sync(ctx, s.Source, s.Mirror)
	s.mirrored.Store(err == nil)
	return err
}

// Ask answers a query from the repository as it now is. A path that does not exist has no nodes.
func (s *Service) Ask(ctx context.Context, q Query) (Answer, error) {
	if q.Depth < 1 || q.Depth > MaxHops || q.Limit < 1 || q.Limit > maxLimit {
		return Answer{}, rules.Invalidf("the depth runs from 1 to %d, and the limit from 1 to %d", MaxHops, maxLimit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	main, err := Sync(ctx, s.Source, &s.embedded)
	if err != nil {
		return Answer{}, err
	}
	g, answer := &s.embedded, Answer{Commit: main.Commit, Source: "embedded"}
	if q.From == "" && q.To == "" {
		answer.View = viewOf(slices.SortedFunc(maps.Values(g.vertices), inOrder), q.Limit)
		return answer, nil
	}
	from, fromErr := g.resolve(main, q.From)
	to, toErr := g.resolve(main, cmp.Or(q.To, q.From))
	err = cmp.Or(fromErr, toErr)
	switch {
	case err != nil:
	case q.To == "":
		answer.View = viewOf(around(from, q.Depth), q.Limit)
	case from == to:
		answer.Nodes = []Node{from.Node}
	default:
		err = s.findPath(ctx, &answer, from.ID, to.ID)
	}
	return answer, err
}

// findPath prefers the mirror's path, if that is truly a shortest one.
func (s *Service) findPath(ctx context.Context, answer *Answer, from, to string) error {
	own, err := s.embedded.Path(ctx, from, to)
	answer.View, _ = s.embedded.along(own)
	if err != nil || s.Mirror == nil {
		return err
	}
	ids, err := s.askMirror(ctx, from, to)
	view, sound := s.embedded.along(ids)
	switch {
	case err != nil:
		answer.Fallback = err.Error()
	case !sound || len(ids) != len(own) || len(ids) > 0 && (ids[0] != from || ids[len(ids)-1] != to):
		answer.Fallback = "its path disagrees with the repository"
	default:
		answer.View, answer.Source = view, "memgraph"
	}
	return nil
}

func (s *Service) askMirror(ctx context.Context, from, to string) ([]string, error) {
	if !s.mirrored.Load() {
		return nil, errors.New("it is down, or has not caught up; see the daemon's log")
	}
	ctx, cancel := context.WithTimeout(ctx, mirrorPatience)
	defer cancel()
	if err := s.SyncMirror(ctx); err != nil {
		return nil, err
	}
	ids, err := s.Mirror.Path(ctx, from, to)
	s.mirrored.Store(err == nil) // the queries behind this one need not wait for it too
	return ids, err
}
