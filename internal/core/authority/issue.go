package authority

import (
	"context"
	"time"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/rules"
)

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

// Issue mints a token for a session.
func (a *Authority) Issue(session *rules.Session) (Delegated, error) {
	token, expires, err := a.Tokens.Mint(session, time.Now())
	return Delegated{
		Session: session.ID, Token: token, Recipe: session.Recipe,
		User: session.User, Team: session.Team, Agent: session.Agent(), Scopes: session.Scopes,
		Expires: session.Expires, TokenExpires: expires, URL: a.URL,
	}, err
}

// Reissue mints a new token for a session that is active.
func (a *Authority) Reissue(ctx context.Context, sessionID string) (Delegated, error) {
	var session *rules.Session
	err := a.Grants.View(ctx, sessionID, func(current *grants.SessionState) error {
		session = current.Session
		return current.Active()
	})
	if err != nil {
		return Delegated{}, err
	}
	return a.Issue(session)
}
