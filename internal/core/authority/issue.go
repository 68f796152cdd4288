package authority

import (
	"context"
	"time"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/rules"
)

// Delegated is a session with a token for it.
type Delegated = client.Delegated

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
