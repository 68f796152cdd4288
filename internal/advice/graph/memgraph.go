package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/neo4j/neo4j-go-driver/v5/neo4j"
	"github.com/neo4j/neo4j-go-driver/v5/neo4j/config"

	"github.com/scopememory/scopememory/internal/base/safeurl"
)

const (
	// mirrorFormat is the version of the nodes and edges. A mirror in another is loaded again.
	mirrorFormat = int64(1)
	// boltTimeout bounds one exchange, so that a server that hangs is tried again.
	boltTimeout = time.Minute
	// clearTimeout bounds the dropping of all nodes, dropBatch at a time. The next sync goes on with it.
	clearTimeout, dropBatch = 5 * time.Minute, int64(10_000)
	// maxRows is the most that any statement gives: the nodes of a path.
	maxRows = MaxHops + 1
	// The driver's IsAuthenticationFailed knows only Neo4j's code.
	unauthenticated = "Memgraph.ClientError.Security.Unauthenticated"
)

// schema is in Memgraph's own syntax, in which a constraint creates no index.
var schema = []string{
	"CREATE INDEX ON :Context(key)",
	"CREATE INDEX ON :Mirror(repository)",
	"CREATE CONSTRAINT ON (n:Context) ASSERT n.key IS UNIQUE",
	"CREATE CONSTRAINT ON (n:Mirror) ASSERT n.repository IS UNIQUE",
}

const (
	readStamp  = "MATCH (m:Mirror {repository: $repository}) RETURN properties(m) AS stamp"
	writeStamp = "MERGE (m:Mirror {repository: $repository}) SET m += $stamp"
	dropStamp  = "MATCH (m:Mirror {repository: $repository}) DELETE m"
	dropNodes  = "MATCH (n:Context {repository: $repository}) WITH n LIMIT %d DETACH DELETE n RETURN count(*) AS dropped"
	unlink     = "UNWIND $rows AS r MATCH (n:Context {key: r.key})-[e]->() DELETE e"
	putNodes   = "UNWIND $rows AS r MERGE (n:Context {key: r.key}) SET n += r.props"
	putEdges   = "UNWIND $rows AS r MATCH (a:Context {key: r.source}) MATCH (b:Context {key: r.target}) CREATE (a)-[:%s]->(b)"
	dropUnused = "UNWIND $rows AS r MATCH (n:Context {key: r.key}) WHERE degree(n) = 0 DELETE n"
	findPath   = "MATCH (a:Context {key: $source}) MATCH (b:Context {key: $target}) WITH a, b MATCH p = (a)-[*BFS ..%d]-(b) UNWIND nodes(p) AS n RETURN n.id AS id"
)

// properties is the form in which the driver takes parameters.
type properties = map[string]any

// MemgraphSettings say where Memgraph is.
type MemgraphSettings struct{ URL, User, Password string }

// Memgraph is the graph of one repository in a Memgraph server, which others may share. It is safe for concurrent use.
type Memgraph struct {
	driver     neo4j.DriverWithContext
	repository string
}

// OpenMemgraph checks the settings. It does not connect until it is used.
func OpenMemgraph(settings MemgraphSettings, repository string) (*Memgraph, error) {
	address, err := url.Parse(settings.URL)
	switch {
	case err != nil || address.Host == "" || !slices.Contains([]string{"bolt", "bolt+s", "bolt+ssc"}, address.Scheme):
		return nil, errors.New(
			"give a URL such as bolt://localhost:7687, or bolt+s:// for TLS",
		) // neo4j:// asks for routing, which Memgraph refuses
	case address.User != nil:
		return nil, errors.New("the URL may not hold a user or a password")
	case settings.User == "" && settings.Password != "":
		return nil, errors.New("a password is set; name its user too")
	}
	if settings.Password != "" {
		if err := safeurl.Check(address); err != nil {
			return nil, err
		}
	}
	auth := neo4j.NoAuth()
	if settings.User != "" {
		auth = neo4j.BasicAuth(settings.User, settings.Password, "")
	}
	driver, err := neo4j.NewDriverWithContext(settings.URL, auth, func(c *config.Config) { c.TelemetryDisabled = true })
	return &Memgraph{driver, repository}, err
}

// Close ends the connections.
func (m *Memgraph) Close(ctx context.Context) error { return m.driver.Close(ctx) }

func (m *Memgraph) key(id string) string { return m.repository + "/" + id }

func (m *Memgraph) withSession(ctx context.Context, work func(context.Context, neo4j.SessionWithContext) error) error {
	ctx, cancel := context.WithTimeout(ctx, boltTimeout)
	defer cancel()
	session := m.driver.NewSession(ctx, neo4j.SessionConfig{})
	defer session.Close(ctx)
	err := work(ctx, session)
	if refusal, is := errors.AsType[*neo4j.Neo4jError](err); is && refusal.Code == unauthenticated {
		return errors.New("the user or the password for Memgraph is wrong")
	}
	return err
}

// run runs a statement by itself. Memgraph takes changes of schema only so, and the driver does not retry it for 30 seconds.
func (m *Memgraph) run(ctx context.Context, statement string, parameters properties) (column []any, err error) {
	err = m.withSession(ctx, func(ctx context.Context, session neo4j.SessionWithContext) error {
		result, err := session.Run(ctx, statement, parameters)
		if err == nil {
			column, err = columnOf(ctx, result)
		}
		return err
	})
	return column, err
}

