package github

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlySignedDeliveriesWakeTheMirror(t *testing.T) {
	// The example in GitHub's documentation.
	const secret, body, signature = "It's a Secret to Everybody", "Hello, World!", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	for name, c := range map[string]struct {
		secret, body, header, signature string
		status                          int
	}{
		"signed":       {secret, body, "X-Hub-Signature-256", signature, http.StatusAccepted},
		"unsigned":     {secret, body, "X-Other", "", http.StatusUnauthorized},
		"altered":      {secret, body + "!", "X-Hub-Signature-256", signature, http.StatusUnauthorized},
		"other secret": {"other", body, "X-Hub-Signature-256", signature, http.StatusUnauthorized},
		"SHA-1":        {secret, body, "X-Hub-Signature-256", "sha1=01dc10d0c83e72ed246219cdd91669667fe2ca59", http.StatusUnauthorized},
		"no secret":    {"", body, "X-Other", "", http.StatusNotFound},
	} {
		request, reply, woken := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(c.body)), httptest.NewRecorder(), false
		request.Header.Set(c.header, c.signature)
		Webhook(c.secret, func() { woken = true }).ServeHTTP(reply, request)
		if reply.Code != c.status || woken != (c.status == http.StatusAccepted) {
			t.Errorf("%s: status %d, woken %v", name, reply.Code, woken)
		}
	}
}
