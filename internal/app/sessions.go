package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/scopememory/scopememory/internal/apikeys"
	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// The operations on sessions.
var (
	Delegate     = defineSigned("delegate", (*App).delegate)
	SetStatus    = defineSigned("session status", (*App).setStatus)
	Renew        = defineSigned("session renew", (*App).renew)
	Sessions     = define("session list", (*App).sessions)
	Explain      = define("explain", (*App).explain)
	RotateTokens = defineSigned("token rotate", (*App).rotateTokens)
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
func (a *App) Issue(session *rules.Session) (Delegated, error) {
	if a.Tokens == nil {
		return Delegated{}, review.ErrClone
	}
	token, expires, err := a.Tokens.Mint(session, time.Now())
	return Delegated{session.ID, token, session.Recipe, session.User, session.Team, session.Agent(), session.Scopes, session.Expires, expires, a.URL}, err
}

// Reissue mints a new token for a session that is active.
func (a *App) Reissue(ctx context.Context, sessionID string) (Delegated, error) {
	var session *rules.Session
	err := a.Grants.View(ctx, sessionID, func(scene *grants.Scene) error {
		session = scene.Session
		return scene.Active()
	})
	if err != nil {
		return Delegated{}, err
	}
	return a.Issue(session)
}

// delegate takes the user from the key, whatever the request says.
func (a *App) delegate(ctx context.Context, call *Call, delegation rules.Delegation) (_ Delegated, err error) {
	if delegation.User, err = a.authenticate(ctx, call, "delegate", delegation.Goal); err != nil {
		return Delegated{}, err
	}
	if err := a.complete(ctx, &delegation); err != nil {
		return Delegated{}, err
	}
	session, err := a.Grants.Start(ctx, delegation)
	if err != nil {
		return Delegated{}, err
	}
	return a.Issue(session)
}

// complete fills in the team and the agent of a delegation where there is no choice.
func (a *App) complete(ctx context.Context, d *rules.Delegation) error {
	main, err := a.Main(ctx)
	if err != nil {
		return err
	}
	only := func(name *string, flag string, choices []string) error {
		if *name == "" && len(choices) != 1 {
			return fmt.Errorf("name the %s with --%[1]s; there are: %.300s", flag, strings.Join(choices, ", "))
		} else if *name == "" {
			*name = choices[0]
		}
		return nil
	}
	return errors.Join(only(&d.Team, "team", main.Policy.Users[d.User].Teams), only(&d.Agent, "agent", rules.Names(main.Policy.Agents)))
}

func (a *App) renew(ctx context.Context, call *Call, sessionID string) (Delegated, error) {
	user, err := a.authenticate(ctx, call, "renew", sessionID)
	if err != nil {
		return Delegated{}, err
	}
	renewed, err := a.Reissue(ctx, sessionID)
	if err == nil && renewed.User != user {
		return Delegated{}, rules.Refusef("only %s, who delegated the session, may have a token for it", renewed.User)
	}
	return renewed, err
}

// StatusChange names a session, a grant or an API key, and its new state.
type StatusChange struct {
	ID     string       `json:"id"`
	Status rules.Status `json:"status"`
}

func (a *App) setStatus(ctx context.Context, call *Call, change StatusChange) (StatusChange, error) {
	if strings.HasPrefix(change.ID, apikeys.Prefix) {
		return StatusChange{}, rules.Invalidf("that is a key itself; give its id, which `smctl key list` shows")
	}
	user, err := a.authenticate(ctx, call, string(change.Status), change.ID)
	if err != nil {
		return StatusChange{}, err
	}
	if change.Status == rules.Revoked && strings.HasPrefix(change.ID, apikeys.IDPrefix) {
		return change, a.revokeKey(ctx, change.ID, user)
	}
	return change, a.Grants.SetStatusAs(ctx, change.ID, change.Status, user)
}

// SessionEntry is a root session and its state.
type SessionEntry struct {
	proofs.SessionRow
	Status rules.Status `json:"status"`
}

func (a *App) sessions(ctx context.Context, _ *Call, filter proofs.SessionFilter) (entries []SessionEntry, err error) {
	err = a.Store.Sessions(ctx, filter, func(row proofs.SessionRow) error {
		return a.Grants.View(ctx, row.ID, func(scene *grants.Scene) error {
			entries = append(entries, SessionEntry{row, scene.State.Status(row.ID, scene.Now)})
			return nil
		})
	})
	if err != nil || entries != nil {
		return entries, err
	}
	_, err = a.mainWithTeams(ctx, filter.Teams)
	return nil, err
}

func (a *App) explain(ctx context.Context, _ *Call, id string) (*proofs.Proof, error) {
	return a.Grants.Proof(ctx, id)
}

const (
	tokenSubject  = "token"
	rotationEvent = "token_rotation"
)

// rotateTokens brings in a new signing key. With revokeOld, earlier keys' tokens stop working at once.
func (a *App) rotateTokens(ctx context.Context, call *Call, revokeOld bool) (identity.Rotation, error) {
	user, err := a.authenticate(ctx, call, "rotate", tokenSubject)
	main, mainErr := a.Main(ctx)
	if a.Tokens == nil {
		err = review.ErrClone
	}
	if err = errors.Join(err, mainErr, a.Ledger.Sync(ctx)); err != nil {
		return identity.Rotation{}, err
	}
	if !main.Policy.IsReviewer(user) {
		return identity.Rotation{}, rules.Refusef("only team %s may rotate the signing key", main.Policy.Governance.Reviewers)
	}
	previous := a.Tokens.Rotation()
	rotation := identity.Rotation{Generation: previous.Generation + 1, Oldest: previous.Generation, By: user}
	if revokeOld {
		rotation.Oldest = rotation.Generation
	}
	return rotation, a.Ledger.Record(ctx, tokenSubject+":signing", rotationEvent, rotation)
}

func (a *App) applyRotation(record *proofs.Record) {
	var rotation identity.Rotation
	if record.Kind() == rotationEvent && record.Event.Decode(&rotation) == nil {
		a.Tokens.Rotate(rotation)
	}
}
