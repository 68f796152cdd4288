package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// The operations on the databases as a whole.
var (
	Backup  = define("backup", (*App).backup)
	Collect = define("gc", (*App).collect)
)

// Copied describes a copy of a repository.
type Copied struct {
	Commit  string `json:"commit"`
	Records uint64 `json:"records"`
	// Ended counts the sessions that a restore ended.
	Ended int `json:"ended_sessions,omitzero"`
}

func (a *App) describe(ctx context.Context) (Copied, error) {
	main, err := a.Main(ctx)
	if err != nil {
		return Copied{}, err
	}
	return Copied{Commit: main.Commit, Records: a.Ledger.Head().Seq}, nil
}

// fileURL names a folder to Dolt, which would take a path with URL syntax in it for another.
func fileURL(dir string) (string, error) {
	if strings.ContainsAny(dir, "#?%") {
		return "", fmt.Errorf("the databases cannot be copied to or from %s; use a folder without #, ? or %% in its path", dir)
	}
	return "file://" + filepath.ToSlash(dir), nil
}

// backup copies the repository into a folder, given by its absolute path, which
// is new or holds an earlier backup of it. Calls go on meanwhile.
func (a *App) backup(ctx context.Context, _ *Call, dir string) (Copied, error) {
	to := Home(dir)
	if a.Keys == nil {
		return Copied{}, review.ErrClone
	}
	url, err := fileURL(dir)
	if err != nil {
		return Copied{}, err
	}
	entries, _ := os.ReadDir(dir) // a folder that is missing is made
	if earlier, err := to.config(); len(entries) > 0 && (err != nil || earlier.First != a.Config.First) {
		return Copied{}, fmt.Errorf("%s holds something other than a backup of this repository; name a new folder", dir)
	} else if _, err := os.Stat(to.Path(lockFile)); err == nil {
		return Copied{}, fmt.Errorf("%s is a repository's own folder; name a new one", dir)
	}
	// Copying over a good backup what has been tampered with would lose both.
	if err := errors.Join(a.LedgerFault(), a.Gate.Main.Fault(), a.Checkpoint(ctx), os.MkdirAll(dir, 0o700)); err != nil {
		return Copied{}, err
	}
	// The pins are read before the data and written after it, so they never run ahead of it.
	a.pinsMu.Lock()
	pinned := a.pins
	a.pinsMu.Unlock()
	var secret []byte
	copied, err := a.describe(ctx)
	if err = errors.Join(err, a.Home.read(secretFile, &secret)); err != nil {
		return Copied{}, err
	}
	if err := errors.Join(to.write(configFile, Config{Format: a.Config.Format, First: a.Config.First}), to.write(secretFile, secret)); err != nil {
		return Copied{}, err
	}
	if err := a.Store.Backup(ctx, url); err != nil {
		return Copied{}, err
	}
	if _, err := os.Stat(to.Path("ledger")); err != nil {
		return Copied{}, fmt.Errorf("the server wrote the databases to its own %s, which is not this machine's; run this where they are one folder", dir)
	}
	return copied, errors.Join(copySettings(a.Home, to), to.write(pinsFile, pinned))
}

// copySettings copies the files that only some repositories have.
func copySettings(from, to Home) (err error) {
	for _, name := range []string{githubFile, remoteFile, OwnerKeyFile} {
		if data, readErr := os.ReadFile(from.Path(name)); readErr == nil {
			err = errors.Join(err, os.WriteFile(to.Path(name), data, 0o600))
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	return err
}

// Restore makes a repository from a backup. It ends the sessions that were live
// then, since what they have spent, and whether they were revoked, is not in it.
func Restore(ctx context.Context, repo, dir string) (copied Copied, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return Copied{}, err
	}
	url, err := fileURL(dir)
	if err != nil {
		return Copied{}, err
	}
	err = Establish(repo, func(draft Home) error {
		for _, name := range []string{configFile, secretFile, pinsFile} {
			data, err := os.ReadFile(Home(dir).Path(name))
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s is not a whole backup, since it lacks %s; name a folder that `smctl backup` wrote", dir, name)
			}
			if err = errors.Join(err, os.WriteFile(draft.Path(name), data, 0o600)); err != nil {
				return err
			}
		}
		if _, err := draft.config(); err != nil {
			return err
		}
		if err := copySettings(Home(dir), draft); err != nil {
			return err
		}
		if err := restoreInto(ctx, dolt.Location{Dir: string(draft)}, url); err != nil {
			return err
		}
		a, err := openHome(ctx, draft, false)
		if err != nil {
			return err
		}
		copied, err = a.endLiveSessions(ctx)
		return errors.Join(err, a.Close())
	})
	return copied, err
}

