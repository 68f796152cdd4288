package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func must[T any](value T, err error) T { return testkit.Must(value, err) }

// server is a daemon in a process of its own.
type server struct {
	URL     string
	process *exec.Cmd
	log     testkit.Buffer
}

// startServer runs `smctl serve` on a free port, and returns once it is ready.
func startServer(dir string, env []string, args ...string) (*server, error) {
	s := &server{process: exec.Command("smctl", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)}
	s.process.Dir, s.process.Env, s.process.Stderr, s.process.WaitDelay = dir, env, &s.log, time.Second
	stdout := must(s.process.StdoutPipe())
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the daemon did not start (%w): %s", s.process.Wait(), s.log.String())
	}
	s.URL = strings.TrimSpace(strings.TrimPrefix(line, "Listening on "))
	return s, nil
}

// stop signals the daemon, and waits for it to end.
func (s *server) stop(signal os.Signal) error {
	if s.process.ProcessState != nil {
		return nil
	}
	_ = s.process.Process.Signal(signal) // Wait reports one that has ended by itself
	return s.process.Wait()
}

// world is a repository on which tests run the program itself.
type world struct {
	*testkit.World
	// env is added to the environment of the daemons that serve starts.
	env    []string
	server *server
	// apart runs each command in a process of its own, which gets env too.
	apart bool
}

// newWorld creates the repository. The edit, which may be nil, changes the policy first.
func newWorld(t *testing.T, edit func(*rules.Policy)) *world {
	t.Helper()
	return &world{World: testkit.New(t, edit)}
}

// emptyWorld is a folder without a repository.
func emptyWorld(t *testing.T) *world { return &world{World: &testkit.World{T: t, Dir: t.TempDir()}} }

// on returns the world as the callers of one daemon see it.
func (w *world) on(daemon *server) *world {
	view := *w
	view.World, view.server = &testkit.World{T: w.T, Dir: w.Dir, URL: daemon.URL}, daemon
	return &view
}

// smctl runs a command with --json as a user.
func (w *world) smctl(user string, args ...string) (status int, stdout testkit.Document, stderr string) {
	var out, errs bytes.Buffer
	args = append([]string{"--repo", w.Dir, "--key", w.Path("keys", user), "--json"}, args...)
	if !w.apart {
		status = run(w.T.Context(), args, strings.NewReader(""), &out, &errs)
		return status, out.Bytes(), errs.String()
	}
	process := exec.CommandContext(w.T.Context(), "smctl", args...)
	process.Env, process.Stdout, process.Stderr = append(os.Environ(), w.env...), &out, &errs
	if err := process.Run(); process.ProcessState == nil {
		w.T.Fatal(err)
	}
	return process.ProcessState.ExitCode(), out.Bytes(), errs.String()
}

// ok runs a command that must succeed.
func (w *world) ok(user string, args ...string) testkit.Document {
	w.T.Helper()
	status, stdout, stderr := w.smctl(user, args...)
	if status != 0 {
		w.T.Fatalf("smctl %s: exit status %d\n%s%s", strings.Join(args, " "), status, stderr, stdout)
	}
	return stdout
}

// refused runs a command that must be refused, with a message that holds some text.
func (w *world) refused(want, user string, args ...string) {
	w.T.Helper()
	if status, stdout, stderr := w.smctl(user, args...); status != exitRefused || !strings.Contains(stderr+string(stdout), want) {
		w.T.Fatalf("smctl %s: exit status %d, want 1 and %q\n%s%s", strings.Join(args, " "), status, want, stderr, stdout)
	}
}

// serve starts a daemon in a process of its own, which stops with the test.
func (w *world) serve(args ...string) *server {
	w.T.Helper()
	s, err := startServer(w.Dir, append(os.Environ(), w.env...), append(args, "--repo", w.Dir)...)
	if err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() {
		if err := s.stop(os.Interrupt); err != nil {
			w.T.Errorf("the daemon ended with %v", err)
		}
		if w.T.Failed() {
			w.T.Log(s.log.String())
		}
	})
	w.server, w.URL = s, s.URL
	return s
}

// delegate starts sales-rep's session for renewal-bot, and returns its id and token.
func (w *world) delegate(flags ...string) (session, token string) {
	w.T.Helper()
	if len(flags) == 0 {
		return w.Delegate()
	}
	reply := w.ok(
		"sales-rep",
		append([]string{"delegate", "--agent", "renewal-bot", "--team", "sales", "--goal", "Do the work"}, flags...)...)
	return reply.Get("session"), reply.Get("token")
}
