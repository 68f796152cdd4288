package upkeep

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops"
)

func (s *Service) backup(ctx context.Context, _ *ops.Caller, dir string) (repository.Copied, error) {
	return s.Repo.Backup(ctx, dir)
}

// Restored describes a restored repository, and what was withdrawn from it.
type Restored struct {
	repository.Copied
	EndedSessions int `json:"ended_sessions,omitzero"`
	RevokedKeys   int `json:"revoked_keys,omitzero"`
}

// Restore makes a repository from a backup, which cannot know what was spent or revoked
// after it. So it ends the sessions that were live and, unless told to keep them, revokes the API keys.
func Restore(ctx context.Context, dir, backup string, keepKeys bool) (restored Restored, err error) {
	backup, err = filepath.Abs(backup)
	if err != nil {
		return Restored{}, err
	}
	err = repository.Establish(dir, func(draft repository.Home) error {
		if err := repository.CopyBackup(ctx, repository.Home(backup), draft); err != nil {
			return err
		}
		repo, err := repository.OpenHome(ctx, draft, repository.Opening{})
		if err != nil {
			return err
		}
		restored, err = withdrawRestored(ctx, repo, keepKeys)
		return errors.Join(err, repo.Close())
	})
	return restored, err
}

func withdrawRestored(ctx context.Context, repo *repository.Repository, keepKeys bool) (restored Restored, err error) {
	restored.Copied, err = repo.Describe(ctx)
	if err := errors.Join(err, repo.LedgerFault(), repo.Gate.Main.Fault()); err != nil {
		return restored, err
	}
	auth, err := authority.New(ctx, repo, "")
	if err != nil {
		return restored, err
	}
	restored.EndedSessions, err = auth.EndLiveSessions(ctx)
	if err != nil || keepKeys {
		return restored, err
	}
	restored.RevokedKeys, err = auth.RevokeEveryKey(ctx, "smctl restore")
	return restored, err
}

// Salvage makes a repository with a damaged journal usable again. Nobody knows what the lost records spent
// or revoked, so it withdraws all that they might have. It returns nil, and changes nothing, if the journal is not damaged.
func Salvage(ctx context.Context, dir string) (*authority.Recovery, error) {
	repo, err := repository.OpenHome(ctx, repository.HomeOf(dir), repository.Opening{Salvage: true})
	if err != nil {
		return nil, err
	}
	recovery, err := withdrawAfterDamage(ctx, repo)
	return recovery, errors.Join(err, repo.Close())
}

func withdrawAfterDamage(ctx context.Context, repo *repository.Repository) (*authority.Recovery, error) {
	damage := repo.Store.Salvaged()
	if damage == nil {
		return nil, nil
	}
	auth, err := authority.New(ctx, repo, "")
	if err != nil {
		return nil, err
	}
	return auth.WithdrawEverything(ctx, damage)
}
