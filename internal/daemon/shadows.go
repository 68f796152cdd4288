package daemon

import (
	"context"

	"github.com/scopememory/scopememory/internal/core/shadow"
)

// startShadows lets reviewers have live calls decided under their proposals too.
func startShadows(d *Daemon) error {
	runner := shadow.NewRunner(d.Repo.Gate, d.Authority.Keys.Digest)
	d.Repo.Gate.Shadows, d.Authority.Grants.Recording = runner, runner.Hold
	d.Go(func(ctx context.Context) {
		runner.Run(ctx, func(err error) { d.Log.Error("failed", "job", "shadow", "error", err) })
	})
	return nil
}
