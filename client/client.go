// Package client calls a ScopeMemory daemon's REST API, as an agent with a session's token or as a service with an API key.
//
// Start with [FromEnv] or a [Client] literal. An agent calls [Client.Authorize] before each tool call, and
// [Client.Request] to wait for a person's answer. A service reads [Client.Decisions], and either can use the team's
// memory, starting at [Client.Remember] and [Client.Recall].
//
// The daemon serves these same types. When it turns a request down, the error wraps an [*Error].
// Any error means that the call may not run. The package does not link Dolt, and needs no build tag or C compiler.
package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/rules"
)

const maxReplyBytes = 64 << 20

// MaxHold is the longest that a daemon holds a call. Agent hosts give a tool a minute.
const MaxHold = 45 * time.Second

// Client calls one daemon with one credential. It is safe for concurrent use.
// It sets no time limit of its own, so give each call a context that has one.
type Client struct {
	// URL is the daemon's address, like http://127.0.0.1:7420. Plain HTTP is refused
	// unless the host is this machine or is listed in SMCTL_ALLOW_PLAINTEXT.
	URL string
	// Token is a session's token or an API key.
	Token string
	// Hold lets the daemon keep a call of Authorize, Hook or Exec waiting for up to this long, while a person who
	// may approve it is watching. The reply is then the decision after their answer. The daemon's limit is [MaxHold].
	Hold time.Duration
	// Transport is [http.DefaultTransport] if it is nil. No redirect is followed, since one could carry the token away.
	Transport http.RoundTripper

	fromEnv bool
}

// FromEnv returns the client that SMCTL_URL and SMCTL_TOKEN describe, as `smctl run` sets them.
// The gateway's own address will do for the daemon's.
func FromEnv() *Client {
	address := strings.TrimRight(strings.TrimSpace(os.Getenv("SMCTL_URL")), "/")
	return &Client{URL: strings.TrimSuffix(address, "/mcp"), Token: strings.TrimSpace(os.Getenv("SMCTL_TOKEN")), fromEnv: true}
}

// urlName and tokenName are what errors call the two settings, so that the reader knows where to correct them.
func (c *Client) urlName() string {
	if c.fromEnv {
		return "SMCTL_URL"
	}
	return "the URL"
}

func (c *Client) tokenName() string {
	if c.fromEnv {
		return "SMCTL_TOKEN"
	}
	return "the token"
}

// Check returns an error if the address or the token is missing, or if the token would travel unencrypted. It sends nothing.
func (c *Client) Check() error {
	if c.Token == "" {
		return fmt.Errorf("%s must be set; start the agent with `smctl run`, or set it from `smctl delegate`", c.tokenName())
	}
	return c.checkURL()
}

func (c *Client) checkURL() error {
	if c.URL == "" {
		return fmt.Errorf(
			"%s must be set; start the agent with `smctl run`, or set it to the address that `smctl serve` printed",
			c.urlName(),
		)
	}
	address, err := url.Parse(c.URL)
	if err != nil || address.Host == "" {
		return fmt.Errorf("%s must be the daemon's address, like http://127.0.0.1:7420, not %.100q", c.urlName(), c.URL)
	}
	if err := safeurl.Check(address); err != nil {
		return fmt.Errorf("%s: %w", c.urlName(), err)
	}
	return nil
}

// Error is a reply that is not a success.
type Error struct {
	// Status is the HTTP status, and Code a stable name such as not_found. docs/api.md lists them.
	Status  int    `json:"-"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// HealthReply says whether the daemon can decide.
type HealthReply struct {
	// Status is "ok", or "degraded" while main is refused and its last good commit is served.
	Status string `json:"status"`
	Commit string `json:"commit"`
	Fault  string `json:"fault,omitzero"`
}

// Health says whether the daemon can decide. It needs no token.
func (c *Client) Health(ctx context.Context) (*HealthReply, error) {
	if err := c.checkURL(); err != nil {
		return nil, err
	}
	return exchange[HealthReply](ctx, c, http.MethodGet, "/healthz", nil)
}

// itemPath returns the path of one item of a collection. Whatever the id holds, it stays one segment.
func itemPath(collection, id string) string {
	return collection + "/" + strings.ReplaceAll(url.PathEscape(id), ".", "%2E")
}

// query sends a GET whose parameters are the fields of a struct that are set.
func query[Reply any](ctx context.Context, c *Client, path string, fields any) (*Reply, error) {
	encoded, err := json.Marshal(fields, json.OmitZeroStructFields(true), json.StringifyNumbers(true))
	if err != nil {
		return nil, err
	}
	var texts map[string]string
	if err := json.Unmarshal(encoded, &texts); err != nil {
		return nil, err
	}
	parameters := url.Values{}
	for name, text := range texts {
		parameters.Set(name, text)
	}
	return send[Reply](ctx, c, http.MethodGet, path+"?"+parameters.Encode(), nil)
}

// send makes an authenticated request. The body, unless it is nil, goes as JSON.
func send[Reply any](ctx context.Context, c *Client, method, path string, body any) (*Reply, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if body == nil {
		return exchange[Reply](ctx, c, method, path, nil)
	}
	encoded, err := json.Marshal(body, json.OmitZeroStructFields(true))
	if err != nil {
		return nil, err
	}
	return exchange[Reply](ctx, c, method, path, encoded)
}

func exchange[Reply any](ctx context.Context, c *Client, method, path string, body []byte) (*Reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := cmp.Or(c.Transport, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("the daemon at %s does not answer (%w); start it with `smctl serve`, or correct %s",
			request.URL.Host, err, c.urlName())
	}
	defer response.Body.Close()

	text := io.LimitReader(response.Body, maxReplyBytes)
	if response.StatusCode != http.StatusOK {
		return nil, c.failure(request, response.StatusCode, text)
	}
	var reply Reply
	if err := json.UnmarshalRead(text, &reply); err != nil {
		return nil, errors.Join(c.foreignReply(request, response.StatusCode), ctx.Err())
	}
	return &reply, nil
}

// failure reads a reply that is not a success.
func (c *Client) failure(request *http.Request, status int, text io.Reader) error {
	failure := &Error{Status: status}
	err := json.UnmarshalRead(text, failure)
	switch {
	case err != nil || failure.Message == "":
		return c.foreignReply(request, status)
	case status == http.StatusUnauthorized:
		return rules.Refusef("%s is refused: %w", c.tokenName(), failure)
	}
	return failure
}

func (c *Client) foreignReply(request *http.Request, status int) error {
	return fmt.Errorf("the reply from %s (status %d) is not this daemon's; correct %s", request.URL.Host, status, c.urlName())
}
