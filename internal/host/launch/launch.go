// Package launch runs an agent host under a session of its own: it delegates,
// points the host at the gateway, and ends the session when the host exits.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/broker"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/ops/local"
	"github.com/scopememory/scopememory/internal/ops/sessions"
	"github.com/scopememory/scopememory/rules"
)

// logFile is where, in the repository's data folder, a daemon that serves one
// run logs. The terminal belongs to the host.
const logFile = "run.log"

// startPatience is how long a host's start is put off for slow servers.
const startPatience = 15 * time.Second

// Run is one run of an agent host.
type Run struct {
	Client     *local.Client
	Delegation rules.Delegation
	// Daemon sets up the daemon that is started for this run if none is serving the repository.
	Daemon daemon.Options
	// Args are the host's command and its arguments.
	Args []string
	// KeepEnv names variables that the host gets although they would be withheld.
	KeepEnv []string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Interactive is set if a terminal sends Ctrl-C to the host itself.
	Interactive bool
	// Started is called once the session exists, and Warn with whatever else the user should know.
	Started func(authority.Delegated)
	Warn    func(string)
}

// Do returns the host's exit status. The session is ended whatever happens.
func (r *Run) Do(ctx context.Context) (status int, err error) {
	if _, err := exec.LookPath(r.Args[0]); err != nil {
		return 0, fmt.Errorf("%w; name the agent's command after --", err)
	}
	hookArguments, err := r.hookArguments()
	if err != nil {
		return 0, err
	}
	if err := broker.Seal(); err != nil { // what is withheld from the host is still in its parent's environment
		return 0, fmt.Errorf("hide this process from the agent: %w", err)
	}
	stop, err := r.ensureDaemon(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	session, err := sessions.Delegate.Do(ctx, r.Client, r.Delegation)
	if err != nil {
		return 0, err
	}
	defer func() {
		_, endErr := sessions.SetStatus.Do(
			context.WithoutCancel(ctx),
			r.Client,
			sessions.StatusChange{ID: session.Session, Status: rules.Ended},
		)
		if endErr != nil && !errors.Is(endErr, rules.ErrRefused) { // a refusal means that it is over already
			err = errors.Join(err, fmt.Errorf("the session is still active; stop it with `smctl revoke %s`: %w", session.Session, endErr))
		}
	}()
	if session.URL == "" {
		return 0, errors.New("the daemon has just stopped; run this again")
	}
	if err := (&client.Client{URL: session.URL, Token: session.Token}).Check(); err != nil {
		return 0, err
	}
	r.Started(session)
	if session.TokenExpires < session.Expires {
		r.Warn(fmt.Sprintf("the host's token lasts until %s, which is before the session ends", session.TokenExpires))
	}
	return r.runHost(ctx, &session, hookArguments)
}

// ensureDaemon starts a daemon in this process, on a free loopback port, unless one is running.
func (r *Run) ensureDaemon(ctx context.Context) (stop func() error, err error) {
	options, log := r.Daemon, &lazyFile{path: repository.HomeOf(r.Client.Repo).Path(logFile)}
	options.Dir, options.Listen, options.Log = r.Client.Repo, "127.0.0.1:0", slog.New(slog.NewTextHandler(log, nil))
	d, err := daemon.Start(ctx, options)
	switch {
	case errors.Is(err, repository.ErrBusy):
		if options.UpstreamsFile != "" || options.CommandsFile != "" {
			r.Warn("a daemon is running, so its own --upstreams and --commands apply")
		}
		return func() error { return nil }, nil
	case err != nil:
		return nil, errors.Join(err, log.close())
	case options.UpstreamsFile == "" && options.CommandsFile == "":
		r.Warn("no daemon is running and no --upstreams is given, so the gateway offers only its own tools")
	}
	// Not every host lists the tools again when a server turns up late.
	ctx, cancel := context.WithTimeoutCause(ctx, startPatience, fmt.Errorf("it has not started within %s", startPatience))
	defer cancel()
	if err := d.StartUpstreams(ctx); err != nil {
		r.Warn(err.Error())
	}
	return func() error { return errors.Join(d.Stop(), log.close()) }, nil
}

// lazyFile is created by its first write. The slog handler makes one write at a time.
type lazyFile struct {
	path string
	file *os.File
}

func (f *lazyFile) Write(text []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return 0, err
		}
	}
	return f.file.Write(text)
}

func (f *lazyFile) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

// runHost passes signals on, and leaves it to the host whether they end it.
func (r *Run) runHost(ctx context.Context, session *authority.Delegated, hookArguments []string) (int, error) {
	config, err := writeConfig(session.URL + daemon.MCPPath)
	if err != nil {
		return 0, err
	}
	defer os.Remove(config)
	host := exec.Command(r.Args[0], slices.Concat(r.gatewayArguments(session.URL+daemon.MCPPath, config), hookArguments, r.Args[1:])...)
	host.Env = r.hostEnvironment(os.Environ(), session, config)
	host.Stdin, host.Stdout, host.Stderr = r.Stdin, r.Stdout, r.Stderr

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	if err := r.startConfined(ctx, host); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			if received != os.Interrupt || !r.Interactive {
				_ = host.Process.Signal(received) // it may have just exited
			}
		}
	}()
	if err := host.Wait(); host.ProcessState == nil {
		return 0, err
	}
	if status, known := host.ProcessState.Sys().(syscall.WaitStatus); known && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return host.ProcessState.ExitCode(), nil
}
