package web

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/scopememory/scopememory/internal/testkit"
)

// DescribedAPI calls a daemon, and checks each exchange against the description that the daemon serves.
type DescribedAPI struct {
	*testkit.World
	Description *openapi3.T
	router      routers.Router
	// Succeeded holds the ids of the operations that did.
	Succeeded map[string]bool
}

// Described reads the description that the daemon serves.
func Described(w *testkit.World) *DescribedAPI {
	w.T.Helper()
	_, served := w.API("", "GET /openapi.json", "")
	description := testkit.Must(openapi3.NewLoader().LoadFromData(served))
	description.Servers = nil
	router := testkit.Must(legacy.NewRouter(description)) // which validates it
	return &DescribedAPI{World: w, Description: description, Succeeded: map[string]bool{}, router: router}
}

// RoundTrip checks the reply, and also the request if it succeeds. A redirect to another host passes as it is.
func (d *DescribedAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || !strings.HasSuffix(d.URL, r.URL.Host) {
		return response, err
	}
	defer response.Body.Close()
	reply, sent := testkit.Must(io.ReadAll(response.Body)), r.Clone(r.Context())
	if r.GetBody != nil {
		sent.Body = testkit.Must(r.GetBody())
	}
	input := &openapi3filter.RequestValidationInput{Request: sent, Options: &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true,
	}}
	input.Route, input.PathParams, err = d.router.FindRoute(sent)
	if err == nil && response.StatusCode < http.StatusBadRequest {
		d.Succeeded[input.Route.Operation.OperationID], err = true, openapi3filter.ValidateRequest(d.T.Context(), input)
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

// Call makes a request, such as "POST /v1/preflight".
func (d *DescribedAPI) Call(token, route, body string) (status int, reply testkit.Document) {
	d.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := testkit.Must(http.NewRequestWithContext(d.T.Context(), method, d.URL+path, strings.NewReader(body)))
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
	return response.StatusCode, testkit.Must(io.ReadAll(response.Body))
}

// Gets makes a call that must have a status, and a reply that holds some texts.
func (d *DescribedAPI) Gets(want int, token, route, body string, parts ...string) testkit.Document {
	d.T.Helper()
	status, reply := d.Call(token, route, body)
	if status != want {
		d.T.Fatalf("%s %.200s: status %d, want %d: %s", route, body, status, want, reply)
	}
	testkit.Holds(d.T, string(reply), parts...)
	return reply
}
