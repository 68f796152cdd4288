package main

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/review/github/githubtest"
)

// signInGit gives every git of the test a credential for the stand-in, as a person's or a server's would have.
func (w *mirrorWorld) signInGit() {
	site := must(url.Parse(w.hub.URL))
	site.User = url.UserPassword("someone", githubtest.Token)
	must(0, os.WriteFile(w.path("credentials"), []byte(site.String()+"\n"), 0o600))
	must(0, os.WriteFile(w.path("gitconfig"), fmt.Appendf(nil, "[credential]\nhelper = store --file %s\n", w.path("credentials")), 0o600))
	w.t.Setenv("GIT_CONFIG_GLOBAL", w.path("gitconfig"))
}

func TestGitHubOpensWhatAClonePushes(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.sync("followed main")
	w.signInGit()
	clone := &world{t: t, dir: t.TempDir()}
	must(0, os.Symlink(w.path("keys"), clone.path("keys")))
	clone.ok("sales-rep", "clone", w.hub.CloneURL(), "--first", w.first)
	clone.propose("sales-rep", "trust", trustNewBot(61))
	clone.ok("sales-rep", "push")
	w.sync("opened trust")
	holds(t, w.pull(1).Body, "By `sales-rep`")

	// Dolt's data is removed from GitHub, and a daemon that has pushed it before must push it all again.
	w.serve()
	w.propose("sales-rep", "trust", trustNewBot(62))
	w.ok("reviewer", "pr", "sync")
	w.hub.Git("update-ref", "-d", "refs/dolt/data")
	w.ok("reviewer", "pr", "sync")
	w.checkPull(1).passes("The files match the Dolt branch")
}

func TestGitHubTwoDaemonsOpenOnePullRequest(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.propose("sales-rep", "trust", trustNewBot(61))
	w.signInGit()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()
	_, port, _ := strings.Cut(address, ":")
	home := app.HomeOf(w.dir)
	database := doltCommand(w.path("home"), string(home), "sql-server", "--host", "127.0.0.1", "--port", port)
	must(0, database.Start())
	t.Cleanup(func() { _, _ = database.Process.Kill(), database.Wait() })

	var daemons []*world
	for range 2 {
		daemon := &world{t: t, dir: t.TempDir()}
		own := app.HomeOf(daemon.dir)
		must(0, os.Mkdir(string(own), 0o700))
		for _, name := range []string{"secret", "github.json"} {
			must(0, os.WriteFile(own.Path(name), must(os.ReadFile(home.Path(name))), 0o600))
		}
		must(0, os.WriteFile(own.Path("config.json"), fmt.Appendf(nil, `{"format":1,"first_commit":%q,"dsn":"root@tcp(%s)/"}`, w.first, address), 0o600))
		w.await("the database", func() bool { status, _, _ := daemon.smctl("reviewer", "branch"); return status == 0 })
		daemons = append(daemons, daemon)
	}
	syncBoth := func() {
		var passes sync.WaitGroup
		for _, daemon := range daemons {
			passes.Go(func() {
				if status, _, stderr := daemon.smctl("reviewer", "pr", "sync"); status != 0 {
					t.Error(stderr)
				}
			})
		}
		passes.Wait()
	}
	syncBoth()
	w.approve(1, "reviewer")
	syncBoth()
	requests := strings.Join(w.hub.Requests(), "\n")
	if strings.Count(requests, "POST /repos/example/policy/pulls ") != 1 || strings.Count(requests, "PUT") != 1 || !w.pull(1).Merged {
		t.Errorf("requests:\n%s", requests)
	}
}
