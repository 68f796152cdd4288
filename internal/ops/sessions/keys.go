package sessions

import (
	"context"
	"fmt"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/core/apikeys"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/scopes"
	"github.com/scopememory/scopememory/rules/secrets"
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

func (s *Service) createKey(ctx context.Context, caller *ops.Caller, request KeyRequest) (CreatedKey, error) {
	held, err := scopes.ForKey(request.Scopes)
	if err != nil {
		return CreatedKey{}, err
	}
	if len(request.Name) > rules.MaxNameBytes || secrets.Contains(request.Name) {
		return CreatedKey{}, rules.Invalidf("a key's name is a label of at most %d bytes, and holds no secret", rules.MaxNameBytes)
	}
	key := apikeys.Key{Name: request.Name, Team: request.Team, Scopes: held, Created: s.Repo.Ledger.Now()}
	if request.TTL > 0 {
		key.Expires = key.Created.Add(request.TTL)
	}
	key.CreatedBy, err = caller.Authenticate(ctx, s.Repo, "create key", key.Team)
	if err != nil {
		return CreatedKey{}, err
	}
	main, err := s.Repo.Main(ctx)
	if err == nil {
		err = key.CheckCreator(main.Policy)
	}
	if err != nil {
		return CreatedKey{}, err
	}
	secret, event := s.Authority.APIKeys.Mint(key)
	return CreatedKey{event.Key, secret}, s.Repo.Ledger.Record(ctx, event.Key.Subject(), apikeys.CreatedEvent, event)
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

func (s *Service) listKeys(ctx context.Context, _ *ops.Caller, team string) (list KeyList, err error) {
	main, err := s.freshKeys(ctx)
	if err != nil {
		return list, err
	}
	for _, key := range s.Authority.APIKeys.List(team) {
		list.Keys = append(list.Keys, KeyEntry{key, key.Status(main.Policy, s.Repo.Ledger.Now())})
	}
	if list.Keys == nil && team != "" {
		err = main.Policy.CheckTeam(team)
	}
	return list, err
}

// freshKeys takes in the keys of other daemons, and returns the policy in force.
func (s *Service) freshKeys(ctx context.Context) (*rules.Snapshot, error) {
	if err := s.Repo.Ledger.Sync(ctx); err != nil {
		return nil, err
	}
	return s.Repo.Main(ctx)
}

// revokeKey is open to the key's creator, its team's approvers and the reviewers.
func (s *Service) revokeKey(ctx context.Context, id, user string) error {
	main, err := s.freshKeys(ctx)
	if err != nil {
		return err
	}
	switch key, known := s.Authority.APIKeys.Get(id); {
	case !known:
		return fmt.Errorf("key %.64q: %w; `smctl key list` gives the ids", id, dolt.ErrNotFound)
	case user != key.CreatedBy && !main.Policy.IsApprover(user, key.Team) && !main.Policy.IsReviewer(user):
		return rules.Refusef("only the key's creator, the approvers of team %s and team %s may revoke it",
			key.Team, main.Policy.Governance.Reviewers)
	case key.RevokedBy != "":
		return nil
	default:
		return s.Repo.Ledger.Record(ctx, key.Subject(), apikeys.RevokedEvent, apikeys.Revocation(id, user))
	}
}
