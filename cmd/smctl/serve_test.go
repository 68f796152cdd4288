package main

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/daemon/oidc/oidctest"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/web"
	"github.com/scopememory/scopememory/rules"
)

func TestTLSAndOrigins(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	donor := httptest.NewTLSServer(nil) // its certificate is good for 127.0.0.1
	defer donor.Close()
	certificate := donor.TLS.Certificates[0]
	must(0, os.WriteFile(w.Path("cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	must(
		0,
		os.WriteFile(w.Path("key.pem"),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))}),
			0o600),
	)
	base := w.serve("--tls-cert", w.Path("cert.pem"), "--tls-key", w.Path("key.pem")).URL
	get := func(path, origin, host string) (*http.Response, testkit.Document) {
		request := must(http.NewRequest(http.MethodGet, base+path, nil))
		request.Host = host
		if origin != "" {
			request.Header.Set("Origin", origin)
		}
		response := must(donor.Client().Do(request)) //nolint:bodyclose // it is, on the next line
		defer response.Body.Close()
		return response, must(io.ReadAll(response.Body))
	}
	for _, c := range []struct {
		origin, host string
		want         int
	}{{"", "", 200}, {base, "", 200}, {"https://other.example", "", 403}, {"null", "", 403}, {"https://rebound.example", "rebound.example", 403}} {
		if response, _ := get("/healthz", c.origin, c.host); response.StatusCode != c.want { //nolint:bodyclose // get closes it
			t.Errorf("Origin %q, Host %q: status %d, want %d", c.origin, c.host, response.StatusCode, c.want)
		}
	}
	response, reply := get("/v1/session", "", "") //nolint:bodyclose // get closes it
	const path = "/.well-known/oauth-protected-resource"
	if reply.Get("error") != "missing_auth" || !strings.Contains(response.Header.Get("WWW-Authenticate"), base+path) {
		t.Errorf("without a token: %s, %v", reply, response.Header)
	}
	_, metadata := get(path+"/mcp", "", "") //nolint:bodyclose // get closes it
	if metadata.Get("resource") != base+"/mcp" || metadata.Get("authorization_servers.0") != base {
		t.Errorf("metadata %s", metadata)
	}
}

func TestServeTakesAProviderAndAWebhook(t *testing.T) {
	t.Parallel()
	var announced testkit.Buffer
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must(io.Copy(&announced, r.Body)) }))
	t.Cleanup(slack.Close)
	provider := oidctest.New(t)
	provider.Email = "lead@example.com"
	w := newWorld(t, testkit.EditUser("sales-lead", func(u *rules.User) { u.Email = provider.Email }))
	w.env = []string{"SMCTL_WEBHOOK_URL=" + slack.URL}
	w.serve(provider.Flags()...)

	_, token := w.Delegate()
	request := w.Authorize(token, "slack.search_messages", testkit.SearchAccounts, rules.Escalate).Get("request.id")
	testkit.Eventually(t, "the request is announced", func() bool { return strings.Contains(announced.String(), request) })
	web.Stranger(w.World).Get("/signin/oidc").Is(http.StatusOK, "Blocking now")
}
