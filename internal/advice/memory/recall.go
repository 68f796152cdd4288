package memory

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

const defaultResults, maxResults = 10, 100

// Recall searches the team's episodes, entities and edges by the stems of their words.
func (s *Service) Recall(ctx context.Context, actor Actor, q Query) (Recalled, error) {
	if strings.TrimSpace(q.Query) == "" || len(q.Query) > rules.MaxGoalBytes {
		return Recalled{}, fmt.Errorf(`%w: field "query" must hold the words to look for, in at most %d bytes`,
			ErrInvalidQuery, rules.MaxGoalBytes)
	}
	c := checker{repo: s.repo}
	c.kind(&q.Kind)
	c.context(&q.Context)
	c.require(0 <= q.Limit && q.Limit <= maxResults, `field "limit" must be between 1 and %d`, maxResults)
	if c.err != nil {
		return Recalled{}, c.err
	}
	terms, facets, limit := recipes.Terms(q.Query), facetsOf(q.Context), cmp.Or(q.Limit, defaultResults)
	if q.Kind != "" {
		facets = append(facets, facet("kind", string(q.Kind)))
	}
	return read(ctx, s, actor.Team, func(t *team) (Recalled, error) {
		found, moment := Recalled{Notice: Notice}, t.resolve(q.Moment)
		for _, h := range t.episodes.search(terms, facets, limit, func(i int) bool { return standsAt(t.episodes.items[i], moment) }) {
			found.Results = append(found.Results, Result{Episode: *t.episodes.items[h.document], Score: h.score})
		}
		for _, h := range t.entities.search(terms, nil, limit, func(i int) bool { return t.isCurrent(i) && knownAt(moment, t.entities.items[i].RecordedAt) }) {
			found.Entities = append(found.Entities, *t.entities.items[h.document])
		}
		for _, h := range t.edges.search(terms, nil, limit, func(i int) bool { return edgeAt(t.edges.items[i], moment).Valid }) {
			found.Edges = append(found.Edges, edgeAt(t.edges.items[h.document], moment))
		}
		return found, nil
	})
}
