package memory

import "github.com/scopememory/scopememory/rules"

// Name identifies an entity within a team.
type Name struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Link points at an entity.
type Link struct {
	ID string `json:"id"`
	Name
}

// NewEntity asks for an entity. Type is another name for Kind.
type NewEntity struct {
	Name
	Type    string `json:"type"`
	Summary string `json:"summary"`
}

// Entity is a thing that episodes and edges are about.
type Entity struct {
	Stamp
	Name
	Summary string `json:"summary,omitzero"`
}

// EntityView is an entity with its newest edges and episodes, of those that held at a moment.
type EntityView struct {
	Entity
	Edges    []EdgeView `json:"edges"`
	Episodes []string   `json:"episodes"`
	// More is set if there are older ones.
	More bool `json:"more,omitzero"`
}

// NewEdge asks for an edge between two entities, each given by its id or by a name that only it has.
type NewEdge struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Relation string `json:"relation"`
	// Type is another name for Relation.
	Type      string     `json:"type"`
	Fact      string     `json:"fact"`
	ValidFrom rules.Time `json:"valid_from,case:ignore"`
	ValidTo   rules.Time `json:"valid_to,case:ignore"`
}

// Edge says that two entities are related. It has two clocks: when that held, and when it was recorded.
type Edge struct {
	Stamp
	From     Link   `json:"from"`
	To       Link   `json:"to"`
	Relation string `json:"relation"`
	Fact     string `json:"fact,omitzero"`
	// The edge holds from ValidFrom until just before ValidTo, if that is set.
	ValidFrom   rules.Time `json:"valid_from"`
	ValidTo     rules.Time `json:"valid_to,omitzero"`
	Invalidated *Ending    `json:"invalidated,omitzero"`
}

// EdgeView is an edge as it was known at a moment, and whether it held then.
type EdgeView struct {
	Edge
	Valid bool `json:"valid"`
}
