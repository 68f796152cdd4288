package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"golang.org/x/oauth2"

	"github.com/scopememory/scopememory"
	"github.com/scopememory/scopememory/internal/daemon/api"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

// describedAPI calls a daemon, and checks each exchange against the description that the daemon serves.
type describedAPI struct {
	*world
	description *openapi3.T
	router      routers.Router
	// succeeded holds the ids of the operations that did.
	succeeded map[string]bool
}

func (w *world) described() *describedAPI {
	w.T.Helper()
	_, served := w.API("", "GET /openapi.json", "")
	description := must(openapi3.NewLoader().LoadFromData(served))
	description.Servers = nil
	return &describedAPI{w, description, must(legacy.NewRouter(description)), map[string]bool{}} // the router validates it
}

// RoundTrip checks the reply, and also the request if it succeeds. A redirect to another host passes as it is.
func (d *describedAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || !strings.HasSuffix(d.URL, r.URL.Host) {
		return response, err
	}
	defer response.Body.Close()
	reply, sent := must(io.ReadAll(response.Body)), r.Clone(r.Context())
	if r.GetBody != nil {
		sent.Body = must(r.GetBody())
	}
	input := &openapi3filter.RequestValidationInput{Request: sent, Options: &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true,
	}}
	input.Route, input.PathParams, err = d.router.FindRoute(sent)
	if err == nil && response.StatusCode < http.StatusBadRequest {
		d.succeeded[input.Route.Operation.OperationID], err = true, openapi3filter.ValidateRequest(d.T.Context(), input)
	}
	if err == nil {
		err = openapi3filter.ValidateResponse(d.T.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input,
			Status:                 response.StatusCode,
			Header:                 response.Header,
			Body:                   io.NopCloser(bytes.NewReader(reply)),
			Options:                input.Options,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s is not as described: %.600w\n%d %.600s", r.Method, r.URL.Path, err, response.StatusCode, reply)
	}
	checked := *response
	checked.Body = io.NopCloser(bytes.NewReader(reply))
	return &checked, nil
}

