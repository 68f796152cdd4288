package main

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/rules"
)

// sqlServer is the real dolt sql-server, on loopback.
type sqlServer struct {
	w       *world
	port    string
	process *exec.Cmd
}

func (s *sqlServer) dsn() string { return "root@tcp(127.0.0.1:" + s.port + ")/" }

func (s *sqlServer) start() {
	s.w.t.Helper()
	s.process = doltCommand(
		s.w.path("home"),
		s.w.path("server"),
		"sql-server",
		"--host",
		"127.0.0.1",
		"--port",
		s.port,
		"--loglevel",
		"fatal",
	)
	s.process.Env = append(s.process.Env, s.w.env...)
	must(0, s.process.Start())
	eventually(s.w.t, "the server answers", func() bool {
		store, err := dolt.Open(s.w.t.Context(), dolt.Location{DSN: s.dsn()})
		return err == nil && store.Close() == nil
	})
}

func (s *sqlServer) kill() {
	_ = s.process.Process.Kill() // it may be dead already
	_ = s.process.Wait()
}

// startSQLServer starts a server, which stops with the test.
func (w *world) startSQLServer() *sqlServer {
	w.t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	listener.Close()
	s := &sqlServer{w: w, port: port}
	must(0, os.Mkdir(w.path("server"), 0o700))
	s.start()
	w.t.Cleanup(s.kill)
	return s
}

func (w *world) moveToServer() *sqlServer {
	w.t.Helper()
	s := w.startSQLServer()
	w.ok("reviewer", "move", "--dsn", s.dsn())
	return s
}

// eventually waits for something that the product promises to do unaided.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// on returns the world as the callers of one daemon see it.
func (w *world) on(daemon *server) *world {
	view := *w
	view.server = daemon
	return &view
}

func (w *world) healthy() bool {
	status, _ := w.api("", "GET /healthz", "")
	return status == http.StatusOK
}

const issueCall = `{"tool":"linear.create_issue","arguments":` + newIssue + `}`

func TestMoveKeepsAPasswordFromTheEnvironmentOutOfFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	database := w.startSQLServer()
	admin := must(sql.Open("mysql", database.dsn()+"?multiStatements=true"))
	defer admin.Close()
	must(admin.ExecContext(t.Context(), "CREATE USER smctl IDENTIFIED BY 'open-sesame'; GRANT ALL ON *.* TO smctl"))
	for _, command := range []string{"move", "verify"} {
		cmd := exec.Command("smctl", command, "--repo", w.dir)
		cmd.Env = append(os.Environ(), repository.DSNVariable+"="+strings.Replace(database.dsn(), "root", "smctl:open-sesame", 1))
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", command, err, output)
		}
	}
	if config := string(
		must(os.ReadFile(repository.HomeOf(w.dir).Path("config.json"))),
	); strings.Contains(config, "sesame") ||
		!strings.Contains(config, database.port) {
		t.Errorf("config.json: %s", config)
	}
}

func TestAMoveLeavesNoHalfCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	database := w.startSQLServer()
	w.ok("reviewer", "backup", w.path("backup"))
	must(0, os.Remove(w.path("backup", "policy", "manifest")))
	store := must(dolt.Open(t.Context(), dolt.Location{DSN: database.dsn()}))
	defer store.Close()
	if store.Restore(t.Context(), "file://"+w.path("backup")) == nil {
		t.Fatal("a copy without its policy was taken")
	}

	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for _, err := os.Stat(w.path("server", "ledger")); err != nil && ctx.Err() == nil; time.Sleep(time.Millisecond) {
			_, err = os.Stat(w.path("server", "ledger"))
		}
	}()
	if _, err := repository.Move(ctx, w.dir, database.dsn(), ""); err != nil {
		t.Fatalf("a move that was interrupted once the server had begun: %v", err)
	}
	database.kill()
	database.start()
	w.ok("reviewer", "verify")
}

func TestDaemonsShareOneServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	_, early := w.delegate()
	proof := w.authorize(early, "linear.create_issue", newIssue, rules.AutoApprove).get("proof")
	_, plan := w.api(early, "POST /v1/preflight", "{}")
	if status, _, stderr := w.smctl("reviewer", "move", "--dsn", "root@tcp(127.0.0.1:1)/"); status != exitError {
		t.Errorf("moving under a daemon: exit status %d: %s", status, stderr)
	}
	must(0, w.server.stop(os.Interrupt))
	database := w.moveToServer()
	if w.ok("reviewer", "explain", proof).get("verified") != "true" {
		t.Error("a proof did not survive the move")
	}
	daemons := []*world{w.on(w.serve()), w.on(w.serve()), w.on(w.serve())}

	ran := make(chan int)
	for _, d := range daemons {
		go func() { ran <- d.flood(30, early, "linear.create_issue", newIssue, func() {}) }()
	}
	if total := <-ran + <-ran + <-ran; total != 2 {
		t.Errorf("%d calls ran across three daemons, with two left in the budget", total)
	}

	// A merge and a revocation bind the very next call, on any daemon.
	w.ok("sales-lead", "approve", plan.get("request.branch"), "--merge")
	daemons[2].authorize(early, "slack.search_messages", searchAccounts, rules.Allow)
	daemons[1].authorize(early, "slack.search_messages", searchAccounts, rules.Allow)
	daemons[0].authorize(early, "slack.search_messages", searchAccounts, rules.Escalate)
	w.land("distrust", func(p *rules.Policy) {
		p.Agents["renewal-bot"] = rules.Agent{Trust: 85, Scopes: p.Agents["renewal-bot"].Scopes}
	})
	session, token := w.delegate()
	for _, d := range daemons {
		if _, reply := d.api(token, "POST /v1/authorize", issueCall); reply.get("commit") != w.mainCommit() {
			t.Errorf("a daemon decided on an old commit: %s", reply)
		}
	}
	w.ok("reviewer", "revoke", session)
	for _, d := range daemons {
		d.authorize(token, "linear.search_issues", searchSales, rules.Deny)
	}

	_, token = w.delegate()
	for fault, c := range map[string]struct{ begin, end func() }{
		"gone": {database.kill, database.start},
		"hung": {func() { must(0, database.process.Process.Signal(syscall.SIGSTOP)) }, func() { must(0, database.process.Process.Signal(syscall.SIGCONT)) }},
	} {
		c.begin()
		eventually(t, "the daemon is unready", func() bool { return !daemons[0].healthy() })
		if status, reply := daemons[0].api(
			token,
			"POST /v1/authorize",
			issueCall,
		); status != http.StatusServiceUnavailable ||
			reply.get("error") != "unavailable" {
			t.Errorf("with the database %s: status %d: %s", fault, status, reply)
		}
		c.end()
		for i, d := range daemons {
			eventually(t, fmt.Sprintf("daemon %d recovers", i), func() bool {
				_, reply := d.api(token, "POST /v1/authorize", `{"tool":"linear.search_issues","arguments":`+searchSales+`}`)
				return rules.Outcome(reply.get("decision")).Runs()
			})
		}
	}
	w.ok("reviewer", "verify")
	w.ok("reviewer", "backup", w.path("backup"))
	w.ok("reviewer", "restore", w.path("backup"), "--repo", w.path("restored"))
	w.ok("reviewer", "verify", "--repo", w.path("restored"))
}
