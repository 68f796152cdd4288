package graph

import (
	"context"
	"slices"
)

// Embedded is the graph in this process's memory. Its zero value is empty. It is not safe for concurrent use.
type Embedded struct {
	stamp    Stamp
	vertices map[string]*vertex
}

type vertex struct {
	Node
	// declared is set if the node has an entry, and is not only pointed at.
	declared bool
	out, in  []arc
}

type arc struct {
	relation Relation
	other    *vertex
}

func (v *vertex) degree() int { return len(v.out) + len(v.in) }

// neighbours is an iterator.
func (v *vertex) neighbours(yield func(*vertex) bool) {
	for _, arcs := range [...][]arc{v.out, v.in} {
		for _, a := range arcs {
			if !yield(a.other) {
				return
			}
		}
	}
}

// Stamp implements Store.
func (g *Embedded) Stamp(context.Context) (Stamp, error) { return g.stamp, nil }

// Clear implements Store.
func (g *Embedded) Clear(context.Context) error {
	*g = Embedded{}
	return nil
}

// Apply implements Store.
func (g *Embedded) Apply(_ context.Context, from, to Stamp, entries []Entry) error {
	if g.stamp != from {
		return ErrMoved
	}
	g.stamp = to
	if g.vertices == nil {
		g.vertices = map[string]*vertex{}
	}
	g.unlink(entries)
	for i := range entries {
		entry := &entries[i]
		v := g.vertex(entry.ID)
		v.Label, v.declared = entry.Label, !entry.Gone
		for _, edge := range entry.Edges {
			target := g.vertex(edge.To)
			v.out, target.in = append(v.out, arc{edge.Relation, target}), append(target.in, arc{edge.Relation, v})
		}
		g.dropIfUnused(v)
	}
	return nil
}

// unlink removes the edges that leave the entries' nodes, with one pass over each node that they reach.
func (g *Embedded) unlink(entries []Entry) {
	targets := map[*vertex]bool{}
	for i := range entries {
		if v := g.vertices[entries[i].ID]; v != nil {
			for _, a := range v.out {
				targets[a.other] = true
			}
			v.out = nil
		}
	}
	for target := range targets {
		target.in = slices.DeleteFunc(target.in, func(a arc) bool { return a.other.out == nil })
		g.dropIfUnused(target)
	}
}

func (g *Embedded) vertex(id string) *vertex {
	v := g.vertices[id]
	if v == nil {
		v = &vertex{Node: Node{ID: id}}
		g.vertices[id] = v
	}
	return v
}

func (g *Embedded) dropIfUnused(v *vertex) {
	if !v.declared && v.degree() == 0 {
		delete(g.vertices, v.ID)
	}
}

// Path implements Store. It searches from both ends, always from the one with
// fewer edges to follow, so that it seldom has to open a team's thousands.
func (g *Embedded) Path(_ context.Context, from, to string) ([]string, error) {
	if g.vertices[from] == nil || g.vertices[to] == nil {
		return nil, nil
	}
	start, end := newSearch(g.vertices[from]), newSearch(g.vertices[to])
	for hops := 0; hops < MaxHops && start.cost > 0 && end.cost > 0; hops++ {
		near, far := start, end
		if end.cost < start.cost {
			near, far = end, start
		}
		if meeting := near.step(far); meeting != nil {
			path := start.back(meeting)
			slices.Reverse(path)
			return append(path, end.back(meeting)[1:]...), nil
		}
	}
	return nil, nil
}

// search is a breadth-first search from one node.
type search struct {
	parents  map[*vertex]*vertex
	frontier []*vertex
	cost     int // the edges of the frontier
}

func newSearch(origin *vertex) *search {
	return &search{parents: map[*vertex]*vertex{origin: nil}, frontier: []*vertex{origin}, cost: origin.degree()}
}

// step goes one hop further, and stops at a node that the other search has reached.
func (s *search) step(other *search) *vertex {
	frontier := s.frontier
	s.frontier, s.cost = nil, 0
	for _, v := range frontier {
		for next := range v.neighbours {
			_, met := other.parents[next]
			if !met && next.degree() == 1 { // most resources are such dead ends
				continue
			}
			if _, seen := s.parents[next]; seen {
				continue
			}
			s.parents[next] = v
			if met {
				return next
			}
			s.frontier, s.cost = append(s.frontier, next), s.cost+next.degree()
		}
	}
	return nil
}

func (s *search) back(v *vertex) (ids []string) {
	for ; v != nil; v = s.parents[v] {
		ids = append(ids, v.ID)
	}
	return ids
}
