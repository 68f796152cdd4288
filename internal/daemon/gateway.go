package daemon

import (
	"context"
	"net/http"
	"time"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/gateway"
	"github.com/scopememory/scopememory/internal/gateway/auth"
	"github.com/scopememory/scopememory/internal/gateway/recall"
	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/internal/upstream"
	"github.com/scopememory/scopememory/rules"
)

// MCPPath is where the gateway is served.
const MCPPath = "/mcp"

const driftInterval = time.Second

func mountGateway(d *Daemon) error {
	a := d.App
	var config upstream.Config
	if d.Upstreams != "" {
		var err error
		if config, err = upstream.Load(d.Upstreams); err != nil {
			return err
		}
		a.Upstreams = a.NewPool(config)
	}
	if err := protectFiles(d, config); err != nil {
		return err
	}
	drift := app.NewDrift(a)
	g := gateway.New(gateway.Options{
		Core: auth.Core{Grants: a.Grants}, Authenticate: d.sessionOf, Upstreams: a.Upstreams,
		Credentials: app.Credentials{App: a}, NewFilter: func() gateway.Filter { return a.Broker.Scrubber().Stream() },
		Builtins: append(auth.Tools(a.Grants, a.Tokens), recall.Tools(a)...), ToolChanged: drift.Note, Version: d.Version, Log: d.Log,
	})
	forKeys := recall.ForKeys(a, d.Version, d.API.Fail)
	serve := func(w http.ResponseWriter, r *http.Request) {
		if app.CarriesKey(r.Header.Get("Authorization")) {
			forKeys.ServeHTTP(w, r)
		} else {
			g.ServeHTTP(w, r)
		}
	}
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		d.Mux.HandleFunc(method+" "+MCPPath, serve)
	}
	d.endStreams = append(d.endStreams, g.Close, forKeys.Close)
	d.Every(driftInterval, "propose changed tools", drift.Propose)
	d.Go(func(ctx context.Context) {
		_ = a.StartUpstreams(ctx) // each failure is logged as it happens
		<-ctx.Done()
		a.Upstreams.Close()
	})
	return nil
}

// sessionOf returns the session of a request's token, or answers as REST would and returns nil.
func (d *Daemon) sessionOf(w http.ResponseWriter, r *http.Request) (session *rules.Session) {
	caller, err := d.App.Authenticate(r.Context(), r.Header.Get("Authorization"))
	if err == nil {
		err = d.App.Grants.View(r.Context(), caller.Session, func(scene *grants.Scene) error {
			session = scene.Session
			return nil
		})
	}
	if err != nil {
		d.API.Fail(w, r, err)
		return nil
	}
	return session
}