func restoreInto(ctx context.Context, at dolt.Location, url string) error {
	store, err := dolt.Open(ctx, at)
	if err != nil {
		return err
	}
	return errors.Join(store.Restore(ctx, url), store.Close())
}

func (a *App) endLiveSessions(ctx context.Context) (Copied, error) {
	copied, err := a.describe(ctx)
	if err = errors.Join(err, a.LedgerFault(), a.Gate.Main.Fault()); err != nil {
		return Copied{}, err
	}
	now := rules.TimeOf(time.Now())
	err = a.Store.Sessions(ctx, proofs.SessionFilter{Since: now.Add(-rules.MaxSessionTTL)}, func(row proofs.SessionRow) error {
		status := rules.Expired
		if row.Expires > now {
			if err := a.Grants.View(ctx, row.ID, func(scene *grants.Scene) error { status = scene.State.Status(row.ID, now); return nil }); err != nil {
				return err
			}
		}
		if status != rules.Active && status != rules.Paused {
			return nil
		}
		copied.Ended++
		return a.Grants.SetStatus(ctx, row.ID, rules.Ended, "")
	})
	return copied, err
}

// MovedName is the folder in which a move leaves the embedded databases.
const MovedName = "moved"

// Move copies an embedded repository to a dolt sql-server, and uses that from then
// on. The copy travels by a Dolt URL that both sides can reach; with an empty one,
// by a folder on this machine. No daemon may be running.
func Move(ctx context.Context, repo, dsn, via string) (Copied, error) {
	a, err := OpenToServe(ctx, repo)
	if err != nil {
		return Copied{}, err
	}
	copied, err := a.copyToServer(ctx, dsn, via)
	if err == nil {
		// The lock is held until the databases are out of the way, so nothing writes to them after the copy.
		a.Ledger.Close()
		err, a.Ledger, a.Store = a.Store.Close(), nil, nil
		a.Config.DSN = dsn
		if err = errors.Join(err, a.Home.write(configFile, a.Config), os.MkdirAll(a.Home.Path(MovedName), 0o700)); err == nil {
			for _, name := range []string{"policy", "ledger"} {
				err = errors.Join(err, os.Rename(a.Home.Path(name), filepath.Join(a.Home.Path(MovedName), name)))
			}
		}
	}
	return copied, errors.Join(err, a.release())
}

func (a *App) copyToServer(ctx context.Context, dsn, via string) (Copied, error) {
	if a.Store.Shared() {
		return Copied{}, errors.New("the repository is on a server already")
	}
	if via == "" {
		dir, err := os.MkdirTemp("", "scopememory-move-")
		if err != nil {
			return Copied{}, err
		}
		defer os.RemoveAll(dir)
		if via, err = fileURL(dir); err != nil {
			return Copied{}, err
		}
	}
	server, err := dolt.Open(ctx, dolt.Location{DSN: dsn})
	if err != nil {
		return Copied{}, err
	}
	defer server.Close()
	if err := errors.Join(a.LedgerFault(), a.Gate.Main.Fault(), a.Store.Backup(ctx, via)); err != nil {
		return Copied{}, err
	}
	if err := server.Restore(ctx, via); err != nil {
		return Copied{}, fmt.Errorf("%w; if the server is another machine or user, pass --via with a place that both can reach", err)
	}
	copied, err := a.describe(ctx)
	head, headErr := server.Head(ctx)
	main, mainErr := server.BranchHead(ctx, dolt.Main)
	if err = errors.Join(err, headErr, mainErr); err == nil && (head != a.Ledger.Head() || main != copied.Commit) {
		err = errors.New("the server's copy differs from the repository, which is unchanged; drop the server's two databases and try again")
	}
	return copied, err
}

// When garbage is collected, by how much a database has written since. Each
// durable write adds a few kilobytes to Dolt's journal.
const (
	CollectBusy = 128 << 20 // while calls keep coming
	CollectIdle = 8 << 20
)

// Collected is the disk space that the databases took before and after.
type Collected struct {
	Before int64 `json:"bytes_before"`
	After  int64 `json:"bytes_after"`
}

func (a *App) collect(ctx context.Context, _ *Call, _ None) (result Collected, err error) {
	if a.Store.Shared() {
		return Collected{}, errors.New("the repository is on a dolt sql-server, which collects its own garbage")
	}
	if result.Before, err = a.Store.DiskUse(); err == nil {
		_, err = a.Store.Collect(ctx, 0)
	}
	if err == nil {
		result.After, err = a.Store.DiskUse()
	}
	return result, err
}
