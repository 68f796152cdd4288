package bolttest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// database is the least that lets a client sync one repository and ask for a path. Nodes' properties are not kept.
type database struct {
	indexed bool
	stamp   []any               // one row, or none
	edges   map[string][]string // the keys that each key points at
}

func (d *database) clone() *database {
	cloned := &database{indexed: d.indexed, stamp: d.stamp, edges: map[string][]string{}}
	maps.Copy(cloned.edges, d.edges)
	return cloned
}

// run tells the client's statements apart by a few words of each. It does not read Cypher.
func (d *database) run(cypher string, parameters object) (column []any, known bool) {
	has := func(words string) bool { return strings.Contains(cypher, words) }
	rows, _ := parameters["rows"].([]any)
	switch {
	case has("AS stamp"):
		return d.stamp, true
	case has("*BFS .."):
		hops, _ := strconv.Atoi(cypher[strings.Index(cypher, "..")+2 : strings.Index(cypher, "]")])
		return d.path(parameters["source"].(string), parameters["target"].(string), hops), true
	case has("CREATE INDEX"):
		d.indexed = true
	case has("+= $stamp"):
		d.stamp = []any{parameters["stamp"]}
	case has("DELETE m"):
		d.stamp = nil
	case has("DETACH DELETE"):
		clear(d.edges)
	case has("DELETE e"):
		for _, row := range rows {
			delete(d.edges, row.(object)["key"].(string))
		}
	case has("CREATE (a)"):
		for _, row := range rows {
			from, to := row.(object)["source"].(string), row.(object)["target"].(string)
			d.edges[from] = append(slices.Clip(d.edges[from]), to)
		}
	default:
		return nil, has("CREATE CONSTRAINT") || has("+= r.props") || has("degree(n) = 0")
	}
	return nil, true
}

// path returns the ids on a shortest path between two keys, each of which is "<repository>/<id>".
func (d *database) path(source, target string, hops int) []any {
	neighbours := map[string][]string{}
	for from, targets := range d.edges {
		for _, to := range targets {
			neighbours[from], neighbours[to] = append(neighbours[from], to), append(neighbours[to], from)
		}
	}
	id := func(key string) string { return key[strings.Index(key, "/")+1:] }
	paths := map[string][]any{source: {id(source)}}
	for queue := []string{source}; len(queue) > 0 && len(paths[queue[0]]) <= hops; queue = queue[1:] {
		for _, next := range neighbours[queue[0]] {
			if paths[next] == nil {
				paths[next], queue = append(slices.Clip(paths[queue[0]]), id(next)), append(queue, next)
			}
		}
	}
	return paths[target]
}
