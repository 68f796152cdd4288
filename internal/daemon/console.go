package daemon

import "github.com/scopememory/scopememory/internal/web"

func mountConsole(d *Daemon) (err error) {
	d.Console, err = web.Mount(d.ctx, web.Options{App: d.App, Mux: d.Mux, Provider: d.Provider, Go: d.Go})
	return err
}