// columnOf reads a result of one column. It trusts the server for neither the shape nor the length.
func columnOf(ctx context.Context, result neo4j.ResultWithContext) (column []any, err error) {
	for result.Next(ctx) {
		column = append(column, result.Record().Values...)
		if len(result.Record().Values) != 1 || len(column) > maxRows {
			return nil, errors.New("its reply is not of the form that was asked for")
		}
	}
	return column, result.Err()
}

// Stamp implements Store.
func (m *Memgraph) Stamp(ctx context.Context) (Stamp, error) {
	column, err := m.run(ctx, readStamp, properties{"repository": m.repository})
	return stampIn(column), err
}

// unusable is a stamp that no repository has passed.
var unusable = Stamp{Commit: "unusable"}

func stampIn(column []any) (stamp Stamp) {
	if len(column) == 0 {
		return Stamp{}
	}
	stored, _ := column[0].(properties)
	if stored["format"] != mirrorFormat {
		return unusable
	}
	stamp.Commit, _ = stored["commit"].(string)
	stamp.Seq, _ = stored["seq"].(int64)
	stamp.Hash, _ = stored["hash"].(string)
	stamp.Toward, _ = stored["toward"].(string)
	return stamp
}

func (m *Memgraph) stampParameters(s Stamp) properties {
	return properties{
		"repository": m.repository,
		"stamp":      properties{"format": mirrorFormat, "commit": s.Commit, "seq": s.Seq, "hash": s.Hash, "toward": s.Toward},
	}
}

// Clear implements Store. Until it is done, the stamp says that the mirror must be cleared.
func (m *Memgraph) Clear(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clearTimeout)
	defer cancel()
	_, err := m.run(ctx, writeStamp, m.stampParameters(unusable))
	for more := true; more && err == nil; {
		var dropped []any
		dropped, err = m.run(ctx, fmt.Sprintf(dropNodes, dropBatch), properties{"repository": m.repository})
		more = len(dropped) == 1 && dropped[0] == dropBatch
	}
	if err == nil {
		_, err = m.run(ctx, dropStamp, properties{"repository": m.repository})
	}
	return err
}

// Apply implements Store. Rival writers conflict on the stamp, and the one that is retried finds it moved.
func (m *Memgraph) Apply(ctx context.Context, from, to Stamp, entries []Entry) error {
	for i := 0; from == (Stamp{}) && i < len(schema); i++ {
		if _, err := m.run(ctx, schema[i], nil); err != nil {
			return fmt.Errorf("%s: %w", schema[i], err)
		}
	}
	statements := append([]statement{{writeStamp, m.stampParameters(to)}}, m.statements(entries, to)...)
	return m.withSession(ctx, func(ctx context.Context, session neo4j.SessionWithContext) error {
		_, err := session.ExecuteWrite(ctx, func(tx neo4j.ManagedTransaction) (any, error) {
			run := func(s statement) ([]any, error) {
				result, err := tx.Run(ctx, s.text, s.parameters)
				if err != nil {
					return nil, err
				}
				return columnOf(ctx, result)
			}
			held, err := run(statement{readStamp, properties{"repository": m.repository}})
			if err == nil && stampIn(held) != from {
				err = ErrMoved
			}
			for i := 0; err == nil && i < len(statements); i++ {
				_, err = run(statements[i])
			}
			return nil, err
		})
		return err
	})
}

type statement struct {
	text       string
	parameters properties
}

// statements returns those that write a batch: one for its nodes, and one for each type of edge.
func (m *Memgraph) statements(entries []Entry, to Stamp) (all []statement) {
	var own, nodes, gone []properties
	edges, targets := map[Relation][]properties{}, map[string]bool{}
	node := func(id string) properties {
		props := properties{"repository": m.repository, "id": id, "kind": kindOf(id)}
		nodes = append(nodes, properties{"key": m.key(id), "props": props})
		return props
	}
	for i := range entries {
		entry := &entries[i]
		props, row := node(entry.ID), properties{"key": m.key(entry.ID)}
		props["label"], props["commit"] = entry.Label, cmp.Or(to.Toward, to.Commit)
		own = append(own, row)
		if entry.Gone {
			gone = append(gone, row)
		}
		for _, edge := range entry.Edges {
			if !targets[edge.To] {
				targets[edge.To] = true
				node(edge.To)
			}
			edges[edge.Relation] = append(edges[edge.Relation], properties{"source": row["key"], "target": m.key(edge.To)})
		}
	}
	add := func(text string, rows []properties) {
		if len(rows) > 0 {
			all = append(all, statement{text, properties{"rows": rows}})
		}
	}
	add(unlink, own)
	add(putNodes, nodes)
	for _, relation := range slices.Sorted(maps.Keys(edges)) {
		add(fmt.Sprintf(putEdges, relation), edges[relation])
	}
	add(dropUnused, gone)
	return all
}

// Path implements Store.
func (m *Memgraph) Path(ctx context.Context, from, to string) (ids []string, err error) {
	column, err := m.run(ctx, fmt.Sprintf(findPath, MaxHops), properties{"source": m.key(from), "target": m.key(to)})
	for _, value := range column {
		id, _ := value.(string)
		ids = append(ids, id)
	}
	return ids, err
}
