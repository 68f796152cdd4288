package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

const (
	// A team's records have the subject "memory:<team>", and all the same type of event.
	subjectPrefix = "memory:"
	eventType     = "memory"
	formatVersion = 1
)

// event is the stored format. It has one part, or Ends with Ending.
type event struct {
	Version  int       `json:"v"`
	Episode  *Episode  `json:"episode,omitzero"`
	Entity   *Entity   `json:"entity,omitzero"`
	Edge     *Edge     `json:"edge,omitzero"`
	Playbook *Playbook `json:"playbook,omitzero"`
	Edit     *edit     `json:"edit,omitzero"`
	// Ends is the id of an edge or an episode.
	Ends   string  `json:"ends,omitzero"`
	Ending *Ending `json:"ending,omitzero"`
}

// itemStore holds the items of one type, by id and by their terms.
type itemStore[Item any] struct {
	items []*Item
	byID  map[string]*Item
	index
	// stems holds the terms of recent words, since stemming is most of the cost of loading.
	stems map[string][]string
}

const maxStems = 100_000

func (s *itemStore[Item]) put(id string, item *Item, text string, facets []string) {
	if s.byID == nil {
		s.byID, s.stems = map[string]*Item{}, map[string][]string{}
	} else if len(s.stems) > maxStems {
		clear(s.stems)
	}
	s.items, s.byID[id] = append(s.items, item), item
	terms := make([]string, 0, usualTerms)
	for word := range strings.FieldsSeq(text) {
		stems, known := s.stems[word]
		if !known {
			stems = recipes.Terms(word)
			s.stems[word] = stems
		}
		terms = append(terms, stems...)
	}
	s.add(terms, facets)
}

// facet returns a term that no text has.
func facet(name, value string) string { return "\x00" + name + "\x00" + value }

func linkFacet(entityID string) string { return facet("link", entityID) }

// facetsOf returns one for each part that is set.
func facetsOf(c Context) (facets []string) {
	for _, part := range partsOf(c) {
		facets = append(facets, facet(part[0], part[1]))
	}
	return facets
}

// partsOf returns the name and the value of each part that is set.
func partsOf(c Context) [][2]string {
	all := [][2]string{{"branch", c.Branch}, {"file", c.File}, {"sessionId", c.SessionID}}
	return slices.DeleteFunc(all, func(part [2]string) bool { return part[1] == "" })
}

// team is one team's memory, as the events up to a record of the ledger leave it.
type team struct {
	name string
	seq  uint64
	// last is the time of that record, and bytes the size of all the events.
	last  rules.Time
	bytes int

	episodes  itemStore[Episode]
	entities  itemStore[Entity]
	edges     itemStore[Edge]
	playbooks map[string]*Playbook
	// changes lists the entities and edges that each record added or changed.
	changes []change
}

// resolve sets a moment's AsOf. Now is never before the last record, whichever daemon's clock stamped that.
func (t *team) resolve(m Moment) Moment {
	m.AsOf = cmp.Or(m.AsOf, m.KnownAt, max(t.last, rules.TimeOf(time.Now())))
	return m
}

type change struct {
	seq uint64
	id  string
}

// apply takes in a record, unless it has done so before.
func (t *team) apply(record *proofs.Record) error {
	if record.Seq <= t.seq {
		return nil
	}
	var e event
	if record.Kind() != eventType || record.Event.Decode(&e) != nil || e.Version != formatVersion {
		return fmt.Errorf("record %d of the ledger is memory that this smctl cannot read; upgrade it, or run `smctl verify`", record.Seq)
	}
	t.seq, t.last, t.bytes = record.Seq, max(t.last, record.At), t.bytes+len(record.Event.Data)
	switch {
	case e.Episode != nil:
		t.addEpisode(e.Episode)
	case e.Entity != nil:
		t.addEntity(e.Entity)
	case e.Edge != nil:
		t.addEdge(e.Edge)
	case e.Ending != nil:
		t.end(e.Ends, e.Ending)
	case e.Playbook != nil:
		t.replacePlaybook(e.Playbook)
	case e.Edit != nil:
		t.editPlaybook(e.Edit)
	}
	return nil
}

func (t *team) changed(id string) { t.changes = append(t.changes, change{t.seq, id}) }

func (t *team) addEpisode(e *Episode) {
	facets, words := append(facetsOf(e.Context), facet("kind", string(e.Kind))), append([]string{e.Text}, e.Tags...)
	for _, link := range e.Links {
		t.addEntity(&Entity{Stamp: Stamp{ID: link.ID, Team: e.Team, Author: e.Author, RecordedAt: e.RecordedAt}, Name: link.Name})
		facets, words = append(facets, linkFacet(link.ID)), append(words, link.Name.Name)
	}
	t.episodes.put(e.ID, e, strings.Join(words, " "), facets)
}

// addEntity leaves an entity that exists as it is, except that the first summary is kept, with its author.
func (t *team) addEntity(e *Entity) {
	if known := t.entities.byID[e.ID]; known == nil || known.Summary == "" && e.Summary != "" {
		t.entities.put(e.ID, e, e.Name.Name+" "+e.Summary, []string{facet("name", e.Name.Name)})
		t.changed(e.ID)
	}
}

// isCurrent reports whether an entity in the store has not been replaced by one with a summary.
func (t *team) isCurrent(entity int) bool {
	e := t.entities.items[entity]
	return t.entities.byID[e.ID] == e
}

func (t *team) addEdge(e *Edge) {
	t.edges.put(
		e.ID,
		e,
		strings.Join([]string{e.From.Name.Name, e.Relation, e.To.Name.Name, e.Fact}, " "),
		[]string{linkFacet(e.From.ID), linkFacet(e.To.ID)},
	)
	t.changed(e.ID)
}

// end lets the first ending stand, so that what was known at a time never changes.
func (t *team) end(id string, ending *Ending) {
	edge, episode := t.edges.byID[id], t.episodes.byID[id]
	switch {
	case edge != nil && edge.Invalidated == nil:
		edge.Invalidated = ending
		t.changed(id)
	case episode != nil && episode.Invalidated == nil:
		episode.Invalidated = ending
	}
}
