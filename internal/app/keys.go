package app

import (
	"context"
	"fmt"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/apikeys"
	"github.com/scopememory/scopememory/internal/scopes"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// The operations on API keys. [SetStatus] revokes one.
var (
	CreateKey = defineSigned("key create", (*App).createKey)
	ListKeys  = define("key list", (*App).listKeys)
)

// KeyRequest asks for an API key. Without a TTL it does not expire.
type KeyRequest struct {
	Name, Team string
	Scopes     []string
	TTL        rules.Duration
}

// CreatedKey is the one place where a key is shown.
type CreatedKey struct {
	apikeys.Key
	Secret string `json:"key"`
}

func (a *App) createKey(ctx context.Context, call *Call, request KeyRequest) (CreatedKey, error) {
	if a.APIKeys == nil {
		return CreatedKey{}, review.ErrClone
	}
	held, err := scopes.ForKey(request.Scopes)
	if err != nil {
		return CreatedKey{}, err
	}
	if len(request.Name) > rules.MaxNameBytes || secrets.Contains(request.Name) {
		return CreatedKey{}, rules.Invalidf("a key's name is a label of at most %d bytes, and holds no secret", rules.MaxNameBytes)
	}
	key := apikeys.Key{Name: request.Name, Team: request.Team, Scopes: held, Created: a.Ledger.Now()}
	if request.TTL > 0 {
		key.Expires = key.Created.Add(request.TTL)
	}
	if key.CreatedBy, err = a.authenticate(ctx, call, "create key", key.Team); err != nil {
		return CreatedKey{}, err
	}
	main, err := a.Main(ctx)
	if err == nil {
		err = key.CheckCreator(main.Policy)
	}
	if err != nil {
		return CreatedKey{}, err
	}
	secret, event := a.APIKeys.Mint(key)
	return CreatedKey{event.Key, secret}, a.Ledger.Record(ctx, event.Key.Subject(), apikeys.CreatedEvent, event)
}

// KeyList is what `key list` gives.
type KeyList struct {
	Keys []KeyEntry `json:"keys"`
}

// KeyEntry is a key and its state.
type KeyEntry struct {
	apikeys.Key
	Status apikeys.Status `json:"status"`
}

func (a *App) listKeys(ctx context.Context, _ *Call, team string) (list KeyList, err error) {
	main, err := a.freshKeys(ctx)
	if err != nil {
		return list, err
	}
	for _, key := range a.APIKeys.List(team) {
		list.Keys = append(list.Keys, KeyEntry{key, key.Status(main.Policy, a.Ledger.Now())})
	}
	if list.Keys == nil && team != "" {
		err = main.Policy.CheckTeam(team)
	}
	return list, err
}

// freshKeys takes in the keys of other daemons, and returns the policy in force.
func (a *App) freshKeys(ctx context.Context) (*rules.Snapshot, error) {
	if a.APIKeys == nil {
		return nil, review.ErrClone
	}
	if err := a.Ledger.Sync(ctx); err != nil {
		return nil, err
	}
	return a.Main(ctx)
}

// revokeKey is open to the key's creator, its team's approvers and the reviewers.
func (a *App) revokeKey(ctx context.Context, id, user string) error {
	main, err := a.freshKeys(ctx)
	if err != nil {
		return err
	}
	switch key, known := a.APIKeys.Get(id); {
	case !known:
		return fmt.Errorf("key %.64q: %w; `smctl key list` gives the ids", id, dolt.ErrNotFound)
	case user != key.CreatedBy && !main.Policy.IsApprover(user, key.Team) && !main.Policy.IsReviewer(user):
		return rules.Refusef("only the key's creator, the approvers of team %s and team %s may revoke it", key.Team, main.Policy.Governance.Reviewers)
	case key.RevokedBy != "":
		return nil
	default:
		return a.Ledger.Record(ctx, key.Subject(), apikeys.RevokedEvent, apikeys.Revocation(id, user))
	}
}
