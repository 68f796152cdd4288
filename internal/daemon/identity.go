package daemon

import (
	"github.com/scopememory/scopememory/internal/oauth"
	"github.com/scopememory/scopememory/internal/oidc"
)

func mountOAuth(d *Daemon) (err error) {
	if d.Provider, err = oidc.New(d.OIDC); err == nil {
		(&oauth.Server{App: d.App, API: d.API, OIDC: d.Provider}).Mount(d.Mux)
	}
	return err
}
