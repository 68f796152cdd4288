package daemon

import "context"

// loadMemory indexes each team's memory now, since its first preflight would otherwise wait for that.
func loadMemory(d *Daemon) error {
	main, err := d.Repo.Main(d.ctx)
	if err != nil {
		return err
	}
	d.Go(func(ctx context.Context) {
		for team := range main.Policy.Teams {
			if ctx.Err() == nil {
				_ = d.Advisers.Memory.Load(ctx, team) // the team's first caller tries again, and is told why it fails
			}
		}
	})
	return nil
}
