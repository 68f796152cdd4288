package daemon

import (
	"github.com/scopememory/scopememory/internal/daemon/oauth"
	"github.com/scopememory/scopememory/internal/daemon/oidc"
)

func setUpOIDC(d *Daemon) (err error) {
	d.Provider, err = oidc.New(d.OIDC)
	return err
}

func mountOAuth(d *Daemon) error {
	(&oauth.Server{Authority: d.Authority, API: d.API, OIDC: d.Provider}).Mount(d.Mux, d.Console)
	return nil
}
