package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/scopememory/scopememory/internal/app"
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
	a := d.App
	if !a.Store.Shared() {
		if err := a.Store.SweepScratch(d.ctx); err != nil {
			return err
		}
	}
	d.Every(followInterval, "follow main", func(ctx context.Context) error {
		if a.Store.Shared() {
			if _, err := a.Gate.Main.Refresh(ctx); err != nil {
				return err
			}
			if err := a.Ledger.Sync(ctx); err != nil {
				return err
			}
		}
		return a.Gate.Main.Fault()
	})
	d.Every(checkpointInterval, "checkpoint", a.Checkpoint)
	if a.Store.Shared() {
		d.Every(serverCommitInterval, "commit the ledger", a.Store.CommitLedger)
	} else {
		d.Every(collectInterval, "collect garbage", collector(d))
	}
	d.Every(tidyInterval, "close what has lapsed", func(ctx context.Context) error {
		if a.Gate.Main.Fault() != nil {
			return a.Gate.CloseLapsed(ctx, "")
		}
		return errors.Join(a.Gate.CloseLapsed(ctx, ""), a.Gate.Prune(ctx))
	})
	return nil
}

// collector collects when calls pause, or else when it cannot be put off any longer.
func collector(d *Daemon) func(context.Context) error {
	var last uint64
	return func(ctx context.Context) error {
		began, written := time.Now(), int64(app.CollectBusy)
		if seq := d.App.Ledger.Head().Seq; seq == last {
			written = app.CollectIdle
		} else {
			last = seq
		}
		collected, err := d.App.Store.Collect(ctx, written)
		if collected {
			d.Log.Info("collected garbage", "took", time.Since(began))
		}
		return err
	}
}
