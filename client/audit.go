package client

import (
	"context"
	"net/http"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// Proof returns the proof of a decision: for a token, one of its session or a descendant; for a key with audit:read, one of its team.
func (c *Client) Proof(ctx context.Context, id string) (*proofs.Proof, error) {
	return send[proofs.Proof](ctx, c, http.MethodGet, itemPath("/v1/proofs", id), nil)
}

// DecisionFilter picks decisions. All that is set must match.
type DecisionFilter struct {
	// After is the Next of the page before.
	After uint64 `json:"after"`
	Limit int    `json:"limit"`
	// Session also picks the descendants of a root session.
	Session string        `json:"session"`
	Tool    string        `json:"tool"`
	Outcome rules.Outcome `json:"decision"`
}

// DecisionEntry is a decision in brief. Its proof has the rest.
type DecisionEntry struct {
	Proof     string        `json:"proof"`
	At        rules.Time    `json:"at"`
	Session   string        `json:"session"`
	User      string        `json:"user"`
	Tool      string        `json:"tool"`
	Resources rules.Set     `json:"resources"`
	Outcome   rules.Outcome `json:"decision"`
	Reasons   rules.Set     `json:"reasons"`
	Imported  bool          `json:"imported,omitzero"`
}

// DecisionPage is a stretch of a team's decisions, oldest first. It may be short, or empty, although there are More.
type DecisionPage struct {
	Decisions []DecisionEntry `json:"decisions"`
	Next      uint64          `json:"next"`
	More      bool            `json:"more"`
}

// Decisions returns a page of the decisions of the key's team. It needs audit:read.
func (c *Client) Decisions(ctx context.Context, filter DecisionFilter) (*DecisionPage, error) {
	return query[DecisionPage](ctx, c, "/v1/decisions", filter)
}
