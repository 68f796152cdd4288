package github

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/review/github/githubtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withPull returns a client and a server on which pull request 1 is open.
func withPull(t *testing.T) (*Client, *githubtest.Server) {
	hub := githubtest.New(t)
	hub.Push("owner", "main", map[string]string{"README.md": "Policy"})
	hub.Push("author", "edit", map[string]string{"a": "1"})
	hub.Open("author", "edit", "Edit")
	client := must(Connect(t.Context(), &Settings{Repository: githubtest.Repository, URL: hub.URL}, githubtest.Token))
	hub.Requests()
	return client, hub
}

func TestSigningIn(t *testing.T) {
	hub := githubtest.New(t)
	key := must(rsa.GenerateKey(rand.Reader, 1024))
	hub.AppKey = &key.PublicKey
	keyFile := filepath.Join(t.TempDir(), "app.pem")
	if err := os.WriteFile(keyFile,
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600); err != nil {
		t.Fatal(err)
	}
	const repo = githubtest.Repository
	for _, c := range []struct {
		settings    Settings
		token, want string
	}{
		{Settings{Repository: repo, URL: hub.URL}, githubtest.Token + "\n", githubtest.Bot},
		{Settings{Repository: repo, URL: hub.URL + "/api/v3"}, githubtest.ActionsToken, actionsLogin},
		{Settings{Repository: repo, URL: hub.URL, AppID: githubtest.AppID, AppKey: keyFile}, "", "example-app[bot]"},
		{Settings{Repository: repo, URL: hub.URL, AppID: githubtest.AppID + 1, AppKey: keyFile}, "", "401 Bad credentials"},
		{Settings{Repository: repo, URL: hub.URL, AppID: githubtest.AppID}, "", "both its id and its private key"},
		{Settings{Repository: repo, URL: hub.URL}, "", "put a token in SMCTL_GITHUB_TOKEN"},
		{Settings{Repository: repo, URL: hub.URL}, "wrong", "401 Bad credentials"},
		{Settings{Repository: "example/other", URL: hub.URL}, githubtest.Token, "no repository example/other"},
		{Settings{Repository: "example/..", URL: hub.URL}, githubtest.Token, "write it as owner/name"},
	} {
		client, err := Connect(t.Context(), &c.settings, c.token)
		if err == nil && client.Login != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %+v, %v; want %s", c.settings, client, err, c.want)
		}
	}
}

func TestTokensNeverTravelInTheClear(t *testing.T) {
	for address, safe := range map[string]bool{
		"https://github.example.com": true, "http://127.0.0.1:8080": true,
		"http://github.example.com": false, "github.example.com": false, "https://me:secret@github.example.com": false,
	} {
		if err := checkPrivate(address); (err == nil) != safe {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestEveryPageIsRead(t *testing.T) {
	client, hub := withPull(t)
	hub.PageSize = 2
	for i := range 5 {
		hub.Review(1, fmt.Sprint("reviewer", i), "COMMENTED", "")
		hub.Push(fmt.Sprint("pusher", i), "edit", map[string]string{"a": strconv.Itoa(i + 2)})
	}
	if reviews := must(client.reviews(t.Context(), 1)); len(reviews) != 5 {
		t.Errorf("got %d reviews of 5", len(reviews))
	}
	want := []string{"pusher4", "pusher3", "pusher2", "pusher1", "pusher0", "author"}
	if got := must(client.pushers(t.Context(), must(client.Pull(t.Context(), 1)))); !slices.Equal(got, want) {
		t.Errorf("pushers = %v", got)
	}
}

func TestAFullPageIsReadAgain(t *testing.T) {
	client, hub := withPull(t)
	for want := 1; want <= pageSize+1; want++ {
		hub.Review(1, "reviewer", "COMMENTED", "")
		if want >= pageSize && len(must(client.reviews(t.Context(), 1))) != want {
			t.Errorf("review %d was missed", want)
		}
	}
}

func TestUnchangedRepliesAreNotSentAgain(t *testing.T) {
	client, hub := withPull(t)
	for range 2 {
		if pulls := must(client.openPulls(t.Context())); len(pulls) != 1 || pulls[0].Author != "author" {
			t.Fatalf("pulls = %+v", pulls)
		}
	}
	hub.Close(1, "author")
	if pulls := must(client.openPulls(t.Context())); len(pulls) != 0 {
		t.Errorf("a closed pull request is still listed")
	}
	const list = "GET /repos/example/policy/pulls "
	if got := hub.Requests(); !slices.Equal(got, []string{list + "200", list + "304", list + "200"}) {
		t.Errorf("requests = %v", got)
	}
}

func TestRateLimits(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).Truncate(time.Second)
	spent := map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": strconv.FormatInt(inAnHour.Unix(), 10)}
	for _, status := range []int{403, 429} {
		client, hub := withPull(t)
		hub.Fail(githubtest.Fault{On: "POST", Status: status, Header: map[string]string{"Retry-After": "0"}})
		if err := client.KeepComment(t.Context(), 1, "test", "once"); err != nil || len(hub.Pulls()[0].Comments) != 1 {
			t.Errorf("%d: a short limit was not sat out: %v", status, err)
		}
		hub.Requests()
		hub.Fail(githubtest.Fault{Status: status, Header: spent})
		for range 2 {
			if _, err := client.openPulls(t.Context()); !limitedUntil(err).Equal(inAnHour) {
				t.Errorf("%d: got %v, want a limit until %v", status, err, inAnHour)
			}
		}
		if sent := hub.Requests(); len(sent) != 1 {
			t.Errorf("%d: requests were sent during the limit: %v", status, sent)
		}
	}
	client, hub := withPull(t)
	hub.Fail(githubtest.Fault{Status: 403}, githubtest.Fault{Status: 429})
	if _, err := client.openPulls(t.Context()); !hasStatus(err, 403) {
		t.Errorf("a plain refusal was taken for a limit: %v", err)
	}
	if _, err := client.openPulls(t.Context()); limitedUntil(err).IsZero() {
		t.Errorf("a 429 without headers was not taken for a limit: %v", err)
	}
}

func TestOneCommentIsKept(t *testing.T) {
	client, hub := withPull(t)
	hub.PageSize = 1
	hub.Comment(1, "author", "<!-- smctl:check -->\nAll is well")
	for _, text := range []string{"first", "second", "second"} {
		if err := client.KeepComment(t.Context(), 1, "check", text); err != nil {
			t.Fatal(err)
		}
	}
	comments := hub.Pulls()[0].Comments
	if len(comments) != 2 || !strings.HasSuffix(comments[0].Body, "All is well") || !strings.HasSuffix(comments[1].Body, "second") {
		t.Errorf("comments = %+v", comments)
	}
	if writes := slices.DeleteFunc(hub.Requests(), func(r string) bool { return strings.HasPrefix(r, "GET") }); len(writes) != 2 {
		t.Errorf("writes = %v", writes)
	}
}
