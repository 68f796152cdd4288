package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/internal/mcp/hosttool"
	"github.com/scopememory/scopememory/rules"
)

const maxReplyBytes = 64 << 20

// Client is an agent's way to the daemon.
type Client struct{ URL, Token string }

// ClientFromEnv reads SMCTL_URL and SMCTL_TOKEN. The gateway's own address will do for the daemon's.
func ClientFromEnv() *Client {
	address := strings.TrimRight(strings.TrimSpace(os.Getenv("SMCTL_URL")), "/")
	return &Client{strings.TrimSuffix(address, "/mcp"), strings.TrimSpace(os.Getenv("SMCTL_TOKEN"))}
}

// Check says so if the address or the token is missing, or if the token would travel in the clear.
func (c *Client) Check() error {
	switch {
	case c.Token == "":
		return errors.New("SMCTL_TOKEN must be set; start the agent with `smctl run`, or set it from `smctl delegate`")
	case c.URL == "":
		return errors.New("SMCTL_URL must be set; start the agent with `smctl run`, or set it to the address that `smctl serve` printed")
	}
	address, err := url.Parse(c.URL)
	if err != nil || address.Host == "" {
		return fmt.Errorf("SMCTL_URL must be the daemon's address, like http://127.0.0.1:7420, not %.100q", c.URL)
	}
	if err := safeurl.Check(address); err != nil {
		return fmt.Errorf("SMCTL_URL: %w", err)
	}
	return nil
}

// Preflight asks ahead for what the session's goal needs.
func (c *Client) Preflight(ctx context.Context) (*PreflightReply, error) {
	return request[PreflightReply](ctx, c, http.MethodPost, "/v1/preflight", struct{}{})
}

// Authorize has a call decided.
func (c *Client) Authorize(ctx context.Context, body *AuthorizeBody) (*AuthorizeReply, error) {
	return request[AuthorizeReply](ctx, c, http.MethodPost, "/v1/authorize", body)
}

// Hook asks about a call that a host is about to make.
func (c *Client) Hook(ctx context.Context, question *hosttool.Question) (*hosttool.Answer, error) {
	return request[hosttool.Answer](ctx, c, http.MethodPost, "/v1/hook", question)
}

// Exec calls a command-line tool.
func (c *Client) Exec(ctx context.Context, body *AuthorizeBody) (*ExecReply, error) {
	return request[ExecReply](ctx, c, http.MethodPost, "/v1/exec", body)
}

// Session returns the token's session.
func (c *Client) Session(ctx context.Context) (*SessionReply, error) {
	return request[SessionReply](ctx, c, http.MethodGet, "/v1/session", struct{}{})
}

// request follows no redirect, which could carry the token away.
func request[Reply any](ctx context.Context, c *Client, method, path string, body any) (*Reply, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+c.Token)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, fmt.Errorf("the daemon at %s does not answer (%w); start it with `smctl serve`, or correct SMCTL_URL", r.URL.Host, err)
	}
	defer response.Body.Close()
	text := io.LimitReader(response.Body, maxReplyBytes)
	var reply Reply
	failure := &Error{Status: response.StatusCode}
	switch {
	case response.StatusCode == http.StatusOK && json.UnmarshalRead(text, &reply) == nil:
		return &reply, nil
	case json.UnmarshalRead(text, failure) != nil || failure.Message == "":
		return nil, fmt.Errorf("the reply from %s (status %d) is not this daemon's; correct SMCTL_URL", r.URL.Host, response.StatusCode)
	case failure.Status == http.StatusUnauthorized:
		return nil, rules.Refusef("SMCTL_TOKEN is refused: %v", failure)
	}
	return nil, failure
}
