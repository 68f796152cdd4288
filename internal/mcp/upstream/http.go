package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
)

const (
	maxIdleConnections = 256
	// resumeDelay is the pause before asking for the rest of a stream that the server closed early.
	resumeDelay = 500 * time.Millisecond
)

// errSessionGone means that the server has forgotten the session, and so did not act on the request.
var errSessionGone = errors.New("it has ended the MCP session")

// endpoint is a server that is reached by Streamable HTTP. It uses transports
// and no http.Client, so it follows no redirect and keeps no cookie.
type endpoint struct {
	conn   *conn
	url    *url.URL
	header http.Header
	// requests and streams are apart, so that open counts only connections that a call could use.
	requests, streams *http.Transport
	open              atomic.Int64
	session           atomic.Pointer[string]
}

func newEndpoint(c *conn, server *Server, credential Credential) (*endpoint, error) {
	address, err := url.Parse(server.URL)
	if err != nil {
		return nil, errors.New("its url is malformed")
	}
	if credential.Header != "" || server.sendsSecret(address) {
		if err := safeurl.Check(address); err != nil {
			return nil, err
		}
	}
	e := &endpoint{conn: c, url: address, header: http.Header{"User-Agent": {clientName}}}
	if password, set := address.User.Password(); set {
		(&http.Request{Header: e.header}).SetBasicAuth(address.User.Username(), password)
	}
	for name, value := range server.Headers {
		e.header.Set(name, value)
	}
	if credential.Header != "" {
		e.header.Set(credential.Header, credential.Value)
	}
	e.header.Set("Accept", mcpwire.JSONType+", "+mcpwire.StreamType)
	e.streams = &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: maxIdleConnections, IdleConnTimeout: 90 * time.Second,
	}
	e.requests = e.streams.Clone()
	e.requests.DialContext = e.dial
	return e, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c *countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func (e *endpoint) dial(ctx context.Context, network, address string) (net.Conn, error) {
	connection, err := (&net.Dialer{Timeout: attemptTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	e.open.Add(1)
	return &countedConn{connection, sync.OnceFunc(func() { e.open.Add(-1) })}, nil
}

// connected relies on the transport, which closes an idle connection as soon as the server does.
func (e *endpoint) connected() bool { return e.open.Load() > 0 }

func (e *endpoint) request(ctx context.Context, method string, out *outgoing) *http.Request {
	request := &http.Request{Method: method, URL: e.url, Header: maps.Clone(e.header)} // values are replaced, never changed
	if session := e.session.Load(); session != nil {
		request.Header[mcpwire.SessionHeader] = []string{*session}
	}
	revision := e.conn.speaks()
	if revision != "" {
		request.Header[mcpwire.VersionHeader] = []string{revision}
	}
	if out == nil {
		return request.WithContext(ctx)
	}
	body := out.JSON()
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, _ = request.GetBody()
	request.ContentLength = int64(len(body))
	request.Header["Content-Type"] = []string{mcpwire.JSONType}
	if revision == mcpwire.Stateless {
		request.Header[mcpwire.MethodHeader] = []string{out.Method}
		if out.call != nil {
			request.Header[mcpwire.NameHeader] = []string{mcpwire.EncodeHeader(out.call.Tool.Name)}
			mcpwire.SetMirrors(request.Header, out.call.Tool.Mirrors, out.call.Arguments)
		}
	}
	return request.WithContext(ctx)
}

func (e *endpoint) send(ctx context.Context, out *outgoing) error {
	response, err := e.requests.RoundTrip(e.request(ctx, http.MethodPost, out))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (e *endpoint) roundTrip(ctx context.Context, out *outgoing) (*mcpwire.Message, error) {
	transport := e.requests
	if out.Method == mcpwire.Listen {
		transport = e.streams
	}
	answer, lastEvent, err := e.exchange(ctx, transport, http.MethodPost, out, "")
	for answer == nil && err == nil && lastEvent != "" && sleep(ctx, resumeDelay) {
		answer, lastEvent, err = e.exchange(ctx, transport, http.MethodGet, out, lastEvent)
	}
	switch {
	case answer != nil:
		return answer, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil:
		return nil, errors.New("its reply holds no JSON-RPC response")
	}
	return nil, err
}

// exchange posts a request, or resumes its stream after an event, and reads until the response.
func (e *endpoint) exchange(
	ctx context.Context,
	transport *http.Transport,
	method string,
	out *outgoing,
	after string,
) (*mcpwire.Message, string, error) {
	// The request outlives the caller by the moment it takes to read the end of
	// the stream. Cancelling it sooner would cost a connection for each call.
	detached, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	var request *http.Request
	if method == http.MethodPost {
		request = e.request(detached, method, out)
	} else {
		request = e.request(detached, method, nil)
		request.Header.Set("Last-Event-ID", after)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		cancel()
		return nil, "", fmt.Errorf("it cannot be reached: %w", err)
	}
	defer func() {
		if mcpwire.HasType(response.Header, mcpwire.StreamType) {
			go drain(response.Body, cancel)
			return
		}
		response.Body.Close()
		cancel()
	}()
	if session := response.Header.Get(mcpwire.SessionHeader); session != "" && out.Method == mcpwire.Initialize {
		e.session.Store(&session)
	}
	if response.StatusCode == http.StatusNotFound && e.session.Load() != nil && method == http.MethodPost {
		return nil, "", errSessionGone
	}
	answer, lastEvent, err := e.read(response, out, after)
	if answer == nil && response.StatusCode != http.StatusOK {
		err = statusError(response.StatusCode)
	}
	return answer, lastEvent, err
}

func drain(body io.ReadCloser, cancel func()) {
	limit := time.AfterFunc(time.Second, cancel)
	_, _ = io.Copy(io.Discard, body) // only to keep the connection
	body.Close()
	limit.Stop()
	cancel()
}

// read hands a reply's messages to the connection, up to the response to out, which may be nil.
func (e *endpoint) read(response *http.Response, out *outgoing, lastEvent string) (*mcpwire.Message, string, error) {
	var related *activeCall
	if out != nil {
		related = out.call
	}
	for event, err := range mcpwire.Events(response) {
		if err != nil {
			return nil, "", err
		}
		if event.ID != "" {
			lastEvent = event.ID
		}
		switch message, err := mcpwire.Parse(event.Data); {
		case err != nil: // a keep-alive, or junk
		case !message.IsResponse():
			e.conn.receive(message, related)
		case out != nil && bytes.Equal(message.ID, out.ID):
			return message, "", nil
		}
	}
	return nil, lastEvent, nil
}

// statusError is an HTTP failure without a JSON-RPC response.
type statusError int

func (s statusError) Error() string {
	text := fmt.Sprintf("it answered HTTP %d", int(s))
	switch {
	case s == http.StatusUnauthorized || s == http.StatusForbidden:
		return text + "; it needs a credential, or refuses the one it has"
	case s >= 300 && s < 400:
		return text + ", and redirects are not followed; its url must be the final address"
	}
	return text
}

func (e *endpoint) listen(ctx context.Context) error {
	response, err := e.streams.RoundTrip(e.request(ctx, http.MethodGet, nil))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !mcpwire.HasType(response.Header, mcpwire.StreamType) {
		return errNoStream
	}
	_, _, err = e.read(response, nil, "")
	return err
}

func (e *endpoint) close() {
	if e.session.Load() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		if response, err := e.requests.RoundTrip(e.request(ctx, http.MethodDelete, nil)); err == nil {
			response.Body.Close()
		}
	}
	e.requests.CloseIdleConnections()
	e.streams.CloseIdleConnections()
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
