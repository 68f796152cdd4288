package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/scopememory/scopememory/internal/core/repository"
)

const (
	followInterval     = 200 * time.Millisecond
	checkpointInterval = 30 * time.Second
	collectInterval    = time.Second
	tidyInterval       = time.Minute
	// A server's collector skips only what has been committed.
	serverCommitInterval = 10 * time.Minute
)

// startUpkeep starts the jobs that keep the repository in order without an operator.
func startUpkeep(d *Daemon) error {
	repo := d.Repo
	if !repo.Store.Shared() {
		if err := repo.Store.SweepScratch(d.ctx); err != nil {
			return err
		}
	}
	d.Every(followInterval, "follow main", func(ctx context.Context) error {
		if repo.Store.Shared() {
			if _, err := repo.Gate.Main.Refresh(ctx); err != nil {
				return err
			}
			if err := repo.Ledger.Sync(ctx); err != nil {
				return err
			}
		}
		return repo.Gate.Main.Fault()
	})
	d.Every(checkpointInterval, "checkpoint", repo.Checkpoint)
	if repo.Store.Shared() {
		d.Every(serverCommitInterval, "commit the ledger", repo.Store.CommitLedger)
	} else {
		d.Every(collectInterval, "collect garbage", collector(d))
	}
	d.Every(tidyInterval, "close what has lapsed", func(ctx context.Context) error {
		if repo.Gate.Main.Fault() != nil {
			return repo.Gate.CloseLapsed(ctx, "")
		}
		return errors.Join(repo.Gate.CloseLapsed(ctx, ""), repo.Gate.Prune(ctx))
	})
	return nil
}

// collector collects when calls pause, or else when it cannot be put off any longer.
func collector(d *Daemon) func(context.Context) error {
	var last uint64
	return func(ctx context.Context) error {
		began, written := time.Now(), int64(repository.CollectBusy)
		if seq := d.Repo.Ledger.Head().Seq; seq == last {
			written = repository.CollectIdle
		} else {
			last = seq
		}
		collected, err := d.Repo.Store.Collect(ctx, written)
		if collected {
			d.Log.Info("collected garbage", "took", time.Since(began))
		}
		return err
	}
}
