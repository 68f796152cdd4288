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

// Query is a search. Kind and the parts of Context that are set must all match; they narrow only the episodes.
type Query struct {
	Query string `json:"query"`
	Kind  Kind   `json:"kind"`
	Context
	Moment
	Limit int `json:"limit"`
}

// Result is an episode that was found.
type Result struct {
	Episode
	// Score is the share of the query that it matches, from 0 to 1. Rare words count for more.
	Score float64 `json:"score"`
}

// Recalled is what a search found, the best first.
type Recalled struct {
	Notice   string     `json:"notice"`
	Results  []Result   `json:"results"`
	Entities []Entity   `json:"entities"`
	Edges    []EdgeView `json:"edges"`
}

// Recall searches the team's episodes, entities and edges by the stems of their words.
func (s *Service) Recall(ctx context.Context, actor Actor, q Query) (Recalled, error) {
	if strings.TrimSpace(q.Query) == "" || len(q.Query) > rules.MaxGoalBytes {
		return Recalled{}, fmt.Errorf(
			`%w: field "query" must hold the words to look for, in at most %d bytes`,
			ErrInvalidQuery,
			rules.MaxGoalBytes,
		)
	}
	c := checker{repo: s.repo}
	c.kind(&q.Kind)
	c.context(&q.Context)
	c.require(0 <= q.Limit && q.Limit <= maxResults, `field "limit" must be between 1 and %d`, maxResults)
	if c.err != nil {
		return Recalled{}, c.err
	}
	terms, facets, limit := recipes.Terms(q.Query), q.facets(), cmp.Or(q.Limit, defaultResults)
	if q.Kind != "" {
		facets = append(facets, facet("kind", string(q.Kind)))
	}
	return read(ctx, s, actor.Team, func(t *team) (Recalled, error) {
		found, moment := Recalled{Notice: Notice}, t.resolve(q.Moment)
		for _, h := range t.episodes.search(terms, facets, limit, func(i int) bool { return t.episodes.items[i].standsAt(moment) }) {
			found.Results = append(found.Results, Result{*t.episodes.items[h.document], h.score})
		}
		for _, h := range t.entities.search(terms, nil, limit, func(i int) bool { return t.isCurrent(i) && moment.knows(t.entities.items[i].RecordedAt) }) {
			found.Entities = append(found.Entities, *t.entities.items[h.document])
		}
		for _, h := range t.edges.search(terms, nil, limit, func(i int) bool { return t.edges.items[i].at(moment).Valid }) {
			found.Edges = append(found.Edges, t.edges.items[h.document].at(moment))
		}
		return found, nil
	})
}
