package api_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/scopememory/scopememory/internal/ops/sessions"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestTokens(t *testing.T) {
	t.Parallel()
	w, other := testkit.New(t, nil), testkit.New(t, nil)
	w.Serve()
	session, token := w.Delegate()
	_, child := w.API(token, "POST /v1/delegations", `{"agent":"new-bot","scopes":["linear:read"]}`)

	_, keys := w.API("", "GET /.well-known/jwks.json", "")
	published := ed25519.PublicKey(testkit.Must(base64.RawURLEncoding.DecodeString(keys.Get("keys.0.x"))))
	claims := jwt.MapClaims{}
	testkit.Must(
		jwt.ParseWithClaims(child.Get("token"), claims, func(*jwt.Token) (any, error) { return published, nil },
			jwt.WithExpirationRequired()),
	)
	payload := testkit.Document(testkit.Must(base64.RawURLEncoding.DecodeString(strings.Split(child.Get("token"), ".")[1])))
	for path, want := range map[string]string{"sub": "sales-rep", "act.sub": "new-bot", "act.act.sub": "renewal-bot", "goal": "Do the work", "scope": "linear:read"} {
		if got := payload.Get(path); got != want {
			t.Errorf("claim %s is %q, want %q", path, got, want)
		}
	}

	_, foreign := other.Delegate()
	delegation := rules.Delegation{Agent: "renewal-bot", Team: "sales", Goal: "Do the work", TTL: rules.Duration(time.Second)}
	brief := w.As("sales-rep").Delegate(delegation).Get("token")
	parts := strings.Split(token, ".")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"at+jwt","kid":"0"}`)) + "." + parts[1] + "."
	confused := jwt.NewWithClaims(jwt.SigningMethodHS256, claims)
	confused.Header["typ"], confused.Header["kid"] = "at+jwt", "0"
	time.Sleep(2 * time.Second)
	for name, bad := range map[string]string{
		"another repository's": foreign, "expired": brief, "junk": "junk", "unsigned": unsigned,
		"signed with the public key": testkit.Must(confused.SignedString([]byte(published))),
		"with other claims":          parts[0] + "." + strings.Split(child.Get("token"), ".")[1] + "." + parts[2],
	} {
		if status, reply := w.API(bad, "POST /v1/preflight", "{}"); status != http.StatusUnauthorized ||
			reply.Get("error") != "invalid_auth" {
			t.Errorf("a token that is %s: status %d: %s", name, status, reply)
		}
	}

	testkit.Do(w.Refused("only team security", "sales-rep"), sessions.RotateTokens, false)
	testkit.Do(w.As("reviewer"), sessions.RotateTokens, false)
	_, renewed := w.API(token, "POST /v1/session/token", "")
	testkit.Do(w.As("reviewer"), sessions.RotateTokens, false)
	w.Authorize(renewed.Get("token"), "linear.search_issues", testkit.SearchSales, rules.AutoApprove)
	if status, _ := w.API(token, "GET /v1/session", ""); status != http.StatusUnauthorized {
		t.Errorf("a token from two keys ago: status %d", status)
	}
	testkit.Do(w.As("reviewer"), sessions.RotateTokens, true)
	testkit.Check(w.Stop())
	w.Serve()
	if status, _ := w.API(renewed.Get("token"), "GET /v1/session", ""); status != http.StatusUnauthorized {
		t.Errorf("a token of a revoked key, after a restart: status %d", status)
	}
	testkit.Do(w.Refused("only sales-rep", "reviewer"), sessions.Renew, session)
	w.Authorize(testkit.Do(w.As("sales-rep"), sessions.Renew, session).Get("token"), "linear.search_issues", testkit.SearchSales,
		rules.Allow)
}
