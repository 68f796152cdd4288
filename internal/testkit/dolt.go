package testkit

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/core/repository"
)

// doltBinary builds the stock dolt CLI, once. SMCTL_DOLT names one that is built already.
var doltBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SMCTL_DOLT"); path != "" {
		return path, nil
	}
	build := exec.Command("go", "tool", "-n", "dolt")
	build.Env = append(os.Environ(), "GOFLAGS=-tags=gms_pure_go")
	path, err := build.Output()
	return strings.TrimSpace(string(path)), err
})

// DoltCommand runs the stock dolt CLI in a folder, with a home of its own and no network use.
func DoltCommand(home, dir string, args ...string) *exec.Cmd {
	config := filepath.Join(home, ".dolt", "config_global.json")
	if _, err := os.Stat(config); err != nil {
		Check(os.MkdirAll(filepath.Dir(config), 0o700))
		Check(os.WriteFile(
			config,
			[]byte(`{"metrics.disabled":"true","versioncheck.disabled":"true","user.name":"someone","user.email":"someone@example.com"}`),
			0o600,
		),
		)
	}
	cmd := exec.Command(Must(doltBinary()), args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "DOLT_ROOT_PATH="+home, "DOLT_DISABLE_EVENT_FLUSH=1")
	return cmd
}

// Dolt runs the stock dolt CLI in one of the repository's databases.
func (w *World) Dolt(database string, args ...string) string {
	w.T.Helper()
	output, err := DoltCommand(w.Path("home"), repository.HomeOf(w.Dir).Path(database), args...).CombinedOutput()
	if err != nil {
		w.T.Fatalf("dolt %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// CommitWithDolt changes a branch behind the gate's back.
func (w *World) CommitWithDolt(branch, statement, message string) {
	w.T.Helper()
	w.Dolt(
		"policy",
		"sql",
		"-q",
		fmt.Sprintf(
			"CALL DOLT_CHECKOUT('%s'); %s; CALL DOLT_COMMIT('-A', '--author', 'reviewer <r@example.com>', '-m', CONVERT(x'%x' USING utf8mb4))",
			branch,
			statement,
			message,
		),
	)
}

// SQLServer is the real dolt sql-server, on loopback.
type SQLServer struct {
	Port    string
	Process *exec.Cmd

	world *World
	env   []string
}

// StartSQLServer starts a server, which stops with the test. The variables are added to its environment.
func (w *World) StartSQLServer(env ...string) *SQLServer {
	w.T.Helper()
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	listener.Close()
	s := &SQLServer{Port: port, world: w, env: env}
	Check(os.Mkdir(w.Path("server"), 0o700))
	s.Start()
	w.T.Cleanup(s.Kill)
	return s
}

// MoveToServer starts a server, and moves the repository's databases there.
func (w *World) MoveToServer(env ...string) *SQLServer {
	w.T.Helper()
	s := w.StartSQLServer(env...)
	Must(repository.Move(w.T.Context(), w.Dir, s.DSN(), ""))
	return s
}

// DSN is the server's address, for its root user.
func (s *SQLServer) DSN() string { return "root@tcp(127.0.0.1:" + s.Port + ")/" }

// Start starts the server, and waits until it answers.
func (s *SQLServer) Start() {
	w := s.world
	w.T.Helper()
	s.Process = DoltCommand(w.Path("home"), w.Path("server"), "sql-server", "--host", "127.0.0.1", "--port", s.Port, "--loglevel", "fatal")
	s.Process.Env = append(s.Process.Env, s.env...)
	Check(s.Process.Start())
	Eventually(w.T, "the server answers", func() bool {
		store, err := dolt.Open(w.T.Context(), dolt.Location{DSN: s.DSN()})
		return err == nil && store.Close() == nil
	})
}

// Kill ends the server at once.
func (s *SQLServer) Kill() {
	_ = s.Process.Process.Kill() // it may be dead already
	_ = s.Process.Wait()
}
