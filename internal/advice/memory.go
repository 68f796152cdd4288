package advice

import (
	"context"

	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/broker"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/scopes"
	"github.com/scopememory/scopememory/rules/secrets"
)

// memoryRepository is the repository as package memory uses it.
type memoryRepository struct {
	*repository.Repository
	broker *broker.Broker
}

func (r memoryRepository) Record(ctx context.Context, subject, eventType string, data func(now rules.Time) any) error {
	return r.Ledger.Do(ctx, func(tx *ledger.Tx) error { return tx.Record(subject, eventType, data(tx.Now)) })
}

func (r memoryRepository) Records(ctx context.Context, subject string) ([]*proofs.Record, error) {
	return r.Store.Records(ctx, subject)
}

func (r memoryRepository) RecipeOf(ctx context.Context, team, session string) (recipe string) {
	if session != "" {
		_ = r.Sessions.View(ctx, session, func(current *grants.SessionState) error { // a host's own id for a session is no error
			if current.Session.Team == team {
				recipe = current.Session.Recipe
			}
			return nil
		})
	}
	return recipe
}

func (r memoryRepository) HoldsSecret(text string) bool {
	return secrets.Contains(text) || r.broker.Scrubber().Text(text) != text
}

// Admit checks one of the daemon's own scopes, for REST and for MCP. It returns who is
// acting, and the one team whose data they reach.
func Admit(ctx context.Context, sessions *grants.Reader, caller authority.Caller, scope string) (actor memory.Actor, err error) {
	if key := caller.Key; key != nil {
		actor = memory.Actor{Team: key.Team, Author: memory.Author{Key: key.ID, KeyName: key.Name, User: key.CreatedBy}}
		return actor, scopes.Check(key.Scopes, scope)
	}
	err = sessions.View(ctx, caller.Session, func(current *grants.SessionState) error {
		if err := current.Active(); err != nil {
			return err
		}
		s := current.Session
		actor = memory.Actor{Team: s.Team, Author: memory.Author{User: s.User, Agent: s.Agent(), Session: s.ID, Recipe: s.Recipe}}
		return scopes.Check(scopes.Delegated(current.Policy, s), scope)
	})
	return actor, err
}