func (d *describedAPI) call(token, route, body string) (status int, reply testkit.Document) {
	d.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(d.T.Context(), method, d.URL+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	if strings.Contains(body, "grant_type=") {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := d.RoundTrip(request)
	if err != nil {
		d.T.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

// gets makes a call that must have a status, and a reply that holds some texts.
func (d *describedAPI) gets(want int, token, route, body string, parts ...string) testkit.Document {
	d.T.Helper()
	status, reply := d.call(token, route, body)
	if status != want {
		d.T.Fatalf("%s %.200s: status %d, want %d: %s", route, body, status, want, reply)
	}
	testkit.Holds(d.T, string(reply), parts...)
	return reply
}

// A ServeMux does not list its routes, and some are mounted only with a setting, so this reads the source.
func TestEveryRouteIsDescribed(t *testing.T) {
	description := must(openapi3.NewLoader().LoadFromData(api.Description))
	pattern := regexp.MustCompile(
		`"([A-Z]+) (/(?:v1/|oauth/|\.well-known/|healthz|openapi)[^" ]*)"|Path += "(/(?:oauth/|\.well-known/)[^" ]*)"`,
	)
	found := 0
	must(0, fs.WalkDir(scopememory.Source, "internal", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "test/") {
			return err
		}
		for _, match := range pattern.FindAllStringSubmatch(string(must(scopememory.Source.ReadFile(name))), -1) {
			method, item := match[1], description.Paths.Value(match[2]+match[3])
			found++
			if item == nil || method != "" && item.GetOperation(method) == nil {
				t.Errorf("%s has the route %s; add it to internal/api/openapi.yaml", name, match[0])
			}
		}
		return nil
	}))
	if described := description.Paths.Len(); found < described {
		t.Errorf("the source has %d routes, and the description %d paths", found, described)
	}
}

func TestTheServerIsAsDescribed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.serve()
	d := w.described()
	_, token := w.Delegate()
	key := w.Key("sales", "admin")
	for _, path := range []string{
		"/healthz", "/metrics", "/openapi.json", "/openapi.yaml", "/.well-known/jwks.json", "/.well-known/oauth-authorization-server",
		"/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp",
	} {
		d.gets(200, "", "GET "+path, "")
	}
	request := d.gets(200, token, "POST /v1/preflight", "{}").Get("request.id")
	d.gets(200, token, "GET /v1/requests/"+request+"?wait=1ms", "", `"open"`)
	decide := func(want rules.Outcome, call string) {
		proof := d.gets(200, token, "POST /v1/authorize", call, string(want)).Get("proof")
		d.gets(200, token, "GET /v1/proofs/"+proof, "", string(want))
	}
	decide(rules.AutoApprove, `{"tool":"linear.create_issue","arguments":{"team":"SALES","title":"x","priority":1},"idempotency_key":"k"}`)
	decide(rules.AutoApprove, `{"tool":"linear.create_issue","arguments":{"team":"SALES","title":"x","priority":1},"idempotency_key":"k"}`)
	decide(rules.Allow, `{"tool":"linear.create_issue","arguments":{"team":"SALES","title":"y"}}`)
	decide(rules.Repair, `{"tool":"linear.create_issue","arguments":{"team":"SALES"}}`)
	decide(rules.Escalate, `{"tool":"slack.search_messages","arguments":{"channel":"sales-accounts"}}`)
	decide(rules.Deny, `{"tool":"linear.search_issues","arguments":{"team":"FIN"}}`)
	d.gets(409, token, "POST /v1/authorize", `{"tool":"linear.search_issues","idempotency_key":"k"}`)
	d.gets(400, token, "POST /v1/authorize", `{"tools":"x"}`, "invalid_request")
	d.gets(413, token, "POST /v1/authorize", strings.Repeat(" ", api.MaxBodyBytes+1))
	d.gets(200, token, "POST /v1/hook", `{"tool_name":"mcp__linear__delete_team","tool_input":{"team":"SALES"}}`)
	d.gets(400, token, "POST /v1/hook", `{}`, "tool_name")
	d.gets(200, token, "POST /v1/exec", `{"tool":"nothing.known"}`, "failure")
	d.gets(200, token, "POST /v1/delegations", `{"agent":"new-bot","scopes":["linear:read"],"ttl":"5m"}`)
	d.gets(200, token, "POST /v1/session/token", "")
	d.gets(200, token, "GET /v1/session", "", `"active"`)
	for _, job := range memoryJobs(d.furnish(key, token)) {
		if job.route != "" {
			d.gets(200, key, job.route, job.body)
		}
	}
	d.gets(200, token, "DELETE /v1/session", "", `"ended"`)
	d.signInByOAuth()

	// The webhook needs a mirror, so the mirror's tests check its replies.
	for _, item := range d.description.Paths.Map() {
		for _, operation := range item.Operations() {
			if id := operation.OperationID; !d.succeeded[id] && id != "githubWebhook" {
				t.Errorf("operation %s is described, and this test does not call it", id)
			}
		}
	}
}

func (d *describedAPI) signInByOAuth() {
	redirect, answers := callback(d.T)
	client := d.gets(201, "", "POST /oauth/register", `{"redirect_uris":["`+redirect+`"]}`).Get("client_id")
	person, verifier := d.signedIn("sales-rep"), oauth2.GenerateVerifier()
	start := "/oauth/authorize?" + url.Values{
		"client_id": {client}, "redirect_uri": {redirect}, "response_type": {"code"}, "scope": {"offline_access"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}.Encode()
	d.gets(302, "", "GET "+start, "")
	d.gets(400, "", "GET /oauth/authorize?client_id=unknown", "")
	stranger := d.stranger()
	person.client.Transport, stranger.client.Transport = d, d
	stranger.Get(start).is(http.StatusUnauthorized)
	person.Get("/oauth/consent?request=unknown").is(http.StatusBadRequest)
	consent := func(more ...string) consolePage {
		return person.post("/oauth/consent", person.Get(start).form("/oauth/consent", append([]string{
			"answer", "allow", "team", "sales", "agent", "renewal-bot", "goal", "Look around", "scope", "linear:read", "offline", "on",
		}, more...)...))
	}
	consent("csrf", "wrong").is(http.StatusForbidden)
	consent("request", "unknown").is(http.StatusBadRequest)
	consent("scope", "unknown").is(http.StatusOK, "Tick at least one")
	consent().is(http.StatusOK, "done")
	exchange := url.Values{
		"grant_type":    {"authorization_code"},
		"client_id":     {client},
		"redirect_uri":  {redirect},
		"code_verifier": {verifier},
		"code":          {(<-answers).Get("code")},
	}
	d.gets(200, "", "POST /oauth/token", exchange.Encode(), "refresh_token")
	d.gets(400, "", "POST /oauth/token", exchange.Encode(), "invalid_grant")
}
