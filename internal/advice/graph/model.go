// Package graph is the context graph: how the people, agents, tools, resources, recipes,
// sessions, grants and memory of a repository relate. No decision reads it.
//
// A [Source] says which entries differ between two states of the repository, and [Sync]
// brings a [Store] up to date from that. [Embedded] and [Memgraph] are the stores, and a
// [Service] answers from whichever is fit to.
package graph

import (
	"context"
	"errors"
	"strings"

	"github.com/scopememory/scopememory/rules/secrets"
)

// MaxHops bounds a path.
const MaxHops = 16

// The kinds of node. A node's id is "<kind>:<name>".
var kinds = []string{"user", "team", "agent", "scope", "tool", "resource", "recipe", "credential", "session", "grant", "entity", "fact"}

func idOf(kind, name string) string { return kind + ":" + secrets.Redact(name) }

func kindOf(id string) string {
	kind, _, _ := strings.Cut(id, ":")
	return kind
}

// Relation is the type of an edge. It is spliced into Cypher, so it is always one of the constants.
type Relation string

// The relations.
const (
	MemberOf   Relation = "MEMBER_OF"   // user → team
	ApprovedBy Relation = "APPROVED_BY" // team → user
	HasScope   Relation = "HAS_SCOPE"   // team, agent → scope
	Needs      Relation = "NEEDS"       // tool → scope
	OwnedBy    Relation = "OWNED_BY"    // resource, recipe, credential, session → team
	Uses       Relation = "USES"        // recipe, grant → tool
	Reaches    Relation = "REACHES"     // recipe, grant → resource
	LimitedTo  Relation = "LIMITED_TO"  // standing recipe → agent
	StartedBy  Relation = "STARTED_BY"  // session → user
	RunBy      Relation = "RUN_BY"      // session → agent
	Follows    Relation = "FOLLOWS"     // session → recipe
	HeldBy     Relation = "HELD_BY"     // grant → session
	StandsFor  Relation = "STANDS_FOR"  // entity → tool, resource, recipe
	Subject    Relation = "SUBJECT"     // fact → entity
	Object     Relation = "OBJECT"      // fact → entity
)

// Node is a thing in the graph.
type Node struct {
	ID string `json:"id"`
	// Label says what the id does not. That of an entity or a fact is unreviewed text.
	Label string `json:"label,omitzero"`
}

// Edge relates two nodes.
type Edge struct {
	From     string   `json:"from"`
	Relation Relation `json:"relation"`
	To       string   `json:"to"`
}

// Entry is a node with all the edges that leave it. Writing one twice changes nothing.
type Entry struct {
	Node
	Edges []Edge
	// Gone removes the edges and the label. The node stays while others point at it.
	Gone bool
}

// Stamp names the state of the repository that a store holds. That of an empty store is zero.
type Stamp struct {
	Commit string
	// Seq and Hash are those of the ledger's last record.
	Seq  int64
	Hash string
	// Toward is set while a store holds some of the changes on the way to that commit.
	Toward string
}

// ErrMoved means that another daemon has written to the store meanwhile.
var ErrMoved = errors.New("the graph's stamp has moved")

// Store holds a copy of the graph.
type Store interface {
	Stamp(ctx context.Context) (Stamp, error)
	// Apply writes entries, each for another node, and a new stamp: all or nothing.
	// It returns ErrMoved if the store's stamp is not from.
	Apply(ctx context.Context, from, to Stamp, entries []Entry) error
	// Clear empties the store.
	Clear(ctx context.Context) error
	// Path returns the ids along a shortest path between two different nodes, which
	// may follow edges either way. It is empty if there is none within MaxHops.
	Path(ctx context.Context, from, to string) ([]string, error)
}
