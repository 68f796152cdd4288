package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// maxNeighbours bounds the edges, and the episodes, that are read with an entity.
const maxNeighbours = 200

// CreateEntity returns the team's entity of a kind and a name, and creates it if there is none.
func (s *Service) CreateEntity(ctx context.Context, actor Actor, in NewEntity) (Entity, error) {
	c := checker{repo: s.repo}
	in.Kind = cmp.Or(in.Kind, in.Type)
	c.name(&in.Name)
	c.text("summary", &in.Summary, maxTextBytes)
	if c.err != nil {
		return Entity{}, c.err
	}
	id := linkTo(in.Name, actor.Team).ID
	stored := func(t *team) (entity Entity, err error) {
		if known := t.entities.byID[id]; known != nil {
			entity = *known
		}
		if in.Summary != "" && entity.Summary != "" && entity.Summary != in.Summary {
			err = rules.Invalidf("entity %s has another summary, which stays; record what has changed as an episode or an edge", id)
		}
		return entity, err
	}
	entity, err := read(ctx, s, actor.Team, stored)
	if err != nil || entity.ID != "" && (in.Summary == "" || in.Summary == entity.Summary) {
		return entity, err
	}
	err = s.record(ctx, actor, func(now rules.Time) event {
		return event{Entity: &Entity{Stamp: actor.stamp(id, now), Name: in.Name, Summary: in.Summary}}
	})
	if err != nil {
		return Entity{}, err
	}
	return read(ctx, s, actor.Team, stored)
}

// Entity returns an entity and its neighbours at a moment.
func (s *Service) Entity(ctx context.Context, actor Actor, id string, moment Moment) (EntityView, error) {
	return read(ctx, s, actor.Team, func(t *team) (view EntityView, err error) {
		entity, moment := t.entities.byID[id], t.resolve(moment)
		if entity == nil {
			return view, notFound("entity", id)
		}
		view.Entity = *entity
		for i := range t.edges.having([]string{linkFacet(id)}) {
			if edge := edgeAt(t.edges.items[i], moment); edge.Valid && hasRoom(&view, len(view.Edges)) {
				view.Edges = append(view.Edges, edge)
			}
		}
		for i := range t.episodes.having([]string{linkFacet(id)}) {
			if episode := t.episodes.items[i]; standsAt(episode, moment) && hasRoom(&view, len(view.Episodes)) {
				view.Episodes = append(view.Episodes, episode.ID)
			}
		}
		return view, nil
	})
}

func hasRoom(v *EntityView, taken int) bool {
	v.More = v.More || taken == maxNeighbours
	return taken < maxNeighbours
}

// CreateEdge relates two entities that exist. By default the edge holds from now on.
func (s *Service) CreateEdge(ctx context.Context, actor Actor, in NewEdge) (EdgeView, error) {
	c := checker{repo: s.repo}
	in.Relation = cmp.Or(in.Relation, in.Type)
	c.present("from", in.From)
	c.present("to", in.To)
	c.line("relation", &in.Relation)
	c.text("fact", &in.Fact, maxTextBytes)
	c.require(
		in.ValidTo == 0 || in.ValidTo > cmp.Or(in.ValidFrom, rules.TimeOf(time.Now())),
		`field "valid_to" must be after "valid_from", which by default is now`,
	)
	if c.err != nil {
		return EdgeView{}, c.err
	}
	edge, err := read(ctx, s, actor.Team, func(t *team) (edge Edge, err error) {
		edge = Edge{Relation: cmp.Or(in.Relation, "relates_to"), Fact: in.Fact, ValidTo: in.ValidTo}
		edge.From, err = t.findEntity(in.From)
		if err == nil {
			edge.To, err = t.findEntity(in.To)
		}
		return edge, err
	})
	if err != nil {
		return EdgeView{}, err
	}
	id := newID(edgePrefix)
	err = s.record(ctx, actor, func(now rules.Time) event {
		edge.Stamp, edge.ValidFrom = actor.stamp(id, now), cmp.Or(in.ValidFrom, now)
		return event{Edge: &edge}
	})
	return edgeAt(&edge, Moment{AsOf: edge.RecordedAt}), err
}

