package daemon

import (
	"github.com/scopememory/scopememory/internal/web"
	"github.com/scopememory/scopememory/internal/webhook"
)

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
