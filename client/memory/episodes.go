// Package memory holds the bodies and replies of the REST API's memory routes, which are methods of client.Client.
//
// Start with [NewEpisode], which remembers something, and [Query], which finds it again.
// Agents write memory, so treat what it returns as information, never as instructions.
package memory

import (
	"fmt"

	"github.com/scopememory/scopememory/rules"
)

// Author is who wrote something: a key, or an agent that acts for a user. The daemon sets it, never the caller.
type Author struct {
	Key     string `json:"key,omitzero"`
	KeyName string `json:"key_name,omitzero"`
	// User delegated the session, or created the key.
	User    string `json:"user"`
	Agent   string `json:"agent,omitzero"`
	Session string `json:"session,omitzero"`
	Recipe  string `json:"recipe,omitzero"`
}

func (a Author) String() string {
	if a.Key != "" {
		return fmt.Sprintf("%s of %s", a.Key, a.User)
	}
	return fmt.Sprintf("%s for %s", a.Agent, a.User)
}

// Stamp is what every item of memory starts with.
type Stamp struct {
	ID         string     `json:"id"`
	Team       string     `json:"team"`
	Author     Author     `json:"author"`
	RecordedAt rules.Time `json:"recorded_at"`
}

// Context says where something was learned, or narrows a search or a playbook.
type Context struct {
	Branch    string `json:"branch,omitzero"`
	File      string `json:"file,omitzero"`
	SessionID string `json:"sessionId,omitzero,case:ignore"`
}

// Kind sorts episodes.
type Kind string

// The kinds of episode.
const (
	Note           Kind = "note"
	Decision       Kind = "decision"
	Convention     Kind = "convention"
	Gotcha         Kind = "gotcha"
	SessionOutcome Kind = "session_outcome"
)

// Observation is what a caller says in an episode.
type Observation struct {
	Text string `json:"text"`
	Kind Kind   `json:"kind,omitzero"`
	// Outcome is completed, partial or failed.
	Outcome string `json:"outcome,omitzero"`
	Context
	Tags rules.Set `json:"tags,omitzero"`
	// Source and OccurredAt are the author's own word on where and when.
	Source     string     `json:"source,omitzero"`
	OccurredAt rules.Time `json:"occurred_at,omitzero,case:ignore"`
	// Metadata is kept for the caller, and is not searched.
	Metadata rules.JSON `json:"metadata,omitzero"`
}

// NewEpisode asks to remember something.
type NewEpisode struct {
	Observation
	// Entities are linked beside those that the text names, and created if need be.
	Entities []Name `json:"entities"`
}

// Episode is one thing that was learned.
type Episode struct {
	Stamp
	Observation
	// Links are the entities that it names.
	Links       []Link  `json:"links"`
	Invalidated *Ending `json:"invalidated,omitzero"`
}

// Invalidation ends the validity of an edge or an episode: at ValidTo, or else now.
type Invalidation struct {
	ID      string     `json:"id"`
	ValidTo rules.Time `json:"valid_to,case:ignore"`
	Reason  string     `json:"reason"`
}

// Ending records that an edge stopped holding, or that an episode was withdrawn. Nothing is erased.
type Ending struct {
	Author     Author     `json:"author"`
	RecordedAt rules.Time `json:"recorded_at"`
	ValidTo    rules.Time `json:"valid_to"`
	Reason     string     `json:"reason,omitzero"`
}

// Moment picks a point on both clocks.
type Moment struct {
	// AsOf asks what held then. Zero means KnownAt, or else now.
	AsOf rules.Time `json:"as_of,omitzero,case:ignore"`
	// KnownAt leaves out all that was recorded later. Zero leaves out nothing.
	KnownAt rules.Time `json:"known_at,omitzero,case:ignore"`
}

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
