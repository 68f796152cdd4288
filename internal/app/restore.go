package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/apikeys"
	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// Restored describes a restored repository, and what was withdrawn from it.
type Restored struct {
	Copied
	EndedSessions int `json:"ended_sessions,omitzero"`
	RevokedKeys   int `json:"revoked_keys,omitzero"`
}

// Restore makes a repository from a backup, which cannot know what was spent or revoked
// after it. So it ends the sessions that were live and, unless told to keep them, revokes the API keys.
func Restore(ctx context.Context, repo, dir string, keepKeys bool) (restored Restored, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return Restored{}, err
	}
	err = Establish(repo, func(draft Home) error {
		if err := copyBackup(ctx, Home(dir), draft); err != nil {
			return err
		}
		a, err := openHome(ctx, draft, false)
		if err != nil {
			return err
		}
		restored.Copied, err = a.describe(ctx)
		if err = errors.Join(err, a.LedgerFault(), a.Gate.Main.Fault()); err == nil {
			restored.EndedSessions, err = a.endLiveSessions(ctx)
		}
		if err == nil && !keepKeys {
			restored.RevokedKeys, err = a.revokeEveryKey(ctx, "smctl restore")
		}
		return errors.Join(err, a.Close())
	})
	return restored, err
}

func copyBackup(ctx context.Context, backup, draft Home) error {
	url, err := fileURL(string(backup))
	if err != nil {
		return err
	}
	for _, name := range []string{configFile, secretFile, pinsFile} {
		data, err := os.ReadFile(backup.Path(name))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is not a whole backup, since it lacks %s; name a folder that `smctl backup` wrote", backup, name)
		}
		if err = errors.Join(err, os.WriteFile(draft.Path(name), data, 0o600)); err != nil {
			return err
		}
	}
	if _, err := draft.config(); err != nil {
		return err
	}
	if err := copySettings(backup, draft); err != nil {
		return err
	}
	store, err := dolt.Open(ctx, dolt.Location{Dir: string(draft)})
	if err != nil {
		return err
	}
	return errors.Join(store.Restore(ctx, url), store.Close())
}

func (a *App) endLiveSessions(ctx context.Context) (ended int, err error) {
	now := rules.TimeOf(time.Now())
	err = a.Store.Sessions(ctx, proofs.SessionFilter{Since: now.Add(-rules.MaxSessionTTL)}, func(row proofs.SessionRow) error {
		if row.Expires <= now {
			return nil
		}
		var status rules.Status
		err := a.Grants.View(ctx, row.ID, func(scene *grants.Scene) error {
			status = scene.State.Status(row.ID, scene.Now)
			return nil
		})
		if err != nil || status != rules.Active && status != rules.Paused {
			return err
		}
		ended++
		return a.Grants.SetStatus(ctx, row.ID, rules.Ended, "")
	})
	return ended, err
}

func (a *App) revokeEveryKey(ctx context.Context, by string) (revoked int, err error) {
	for _, key := range a.APIKeys.List("") {
		if key.RevokedBy != "" {
			continue
		}
		if err := a.Ledger.Record(ctx, key.Subject(), apikeys.RevokedEvent, apikeys.Revocation(key.ID, by)); err != nil {
			return revoked, err
		}
		revoked++
	}
	return revoked, nil
}
