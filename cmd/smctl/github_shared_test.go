package main

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review/github/githubtest"
	"github.com/scopememory/scopememory/rules"
)

// signInGit gives every git of the test a credential for the stand-in, as a person's or a server's would have.
func (w *mirrorWorld) signInGit() {
	site := must(url.Parse(w.Hub.URL))
	site.User = url.UserPassword("someone", githubtest.Token)
	must(0, os.WriteFile(w.Path("credentials"), []byte(site.String()+"\n"), 0o600))
	must(0, os.WriteFile(w.Path("gitconfig"), fmt.Appendf(nil, "[credential]\nhelper = store --file %s\n", w.Path("credentials")), 0o600))
	w.env = append(w.env, "GIT_CONFIG_GLOBAL="+w.Path("gitconfig"))
}

func TestGitHubOpensWhatAClonePushes(t *testing.T) {
	w := newMirrorWorld(t, nil)
	w.sync("followed main")
	w.signInGit()
	clone := emptyWorld(t)
	clone.env, clone.apart = w.env, true
	must(0, os.Symlink(w.Path("keys"), clone.Path("keys")))
	clone.ok("sales-rep", "clone", w.Hub.CloneURL(), "--first", w.first)
	clone.Propose("sales-rep", "trust", testkit.TrustNewBot(61))
	clone.ok("sales-rep", "push")
	w.sync("opened trust")
	testkit.Holds(t, w.Pull(1).Body, "By `sales-rep`")

	// Dolt's data is removed from GitHub, and a daemon that has pushed it before must push it all again.
	w.serve()
	w.Propose("sales-rep", "trust", testkit.TrustNewBot(62))
	w.ok("reviewer", "pr", "sync")
	w.Hub.Git("update-ref", "-d", "refs/dolt/data")
	w.ok("reviewer", "pr", "sync")
	w.checkPull(1).passes("The files match the Dolt branch")
}

func TestGitHubTwoDaemonsOpenOnePullRequest(t *testing.T) {
	w := newMirrorWorld(t, nil, "--poll", "1s")
	w.signInGit()
	w.MoveToServer(w.env...)
	w.serve()
	w.serve()
	_, token := w.Delegate()
	w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate) // which wakes both
	w.awaitAsked(1)
	w.Approve(1, "sales-lead")
	testkit.Eventually(t, "it is merged", func() bool { return w.Pull(1).Merged })
	requests := strings.Join(w.Hub.Requests(), "\n")
	if strings.Count(requests, "GET /user ") != 3 || strings.Count(requests, "POST /repos/example/policy/pulls ") != 1 ||
		strings.Count(requests, "PUT") != 1 {
		t.Errorf("want setup and both daemons to sign in, one opening and one merge:\n%s", requests)
	}
}
