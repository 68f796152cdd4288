package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/scopememory/scopememory/internal/daemon/oidc/oidctest"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func withEmail(p *rules.Policy) {
	for name, user := range p.Users {
		user.Email = name + "@example.com"
		p.Users[name] = user
	}
}

// postForm sends a form to the daemon.
func (w *world) postForm(path string, form url.Values) (int, testkit.Document) {
	response := must(http.PostForm(w.URL+path, form)) //nolint:bodyclose // it is, on the next line
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

func TestTokens(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t, nil), newWorld(t, nil)
	w.serve()
	session, token := w.Delegate()
	_, child := w.API(token, "POST /v1/delegations", `{"agent":"new-bot","scopes":["linear:read"]}`)

	_, keys := w.API("", "GET /.well-known/jwks.json", "")
	published := ed25519.PublicKey(must(base64.RawURLEncoding.DecodeString(keys.Get("keys.0.x"))))
	claims := jwt.MapClaims{}
	must(
		jwt.ParseWithClaims(
			child.Get("token"),
			claims,
			func(*jwt.Token) (any, error) { return published, nil },
			jwt.WithExpirationRequired(),
		),
	)
	payload := testkit.Document(must(base64.RawURLEncoding.DecodeString(strings.Split(child.Get("token"), ".")[1])))
	for path, want := range map[string]string{"sub": "sales-rep", "act.sub": "new-bot", "act.act.sub": "renewal-bot", "goal": "Do the work", "scope": "linear:read"} {
		if got := payload.Get(path); got != want {
			t.Errorf("claim %s is %q, want %q", path, got, want)
		}
	}

	_, foreign := other.delegate()
	_, brief := w.delegate("--ttl", "1s")
	parts := strings.Split(token, ".")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"at+jwt","kid":"0"}`)) + "." + parts[1] + "."
	confused := jwt.NewWithClaims(jwt.SigningMethodHS256, claims)
	confused.Header["typ"], confused.Header["kid"] = "at+jwt", "0"
	time.Sleep(2 * time.Second)
	for name, bad := range map[string]string{
		"another repository's": foreign, "expired": brief, "junk": "junk", "unsigned": unsigned,
		"signed with the public key": must(confused.SignedString([]byte(published))),
		"with other claims":          parts[0] + "." + strings.Split(child.Get("token"), ".")[1] + "." + parts[2],
	} {
		if status, reply := w.API(
			bad,
			"POST /v1/preflight",
			"{}",
		); status != http.StatusUnauthorized ||
			reply.Get("error") != "invalid_auth" {
			t.Errorf("a token that is %s: status %d: %s", name, status, reply)
		}
	}

	w.refused("only team security", "sales-rep", "token", "rotate")
	w.ok("reviewer", "token", "rotate")
	_, renewed := w.API(token, "POST /v1/session/token", "")
	w.ok("reviewer", "token", "rotate")
	w.Authorize(renewed.Get("token"), "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
	if status, _ := w.API(token, "GET /v1/session", ""); status != http.StatusUnauthorized {
		t.Errorf("a token from two keys ago: status %d", status)
	}
	w.ok("reviewer", "token", "rotate", "--revoke-old")
	must(0, w.server.stop(os.Interrupt))
	w.serve()
	if status, _ := w.API(renewed.Get("token"), "GET /v1/session", ""); status != http.StatusUnauthorized {
		t.Errorf("a token of a revoked key, after a restart: status %d", status)
	}
	w.refused("only sales-rep", "reviewer", "session", "renew", session)
	w.Authorize(w.ok("sales-rep", "session", "renew", session).Get("token"), "linear.search_issues", testkit.SearchSales, rules.Allow)
}

func TestTokenExchange(t *testing.T) {
	t.Parallel()
	w, provider := newWorld(t, withEmail), oidctest.New(t)
	w.serve(provider.Flags()...)
	exchange := func(idToken string, extra ...string) (int, testkit.Document) {
		form := url.Values{
			"grant_type":         {"urn:ietf:params:oauth:grant-type:token-exchange"},
			"subject_token":      {idToken},
			"subject_token_type": {"urn:ietf:params:oauth:token-type:id_token"},
			"team": {
				"sales",
			},
			"agent":  {"renewal-bot"},
			"goal":   {"Renew"},
			"recipe": {"renewal-prep"},
			"scope":  {"linear:read"},
		}
		if len(extra) > 0 {
			form.Set(extra[0], extra[1])
		}
		return w.postForm("/oauth/token", form)
	}
	const rep = "Sales-Rep@example.com"
	_, reply := exchange(provider.IDToken(rep, nil), "resource", w.URL+"/mcp")
	w.Authorize(reply.Get("access_token"), "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
	w.Authorize(reply.Get("access_token"), "linear.create_issue", `{"team":"SALES","title":"x"}`, rules.Deny)

	for name, idToken := range map[string]string{
		"for another client":    provider.IDToken(rep, jwt.MapClaims{"aud": "other"}),
		"expired":               provider.IDToken(rep, jwt.MapClaims{"exp": 1}),
		"unverified":            provider.IDToken(rep, jwt.MapClaims{"email_verified": false}),
		"of another issuer":     oidctest.New(t).IDToken(rep, jwt.MapClaims{"iss": provider.URL}),
		"of a disabled user":    provider.IDToken("former-rep@example.com", nil),
		"of another team's":     provider.IDToken("finance-lead@example.com", nil),
		"a delegation's itself": reply.Get("access_token"),
	} {
		if status, reply := exchange(idToken); status != http.StatusBadRequest || reply.Get("error") != "invalid_request" {
			t.Errorf("a token that is %s: status %d: %s", name, status, reply)
		}
	}
	if _, reply := exchange(provider.IDToken(rep, nil), "resource", "https://other.example.com"); reply.Get("error") != "invalid_target" {
		t.Errorf("a token for another server: %s", reply)
	}
}

func TestTLSAndOrigins(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	donor := httptest.NewTLSServer(nil) // its certificate is good for 127.0.0.1
	defer donor.Close()
	certificate := donor.TLS.Certificates[0]
	must(0, os.WriteFile(w.Path("cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	must(
		0,
		os.WriteFile(
			w.Path("key.pem"),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))}),
			0o600,
		),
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
	if _, metadata := get(
		path+"/mcp",
		"",
		"",
	); metadata.Get("resource") != base+"/mcp" ||
		metadata.Get("authorization_servers.0") != base { //nolint:bodyclose // get closes it
		t.Errorf("metadata %s", metadata)
	}
}
