package bolttest

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// database holds :Context nodes by key and :Mirror nodes by repository. Its values are replaced, never changed.
type database struct {
	indexes        map[string]bool
	nodes, mirrors map[string]object
	edges          map[string][]string // the keys that each key points at
}

func newDatabase() *database {
	return &database{indexes: map[string]bool{}, nodes: map[string]object{}, mirrors: map[string]object{}, edges: map[string][]string{}}
}

func (d *database) clone() *database {
	return &database{indexes: maps.Clone(d.indexes), nodes: maps.Clone(d.nodes), mirrors: maps.Clone(d.mirrors), edges: maps.Clone(d.edges)}
}

func merge(nodes map[string]object, key, properties any) {
	merged := object{}
	maps.Copy(merged, nodes[key.(string)])
	maps.Copy(merged, properties.(object))
	nodes[key.(string)] = merged
}

func (d *database) neighbours() map[string][]string {
	both := map[string][]string{}
	for from, targets := range d.edges {
		for _, to := range targets {
			both[from], both[to] = append(both[from], to), append(both[to], from)
		}
	}
	return both
}

type effect int

const (
	reads effect = iota
	writes
	changesSchema
)

type statement struct {
	pattern *regexp.Regexp
	effect  effect
	// index must exist before the statement runs.
	index string
	run   func(d *database, match []string, parameters object) (column []any)
}

// shape matches Cypher exactly, but for any word in the place of each "_".
func shape(cypher string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(cypher), "_", `(\w+)`) + "$")
}

const byKey = "Context.key"

func batch(cypher string, each func(d *database, row object)) statement {
	return statement{
		pattern: shape("UNWIND $rows AS r " + cypher),
		effect:  writes,
		index:   byKey,
		run: func(d *database, _ []string, p object) []any {
			for _, row := range p["rows"].([]any) {
				each(d, row.(object))
			}
			return nil
		},
	}
}

func command(cypher string, effect effect, run func(d *database, match []string, p object)) statement {
	return statement{pattern: shape(cypher), effect: effect, index: "", run: func(d *database, match []string, p object) []any {
		run(d, match, p)
		return nil
	}}
}

var statements = []statement{
	command(
		"CREATE INDEX ON :_(_)",
		changesSchema,
		func(d *database, match []string, _ object) { d.indexes[match[1]+"."+match[2]] = true },
	),
	command("CREATE CONSTRAINT ON (n:_) ASSERT n._ IS UNIQUE", changesSchema, func(*database, []string, object) {}),
	command(
		"MERGE (m:Mirror {repository: $repository}) SET m += $stamp",
		writes,
		func(d *database, _ []string, p object) { merge(d.mirrors, p["repository"], p["stamp"]) },
	),
	command(
		"MATCH (m:Mirror {repository: $repository}) DELETE m",
		writes,
		func(d *database, _ []string, p object) { delete(d.mirrors, p["repository"].(string)) },
	),
	{
		shape("MATCH (m:Mirror {repository: $repository}) RETURN properties(m) AS _"),
		reads,
		"",
		func(d *database, _ []string, p object) []any {
			if mirror := d.mirrors[p["repository"].(string)]; mirror != nil {
				return []any{mirror}
			}
			return nil
		},
	},
	{shape("MATCH (n:Context {repository: $repository}) WITH n LIMIT _ DETACH DELETE n RETURN count(*) AS _"), writes, "", dropRepository},
	batch("MATCH (n:Context {key: r.key})-[e]->() DELETE e", func(d *database, r object) { delete(d.edges, r["key"].(string)) }),
	batch("MERGE (n:Context {key: r.key}) SET n += r.props", func(d *database, r object) { merge(d.nodes, r["key"], r["props"]) }),
	batch("MATCH (a:Context {key: r.source}) MATCH (b:Context {key: r.target}) CREATE (a)-[:_]->(b)", func(d *database, r object) {
		if from, to := r["source"].(string), r["target"].(string); d.nodes[from] != nil && d.nodes[to] != nil {
			d.edges[from] = append(slices.Clip(d.edges[from]), to)
		}
	}),
	batch("MATCH (n:Context {key: r.key}) WHERE degree(n) = 0 DELETE n", func(d *database, r object) {
		if key := r["key"].(string); d.neighbours()[key] == nil {
			delete(d.nodes, key)
		}
	}),
	{
		shape(
			"MATCH (a:Context {key: $source}) MATCH (b:Context {key: $target}) WITH a, b MATCH p = (a)-[*BFS .._]-(b) UNWIND nodes(p) AS n RETURN n.id AS _",
		),
		reads,
		byKey,
		breadthFirst,
	},
}

func dropRepository(d *database, match []string, p object) []any {
	limit, _ := strconv.ParseInt(match[1], 10, 64) // anything else drops nothing
	dropped := int64(0)
	for key, node := range d.nodes {
		if node["repository"] == p["repository"] && dropped < limit {
			dropped++
			delete(d.nodes, key)
			delete(d.edges, key)
		}
	}
	for key, targets := range d.edges {
		d.edges[key] = slices.DeleteFunc(slices.Clone(targets), func(to string) bool { return d.nodes[to] == nil })
	}
	return []any{dropped}
}

func breadthFirst(d *database, match []string, p object) []any {
	hops, _ := strconv.Atoi(match[1]) // anything else finds nothing
	source, neighbours := p["source"].(string), d.neighbours()
	paths := map[string][]any{source: {d.nodes[source]["id"]}}
	for queue := []string{source}; len(queue) > 0 && len(paths[queue[0]]) <= hops; queue = queue[1:] {
		for _, next := range neighbours[queue[0]] {
			if paths[next] == nil {
				paths[next], queue = append(slices.Clip(paths[queue[0]]), d.nodes[next]["id"]), append(queue, next)
			}
		}
	}
	return paths[p["target"].(string)]
}
