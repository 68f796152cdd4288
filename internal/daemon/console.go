package daemon

import (
	"time"

	"github.com/scopememory/scopememory/internal/web"
	"github.com/scopememory/scopememory/internal/webhook"
)

// choreInterval is the pause between looks at what the console could prepare.
const choreInterval = time.Second

func mountConsole(d *Daemon) (err error) {
	d.Console, err = web.Mount(d.ctx, web.Options{App: d.App, Mux: d.Mux, Provider: d.Provider, Go: d.Go})
	if err != nil || d.Webhook == "" {
		return err
	}
	announce, err := webhook.Listen(d.App, d.Webhook)
	if err == nil {
		d.Go(announce)
	}
	return err
}

// prepareConsole follows startUpkeep, whose sweep must not meet a review's scratch branch.
func prepareConsole(d *Daemon) error {
	for _, chore := range d.Console.Chores() {
		d.Every(choreInterval, chore.Name, chore.Do)
	}
	return nil
}
