package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/scopememory/scopememory/review"
)

// Backup copies the whole repository into a folder.
var Backup = define("backup", (*App).backup)

// Copied describes a copy of a repository.
type Copied struct {
	Commit  string `json:"commit"`
	Records uint64 `json:"records"`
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
	if err := errors.Join(a.LedgerFault(), a.Gate.Main.Fault(), a.Ledger.Sync(ctx), a.Checkpoint(ctx), os.MkdirAll(dir, 0o700)); err != nil {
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
