package daemon

import (
	"context"
	"errors"
	"os"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review/github"
)

// startMirror keeps the GitHub repository in step, if one is set up. No call ever waits for it.
func startMirror(d *Daemon) error {
	mirror, err := d.App.Mirror()
	if errors.Is(err, app.ErrNoMirror) {
		return nil
	} else if err != nil {
		return err
	}
	d.Mux.Handle("POST /v1/github/webhook", github.Webhook(os.Getenv(github.SecretVariable), mirror.Wake))
	d.App.Ledger.Listen(func(record *proofs.Record) {
		if app.ConcernsMirror(record) {
			mirror.Wake()
		}
	})
	d.Go(func(ctx context.Context) { mirror.Run(ctx, d.Log) })
	return nil
}
