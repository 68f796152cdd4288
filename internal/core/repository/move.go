package repository

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/scopememory/scopememory/dolt"
)

// MovedName is the folder in which a move leaves the embedded databases.
const MovedName = "moved"

// Move copies an embedded repository to a dolt sql-server, and uses that from then
// on. The copy travels by a Dolt URL that both sides can reach; with an empty one,
// by a folder on this machine. No daemon may be running.
func Move(ctx context.Context, repo, dsn, via string) (Copied, error) {
	r, err := OpenToServe(ctx, repo)
	if err != nil {
		return Copied{}, err
	}
	copied, err := r.copyToServer(ctx, dsn, via)
	if err == nil {
		// The lock is held until the databases are out of the way, so nothing writes to them after the copy.
		r.Ledger.Close()
		err, r.Ledger, r.Store = r.Store.Close(), nil, nil
		r.Config.DSN = dsn
		if dsn == os.Getenv(DSNVariable) { // then its password is meant to stay out of files
			r.Config.DSN = dolt.WithoutPassword(dsn)
		}
		err = errors.Join(err, r.Home.Write(ConfigFile, r.Config), os.MkdirAll(r.Home.Path(MovedName), 0o700))
		if err == nil {
			for _, name := range []string{"policy", "ledger"} {
				err = errors.Join(err, os.Rename(r.Home.Path(name), filepath.Join(r.Home.Path(MovedName), name)))
			}
		}
	}
	return copied, errors.Join(err, r.release())
}

func (r *Repository) copyToServer(ctx context.Context, dsn, via string) (Copied, error) {
	if r.Store.Shared() {
		return Copied{}, errors.New("the repository is on a server already")
	}
	if via == "" {
		dir, err := os.MkdirTemp("", "scopememory-move-")
		if err != nil {
			return Copied{}, err
		}
		defer os.RemoveAll(dir)
		via, err = fileURL(dir)
		if err != nil {
			return Copied{}, err
		}
	}
	server, err := dolt.Open(ctx, dolt.Location{DSN: dsn})
	if err != nil {
		return Copied{}, err
	}
	defer server.Close()
	if err := errors.Join(r.LedgerFault(), r.Gate.Main.Fault(), r.Store.Backup(ctx, via)); err != nil {
		return Copied{}, err
	}
	// A server that is cut off while it makes a database can keep its deleted files open. A later move
	// then seems to work, and is gone when the server restarts. So from here on, a move is seen through.
	ctx = context.WithoutCancel(ctx)
	if err := server.Restore(ctx, via); err != nil {
		return Copied{}, fmt.Errorf("%w; if the server is another machine or user, pass --via with a place that both can reach", err)
	}
	copied, err := r.Describe(ctx)
	head, headErr := server.Head(ctx)
	main, mainErr := server.BranchHead(ctx, dolt.Main)
	err = errors.Join(err, headErr, mainErr)
	if err == nil && (head != r.Ledger.Head() || main != copied.Commit) {
		err = errors.New("the server's copy differs from the repository, which is unchanged; drop the server's two databases and try again")
	}
	return copied, err
}
