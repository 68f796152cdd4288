package recall

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/internal/core/apikeys"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/mcp/gateway"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/rules"
)

// ForKeys returns the MCP server for API keys. It has no upstreams and decides
// nothing, so no key can reach a tool but memory's. Fail answers a request that is refused.
func ForKeys(
	a *authority.Authority,
	remembered *memory.Service,
	version string,
	log *slog.Logger,
	fail func(http.ResponseWriter, *http.Request, error),
) *gateway.Gateway {
	t := toolset{
		sessions: a.Repo.Sessions,
		memory:   remembered,
		caller: func(session *rules.Session) authority.Caller {
			key, _ := a.APIKeys.Get(session.ID) // an unknown key has no scopes
			return authority.Caller{Key: &key}
		},
		held: func(_ *rules.Policy, session *rules.Session) rules.Set { return session.Scopes },
	}
	authenticate := func(w http.ResponseWriter, r *http.Request) *rules.Session {
		caller, err := a.Authenticate(r.Context(), r.Header.Get("Authorization"))
		if err != nil {
			fail(w, r, err)
			return nil
		}
		return new(sessionOfKey(caller.Key))
	}
	return gateway.New(gateway.Options{
		Core:         keyCore{authority: a},
		Authenticate: authenticate,
		Upstreams:    upstream.NewPool(nil, upstream.Options{Log: log}),
		Builtins:     t.tools(),
		Version:      version,
		Log:          log,
	})
}

// sessionOfKey is the session by which the gateway tells a key's messages from others'. It is in no ledger.
func sessionOfKey(key *apikeys.Key) rules.Session {
	expires := cmp.Or(key.Expires, rules.TimeOf(time.Now()).Add(rules.DefaultSessionTTL))
	return rules.Session{ID: key.ID, User: key.CreatedBy, Team: key.Team, Agents: []string{key.ID}, Scopes: key.Scopes, Expires: expires}
}

type keyCore struct{ authority *authority.Authority }

func (c keyCore) Snapshot(ctx context.Context) (*rules.Snapshot, error) {
	return c.authority.Repo.Main(ctx)
}

// View shows a key that no longer works as a session that has expired, which ends its streams.
func (c keyCore) View(ctx context.Context, id string, look func(*grants.SessionState) error) error {
	main, err := c.authority.Repo.Main(ctx)
	if err != nil {
		return err
	}
	key, _ := c.authority.APIKeys.Get(id)
	session, now := sessionOfKey(&key), rules.TimeOf(time.Now())
	if key.Status(main.Policy, now) != apikeys.Active {
		session.Expires = now
	}
	return look(&grants.SessionState{Snapshot: main, State: &ledger.State{Tree: rules.NewTree(session)}, Session: &session, Now: now})
}

// Peek gives the verdict that refuses, so that the gateway goes on to Authorize for the reason.
func (keyCore) Peek(context.Context, string, grants.Attempt) (grants.Result, error) {
	var denied grants.Result
	denied.Outcome = rules.Deny
	return denied, nil
}

func (keyCore) Authorize(context.Context, string, grants.Attempt) (grants.Result, error) {
	return grants.Result{}, authority.ErrNoDelegation
}

func (keyCore) Preflight(context.Context, string) (grants.Plan, error) { return grants.Plan{}, nil }
