package daemon

import (
	"context"
	"net/http"
	"time"

	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/daemon/builtin/auth"
	"github.com/scopememory/scopememory/internal/daemon/builtin/recall"
	"github.com/scopememory/scopememory/internal/mcp/gateway"
	"github.com/scopememory/scopememory/internal/mcp/servers"
	"github.com/scopememory/scopememory/rules"
)

// MCPPath is where the gateway is served.
const MCPPath = "/mcp"

const driftInterval = time.Second

func mountGateway(d *Daemon) error {
	grants, remembered := d.Authority.Grants, d.Advisers.Memory
	drift := servers.NewDrift(d.Repo, d.Authority.Keys.Daemon(), d.Log)
	g := gateway.New(gateway.Options{
		Core:         grants,
		Authenticate: d.sessionOf,
		Upstreams:    d.Servers.Pool,
		Credentials:  credentials{Servers: d.Servers, grants: grants},
		Holder:       d.Authority.Holder,
		RequestPage:  func(id string) string { return d.url + "/requests/" + id },
		NewFilter:    func() gateway.Filter { return d.Servers.Broker.Scrubber().Stream() },
		Builtins:     append(auth.Tools(grants, d.Authority.Tokens), recall.Tools(d.Repo.Sessions, remembered)...),
		ToolChanged:  drift.Note,
		Version:      d.Version,
		Log:          d.Log,
	})
	forKeys := recall.ForKeys(d.Authority, remembered, d.Version, d.Log, d.API.Fail)
	serve := func(w http.ResponseWriter, r *http.Request) {
		if authority.CarriesKey(r.Header.Get("Authorization")) {
			forKeys.ServeHTTP(w, r)
		} else {
			g.ServeHTTP(w, r)
		}
	}
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		d.Mux.HandleFunc(method+" "+MCPPath, serve)
	}
	d.endStreams = append(d.endStreams, d.Authority.Holder.Close, g.Close, forKeys.Close)
	d.Every(driftInterval, "propose changed tools", drift.Propose)
	d.Go(func(ctx context.Context) {
		_ = d.StartUpstreams(ctx) // each failure is logged as it happens
		<-ctx.Done()
		d.Servers.Pool.Close()
	})
	return nil
}

// StartUpstreams starts the servers that an agent's first call would otherwise wait for, and returns their failures.
func (d *Daemon) StartUpstreams(ctx context.Context) error {
	main, err := d.Repo.Main(ctx)
	if err != nil {
		return err
	}
	return d.Servers.Start(ctx, main.Policy)
}

// credentials is the gateway's [gateway.Credentials].
type credentials struct {
	*servers.Servers
	grants *grants.Service
}

func (c credentials) Lease(ctx context.Context, name string, allowed *grants.Result) (string, error) {
	return c.grants.Lease(ctx, name, allowed)
}

// sessionOf returns the session of a request's token, or answers as REST would and returns nil.
func (d *Daemon) sessionOf(w http.ResponseWriter, r *http.Request) (session *rules.Session) {
	caller, err := d.Authority.Authenticate(r.Context(), r.Header.Get("Authorization"))
	if err == nil {
		err = d.Authority.Grants.View(r.Context(), caller.Session, func(current *grants.SessionState) error {
			session = current.Session
			return nil
		})
	}
	if err != nil {
		d.API.Fail(w, r, err)
		return nil
	}
	return session
}