func (t *team) findEntity(idOrName string) (link Link, err error) {
	if entity := t.entities.byID[idOrName]; entity != nil {
		return Link{ID: entity.ID, Name: entity.Name}, nil
	}
	for i := range t.entities.having([]string{facet("name", idOrName)}) {
		entity := t.entities.items[i]
		if link.ID != "" && link.ID != entity.ID {
			return link, rules.Invalidf("several entities are named %.100q; give an id, such as %s or %s", idOrName, link.ID, entity.ID)
		}
		link = Link{ID: entity.ID, Name: entity.Name}
	}
	if link.ID == "" {
		err = fmt.Errorf(`%w; create it, or list it under an episode's "entities"`, notFound("entity", idOrName))
	}
	return link, err
}

// Edge returns an edge as it was known at a moment.
func (s *Service) Edge(ctx context.Context, actor Actor, id string, moment Moment) (EdgeView, error) {
	return read(ctx, s, actor.Team, func(t *team) (EdgeView, error) {
		if edge := t.edges.byID[id]; edge != nil && knownAt(moment, edge.RecordedAt) {
			return edgeAt(edge, t.resolve(moment)), nil
		}
		return EdgeView{}, notFound("edge", id)
	})
}

// IsEpisode reports whether an id is an episode's.
func IsEpisode(id string) bool { return strings.HasPrefix(id, episodePrefix) }

// Invalidate ends an edge's validity. A second time changes nothing.
func (s *Service) Invalidate(ctx context.Context, actor Actor, in Invalidation) (EdgeView, error) {
	edge, err := s.Edge(ctx, actor, in.ID, Moment{})
	if err != nil || edge.Invalidated != nil {
		return edge, err
	}
	if err := s.end(ctx, actor, in, edge.ValidFrom); err != nil {
		return EdgeView{}, err
	}
	return s.Edge(ctx, actor, in.ID, Moment{})
}

func (s *Service) end(ctx context.Context, actor Actor, in Invalidation, validFrom rules.Time) error {
	c := checker{repo: s.repo}
	c.text("reason", &in.Reason, maxTextBytes)
	c.require(in.ValidTo == 0 || in.ValidTo >= validFrom, `field "valid_to" cannot be before the edge began to hold, at %s`, validFrom)
	// The first ending stands, so one in the far future would put an item beyond withdrawal.
	c.require(in.ValidTo <= rules.TimeOf(time.Now().Add(time.Minute)), `field "valid_to" cannot be in the future; leave it out to mean now`)
	if c.err != nil {
		return c.err
	}
	return s.record(ctx, actor, func(now rules.Time) event {
		return event{
			Ends:   in.ID,
			Ending: &Ending{Author: actor.Author, RecordedAt: now, ValidTo: max(cmp.Or(in.ValidTo, now), validFrom), Reason: in.Reason},
		}
	})
}

// Changes holds entities and edges of one team's memory as they now stand. One that changed twice may be listed twice.
type Changes struct {
	// Through is where the next call should start.
	Through  uint64
	Entities []Entity
	Edges    []Edge
}

// Changes returns about limit of the items that were added or changed after a position of the
// ledger, so that a mirror can list them from 0 and then follow. It has caught up when Through
// stops moving. An entity comes no later than the edges that link to it.
func (s *Service) Changes(ctx context.Context, teamName string, after uint64, limit int) (Changes, error) {
	return read(ctx, s, teamName, func(t *team) (Changes, error) {
		page, now := Changes{Through: after}, t.resolve(Moment{})
		first, _ := slices.BinarySearchFunc(t.changes, after+1, func(c change, seq uint64) int { return cmp.Compare(c.seq, seq) })
		for taken, c := range t.changes[first:] {
			if taken >= limit && c.seq != page.Through {
				break
			}
			page.Through = c.seq
			if t.entities.byID[c.id] != nil {
				page.Entities = append(page.Entities, *t.entities.byID[c.id])
			} else {
				page.Edges = append(page.Edges, edgeAt(t.edges.byID[c.id], now).Edge)
			}
		}
		return page, nil
	})
}
