package daemon

import (
	"context"
	"errors"
	"os"

	"github.com/scopememory/scopememory/internal/ops/mirror"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review/github"
)

// startMirror keeps the GitHub repository in step, if one is set up. No call ever waits for it.
func startMirror(d *Daemon) error {
	pulls, err := d.Mirror.Mirror()
	if errors.Is(err, mirror.ErrNoMirror) {
		return nil
	} else if err != nil {
		return err
	}
	d.Mux.Handle("POST /v1/github/webhook", github.Webhook(os.Getenv(github.SecretVariable), pulls.Wake))
	d.Repo.Ledger.Listen(func(record *proofs.Record) {
		if mirror.ConcernsMirror(record) {
			pulls.Wake()
		}
	})
	d.Go(func(ctx context.Context) { pulls.Run(ctx, d.Log) })
	return nil
}
