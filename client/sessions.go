package client

import (
	"context"
	"net/http"

	"github.com/scopememory/scopememory/rules"
)

// SessionReply is a session and its state.
type SessionReply struct {
	*rules.Session
	Status rules.Status `json:"status"`
}

// Session returns the token's session.
func (c *Client) Session(ctx context.Context) (*SessionReply, error) {
	return send[SessionReply](ctx, c, http.MethodGet, "/v1/session", nil)
}

// EndSession ends the token's session and its descendants, for good.
func (c *Client) EndSession(ctx context.Context) (*SessionReply, error) {
	return send[SessionReply](ctx, c, http.MethodDelete, "/v1/session", nil)
}

// DelegationBody asks for a child session.
type DelegationBody struct {
	Agent  string         `json:"agent"`
	Scopes rules.Set      `json:"scopes,omitzero"`
	TTL    rules.Duration `json:"ttl,omitzero"`
}

// Delegated is a session with a token for it.
type Delegated struct {
	Session string    `json:"session"`
	Token   string    `json:"token"`
	Recipe  string    `json:"recipe"`
	User    string    `json:"user"`
	Team    string    `json:"team"`
	Agent   string    `json:"agent"`
	Scopes  rules.Set `json:"scopes"`
	// Expires is the end of the session. The token may need renewing before that.
	Expires      rules.Time `json:"expires"`
	TokenExpires rules.Time `json:"token_expires"`
	// URL is the daemon's, if one is running.
	URL string `json:"url,omitzero"`
}

// Delegate starts a child session, which shares this one's budgets and can only have less access.
func (c *Client) Delegate(ctx context.Context, body *DelegationBody) (*Delegated, error) {
	return send[Delegated](ctx, c, http.MethodPost, "/v1/delegations", body)
}

// RenewToken returns a new token for the same session. It does not change c.Token.
func (c *Client) RenewToken(ctx context.Context) (*Delegated, error) {
	return send[Delegated](ctx, c, http.MethodPost, "/v1/session/token", nil)
}
