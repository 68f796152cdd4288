package graph

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/base/suggest"
	"github.com/scopememory/scopememory/rules"
)

// View is a part of the graph. If it is a path, Edges[i] joins Nodes[i] and Nodes[i+1].
type View struct {
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
	// Omitted counts the nodes that were over the limit.
	Omitted int `json:"omitted,omitzero"`
}

// resolve finds the node that a person means: by its id, by a name that only it has, or
// by a resource that it holds. Agents write memory, so what only memory names comes last.
func (g *Embedded) resolve(main *rules.Snapshot, name string) (*vertex, error) {
	var byName []string
	for _, kind := range kinds {
		byName = append(byName, idOf(kind, name))
	}
	holder := idOf("resource", resourceName(main, strings.TrimPrefix(name, "resource:")))
	var found []string
	for _, hearsay := range []bool{false, true} {
		for _, ids := range [][]string{{name}, byName, {holder}} {
			if len(found) == 0 {
				found = slices.DeleteFunc(
					slices.Clone(ids),
					func(id string) bool { return g.vertices[id] == nil || g.vertices[id].isOnlyInMemory() != hearsay },
				)
			}
		}
	}
	if len(found) == 0 {
		found = g.entitiesNamed(strings.TrimPrefix(name, "entity:"))
	}
	switch len(found) {
	case 0:
		return nil, rules.Invalidf("the graph has no node %.200q%s",
			name, cmp.Or(g.hint(name), "; nodes are named like user:ann or tool:linear.create_issue"))
	case 1:
		return g.vertices[found[0]], nil
	}
	return nil, rules.Invalidf("%.200q names several nodes; give one of %s", name, strings.Join(found, ", "))
}

// isOnlyInMemory reports whether a node exists only because an entity stands for it.
func (v *vertex) isOnlyInMemory() bool {
	return !v.declared && !slices.ContainsFunc(v.in, func(a arc) bool { return a.relation != StandsFor })
}

func (g *Embedded) entitiesNamed(name string) (ids []string) {
	for id, v := range g.vertices {
		if v.Label == name && kindOf(id) == "entity" {
			ids = append(ids, id)
		}
	}
	return rules.NewSet(ids...)
}

func (g *Embedded) hint(wrong string) string {
	names := slices.Collect(maps.Keys(g.vertices))
	if !slices.Contains(kinds, kindOf(wrong)) {
		for i, id := range names {
			_, names[i], _ = strings.Cut(id, ":")
		}
	}
	return suggest.Hint(wrong, names)
}

// along returns the view of a path, or false if the graph lacks a part of it.
func (g *Embedded) along(ids []string) (view View, sound bool) {
	var last *vertex
	for _, id := range ids {
		v := g.vertices[id]
		if v == nil {
			return View{}, false
		}
		if last != nil {
			edges := append(last.edgesTo(v.is), v.edgesTo(last.is)...)
			if len(edges) == 0 {
				return View{}, false
			}
			view.Edges = append(view.Edges, edges[0])
		}
		view.Nodes, last = append(view.Nodes, v.Node), v
	}
	return view, true
}

func (v *vertex) is(other *vertex) bool { return v == other }

func (v *vertex) edgesTo(wanted func(*vertex) bool) (edges []Edge) {
	for _, a := range v.out {
		if wanted(a.other) {
			edges = append(edges, Edge{From: v.ID, Relation: a.relation, To: a.other.ID})
		}
	}
	return edges
}

// inOrder sorts the policy's nodes before history's, and then by id.
func inOrder(a, b *vertex) int {
	return cmp.Or(cmp.Compare(slices.Index(kinds, kindOf(a.ID)), slices.Index(kinds, kindOf(b.ID))), cmp.Compare(a.ID, b.ID))
}

// around returns the nodes within some hops of one, the nearest first.
func around(origin *vertex, depth int) []*vertex {
	found, seen := []*vertex{origin}, map[*vertex]bool{origin: true}
	for start := 0; depth > 0; depth-- {
		end := len(found)
		for _, v := range found[start:end] {
			for next := range v.neighbours {
				if !seen[next] {
					seen[next], found = true, append(found, next)
				}
			}
		}
		slices.SortFunc(found[end:], inOrder)
		start = end
	}
	return found
}

// viewOf returns the first vertices, with the edges among them.
func viewOf(vertices []*vertex, limit int) View {
	view, shown := View{Omitted: max(len(vertices)-limit, 0)}, map[*vertex]bool{}
	vertices = vertices[:len(vertices)-view.Omitted]
	for _, v := range vertices {
		shown[v] = true
	}
	for _, v := range vertices {
		view.Nodes = append(view.Nodes, v.Node)
		view.Edges = append(view.Edges, v.edgesTo(func(other *vertex) bool { return shown[other] })...)
	}
	return view
}
