package main

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

const issueCall = `{"tool":"linear.create_issue","arguments":` + testkit.NewIssue + `}`

func TestMoveKeepsAPasswordFromTheEnvironmentOutOfFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	database := w.StartSQLServer()
	admin := must(sql.Open("mysql", database.DSN()+"?multiStatements=true"))
	defer admin.Close()
	must(admin.ExecContext(t.Context(), "CREATE USER smctl IDENTIFIED BY 'open-sesame'; GRANT ALL ON *.* TO smctl"))
	for _, command := range []string{"move", "verify"} {
		cmd := exec.Command("smctl", command, "--repo", w.Dir)
		cmd.Env = append(os.Environ(), repository.DSNVariable+"="+strings.Replace(database.DSN(), "root", "smctl:open-sesame", 1))
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", command, err, output)
		}
	}
	if config := string(must(os.ReadFile(repository.HomeOf(w.Dir).Path("config.json")))); strings.Contains(config, "sesame") ||
		!strings.Contains(config, database.Port) {
		t.Errorf("config.json: %s", config)
	}
}

func TestDaemonsShareOneServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	_, early := w.Delegate()
	proof := w.Authorize(early, "linear.create_issue", testkit.NewIssue, rules.AutoApprove).Get("proof")
	_, plan := w.API(early, "POST /v1/preflight", "{}")
	if status, _, stderr := w.smctl("reviewer", "move", "--dsn", "root@tcp(127.0.0.1:1)/"); status != exitError {
		t.Errorf("moving under a daemon: exit status %d: %s", status, stderr)
	}
	must(0, w.server.stop(os.Interrupt))
	database := w.StartSQLServer()
	w.ok("reviewer", "move", "--dsn", database.DSN())
	if w.ok("reviewer", "explain", proof).Get("verified") != "true" {
		t.Error("a proof did not survive the move")
	}
	daemons := []*world{w.on(w.serve()), w.on(w.serve()), w.on(w.serve())}

	ran := make(chan int)
	for _, d := range daemons {
		go func() { ran <- d.Flood(30, early, "linear.create_issue", testkit.NewIssue, func() {}) }()
	}
	if total := <-ran + <-ran + <-ran; total != 2 {
		t.Errorf("%d calls ran across three daemons, with two left in the budget", total)
	}

	// A merge and a revocation bind the very next call, on any daemon.
	w.ok("sales-lead", "approve", plan.Get("request.branch"), "--merge")
	daemons[2].Authorize(early, "slack.search_messages", testkit.SearchAccounts, rules.Allow)
	daemons[1].Authorize(early, "slack.search_messages", testkit.SearchAccounts, rules.Allow)
	daemons[0].Authorize(early, "slack.search_messages", testkit.SearchAccounts, rules.Escalate)
	w.Land("distrust", func(p *rules.Policy) {
		p.Agents["renewal-bot"] = rules.Agent{Trust: 85, Scopes: p.Agents["renewal-bot"].Scopes}
	})
	session, token := w.Delegate()
	for _, d := range daemons {
		if _, reply := d.API(token, "POST /v1/authorize", issueCall); reply.Get("commit") != w.MainCommit() {
			t.Errorf("a daemon decided on an old commit: %s", reply)
		}
	}
	w.ok("reviewer", "revoke", session)
	for _, d := range daemons {
		d.Authorize(token, "linear.search_issues", testkit.SearchSales, rules.Deny)
	}

	_, token = w.Delegate()
	for fault, c := range map[string]struct{ begin, end func() }{
		"gone": {database.Kill, database.Start},
		"hung": {func() { must(0, database.Process.Process.Signal(syscall.SIGSTOP)) }, func() { must(0, database.Process.Process.Signal(syscall.SIGCONT)) }},
	} {
		c.begin()
		testkit.Eventually(t, "the daemon is unready", func() bool { return !daemons[0].Healthy() })
		if status, reply := daemons[0].API(token, "POST /v1/authorize", issueCall); status != http.StatusServiceUnavailable ||
			reply.Get("error") != "unavailable" {
			t.Errorf("with the database %s: status %d: %s", fault, status, reply)
		}
		c.end()
		for i, d := range daemons {
			testkit.Eventually(t, fmt.Sprintf("daemon %d recovers", i), func() bool {
				_, reply := d.API(token, "POST /v1/authorize", `{"tool":"linear.search_issues","arguments":`+testkit.SearchSales+`}`)
				return rules.Outcome(reply.Get("decision")).Runs()
			})
		}
	}
	w.ok("reviewer", "verify")
	w.ok("reviewer", "backup", w.Path("backup"))
	w.ok("reviewer", "restore", w.Path("backup"), "--repo", w.Path("restored"))
	w.ok("reviewer", "verify", "--repo", w.Path("restored"))
}
