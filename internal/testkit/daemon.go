package testkit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/rules"
)

// Serve starts a daemon in this process, on a free port. It stops with the test.
func (w *World) Serve() {
	w.T.Helper()
	w.ServeWith(daemon.Options{})
}

// ServeWith is Serve with an operator's settings. It fills in the folder, the address and the log.
func (w *World) ServeWith(options daemon.Options) {
	w.T.Helper()
	log := new(Buffer)
	options.Dir = w.Dir
	options.Listen = cmp.Or(options.Listen, "127.0.0.1:0")
	options.Log = slog.New(slog.NewTextHandler(log, nil))
	started, err := daemon.Start(w.T.Context(), options)
	if err != nil {
		w.T.Fatal(err)
	}
	stopped := false
	stop := func() error {
		if stopped {
			return nil
		}
		stopped = true
		return started.Stop()
	}
	w.T.Cleanup(func() {
		if err := stop(); err != nil {
			w.T.Errorf("the daemon ended with %v", err)
		}
		if w.T.Failed() {
			w.T.Log(log.String())
		}
	})
	w.URL, w.Daemon, w.Log, w.stop = started.Authority.URL, started, log, stop
}

// Stop stops the daemon of the latest Serve.
func (w *World) Stop() error { return w.stop() }

// ServeAnother starts one of several daemons on a server, and returns the world as its callers see it.
func (w *World) ServeAnother(options daemon.Options) *World {
	w.T.Helper()
	view := &World{T: w.T, Dir: w.Dir}
	view.ServeWith(options)
	return view
}

// OpenBeside opens a repository on a server as a daemon would, but with no job that follows the others.
func (w *World) OpenBeside() *Opened {
	opened := Must(OpenBeside(w.T.Context(), w.Dir))
	w.T.Cleanup(func() { _ = opened.Close() })
	return opened
}

// Send makes a request with a bearer token, unless that is empty.
func Send(ctx context.Context, method, url, token, body string) (status int, reply Document, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// API makes a request to the daemon, such as "POST /v1/preflight".
func (w *World) API(token, route, body string) (status int, reply Document) {
	w.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	status, reply, err := Send(w.T.Context(), method, w.URL+path, token, body)
	if err != nil {
		w.T.Fatal(err)
	}
	return status, reply
}

// Healthy reports whether the daemon says that it is ready.
func (w *World) Healthy() bool {
	status, _ := w.API("", "GET /healthz", "")
	return status == http.StatusOK
}

// Authorize makes a call that must get a decision.
func (w *World) Authorize(token, tool, arguments string, want rules.Outcome) Document {
	w.T.Helper()
	status, reply := w.API(token, "POST /v1/authorize", callOf(tool, arguments))
	if status != http.StatusOK || reply.Get("decision") != string(want) {
		w.T.Fatalf("%s %s: status %d, want %s: %s", tool, arguments, status, want, reply)
	}
	return reply
}

// Flood makes calls in parallel, and counts those that may run. After each reply it calls replied.
func (w *World) Flood(calls int, token, tool, arguments string, replied func()) int {
	var ran atomic.Int64
	var callers sync.WaitGroup
	url := w.URL + "/v1/authorize"
	for range calls {
		callers.Go(func() {
			_, reply, err := Send(w.T.Context(), http.MethodPost, url, token, callOf(tool, arguments))
			if err == nil && rules.Outcome(reply.Get("decision")).Runs() {
				ran.Add(1)
			}
			replied()
		})
	}
	callers.Wait()
	return int(ran.Load())
}

func callOf(tool, arguments string) string {
	return fmt.Sprintf(`{"tool":%q,"arguments":%s}`, tool, cmp.Or(arguments, "{}"))
}
