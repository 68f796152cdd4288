package daemon

import (
	"context"
	"errors"
	"time"
)

const (
	followInterval     = 200 * time.Millisecond
	checkpointInterval = 30 * time.Second
	tidyInterval       = time.Minute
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
	d.Every(tidyInterval, "close what has lapsed", func(ctx context.Context) error {
		if a.Gate.Main.Fault() != nil {
			return a.Gate.CloseLapsed(ctx, "")
		}
		return errors.Join(a.Gate.CloseLapsed(ctx, ""), a.Gate.Prune(ctx))
	})
	return nil
}
