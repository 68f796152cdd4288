package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/internal/mcpwire"
	"github.com/scopememory/scopememory/rules"
)

func init() { register("gateway", benchGateway) }

const (
	manyClients = 64
	// The contestants take turns, so that a slow spell of the machine falls on all.
	gatewayRounds = 5
	callsInARound = 6400 // at full scale, over all clients

	echoSchema    = `{"type":"object","required":["channel","text"],"properties":{"channel":{"type":"string"},"text":{"type":"string"}}}`
	echoArguments = `{"channel":"general","text":"The quarterly report is ready for review."}`
	echoUser      = "echo-user"
)

// contestant is something that answers calls to the echo tool.
type contestant struct {
	url, tool, revision string
	tokens              []string // one for each client, or none

	clients   []*mcpClient
	rates     []float64
	latencies []time.Duration
}

// benchGateway compares the real daemon with two proxies that check and record nothing.
func benchGateway(ctx context.Context, env *environment) (rows []row, err error) {
	repo, err := newRepository(ctx, env.Dir, withEcho(env.Workload.Policy), echoUser)
	if err != nil {
		return nil, err
	}
	for _, revision := range []string{mcpwire.Stateless, mcpwire.LatestStateful} {
		measured, err := benchRevision(ctx, repo, revision, max(int(callsInARound*env.Factor), 10*manyClients))
		if rows = append(rows, measured...); err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// withEcho adds a tool with a schema and a resource, and a recipe that approves it.
func withEcho(policy *rules.Policy) *rules.Policy {
	p, scopes := policy.Clone(), rules.Set{"bench:write"}
	schema, _ := rules.CanonicalJSON([]byte(echoSchema))
	p.Teams["echo"], p.Agents["echo"] = rules.Team{Scopes: scopes}, rules.Agent{Trust: 90, Scopes: scopes}
	p.Users[echoUser], p.Resources["echo_channel:general"] = rules.User{Teams: rules.Set{"echo"}}, rules.Resource{Team: "echo"}
	p.Tools["bench.echo"] = rules.Tool{Scope: scopes[0], Access: rules.Write, Risk: rules.Low, Resources: rules.Set{"echo_channel:{channel}"}, InputSchema: schema}
	p.Recipes["echo"] = rules.Recipe{Team: "echo", Steps: []rules.Step{
		{Tool: "bench.echo", Resources: rules.Set{"echo_channel:general"}, Approval: rules.Auto, TTL: rules.Duration(time.Hour), Calls: 1_000_000},
	}}
	return p
}

func benchRevision(ctx context.Context, repo repository, revision string, calls int) ([]row, error) {
	ctx, stopPeers := context.WithCancel(ctx)
	defer stopPeers()
	echo, err := startPeer(ctx, echoPeer, revision, "-")
	if err != nil {
		return nil, err
	}
	sdk, copying := &contestant{tool: "bench.echo", revision: revision}, &contestant{tool: "echo", revision: revision}
	var sdkErr, copyErr error
	sdk.url, sdkErr = startPeer(ctx, sdkProxyPeer, revision, echo)
	copying.url, copyErr = startPeer(ctx, copyPeer, revision, echo)
	ours, stopDaemon, err := startGateway(ctx, repo, revision, echo)
	defer stopDaemon()
	if err := errors.Join(err, sdkErr, copyErr); err != nil {
		return nil, err
	}
	for range gatewayRounds {
		for _, c := range []*contestant{ours, sdk, copying} {
			if err := c.round(ctx, calls); err != nil {
				return nil, fmt.Errorf("%s: %w", c.url, err)
			}
		}
	}
	rows := []row{{
		Work: fmt.Sprintf("Gateway, %d clients, %s", manyClients, revision), PeerName: "SDK proxy", AtLeast: 1.75,
		Ours: amount(median(ours.rates), "calls/s"), Peer: amount(median(sdk.rates), "calls/s"),
		Note: fmt.Sprintf("a proxy that only copies bytes makes %.0f calls/s", median(copying.rates)),
	}, {
		Work: "Gateway, one client, " + revision, PeerName: "SDK proxy", AtMost: 1.25,
		Ours: took(median(ours.latencies)), Peer: took(median(sdk.latencies)),
		Note: "a proxy that only copies bytes takes " + took(median(copying.latencies)).text,
	}}
	if revision != mcpwire.Stateless { // the targets are for the revision that the SDK chooses
		rows[0].AtLeast, rows[1].AtMost = 0, 0
	}
	return rows, nil
}

// startGateway runs `smctl serve`, and delegates a session for each client.
func startGateway(ctx context.Context, repo repository, revision, echo string) (c *contestant, stop func(), err error) {
	file := filepath.Join(string(repo), "upstreams.json")
	daemon := exec.Command("../bin/smctl", "serve", "--repo", string(repo), "--listen", "127.0.0.1:0", "--upstreams", file)
	out, pipeErr := daemon.StdoutPipe()
	signer, keyErr := identity.ReadKey(repo.keyFile(echoUser), nil)
	if err := errors.Join(pipeErr, keyErr, os.WriteFile(file, fmt.Appendf(nil, `{"mcpServers":{"bench":{"url":%q}}}`, echo), 0o600)); err != nil {
		return nil, func() {}, err
	}
	if err := daemon.Start(); err != nil {
		return nil, func() {}, err
	}
	stop = func() { _, _ = daemon.Process.Signal(os.Interrupt), daemon.Wait() }
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		return nil, stop, fmt.Errorf("the daemon did not start: %w", err)
	}
	client := &app.Client{Repo: string(repo), Keyring: func() (*identity.Keyring, error) { return identity.NewKeyring(true, signer), nil }}
	c = &contestant{tool: "bench.echo", revision: revision}
	for range manyClients {
		session, err := app.Delegate.Do(ctx, client, rules.Delegation{Team: "echo", Agent: "echo", Goal: "Echo", Recipe: "echo"})
		if err != nil {
			return nil, stop, err
		}
		c.url, c.tokens = session.URL+"/mcp", append(c.tokens, session.Token)
	}
	return c, stop, nil
}

// round measures the rate of many clients, and then each call of one.
func (c *contestant) round(ctx context.Context, calls int) error {
	for len(c.clients) < manyClients {
		client, err := c.connect(ctx, len(c.clients))
		if err != nil {
			return err
		}
		c.clients = append(c.clients, client)
	}
	var group errgroup.Group
	each, start := calls/manyClients, time.Now()
	for _, client := range c.clients {
		group.Go(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = client.call(ctx)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	c.rates = append(c.rates, float64(each*manyClients)/time.Since(start).Seconds())
	for range calls / 8 {
		start := time.Now()
		if err := c.clients[0].call(ctx); err != nil {
			return err
		}
		c.latencies = append(c.latencies, time.Since(start))
	}
	return nil
}

// mcpClient posts ready-made JSON, so that the cores go to what is measured.
type mcpClient struct {
	url, params string
	header      http.Header
	transport   *http.Transport
	lastID      int
}

// connect returns a client that has made its first call.
func (c *contestant) connect(ctx context.Context, i int) (*mcpClient, error) {
	client := &mcpClient{url: c.url, params: fmt.Sprintf(`"name":%q,"arguments":%s`, c.tool, echoArguments), transport: pooledTransport(), header: http.Header{
		"Content-Type": {mcpwire.JSONType}, "Accept": {mcpwire.JSONType + ", " + mcpwire.StreamType}, mcpwire.VersionHeader: {c.revision},
	}}
	if c.tokens != nil {
		client.header.Set("Authorization", "Bearer "+c.tokens[i])
	}
	if c.revision == mcpwire.Stateless {
		client.header.Set(mcpwire.MethodHeader, mcpwire.CallTool)
		client.header.Set(mcpwire.NameHeader, c.tool)
		client.params += `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
		return client, client.call(ctx)
	}
	header, _, err := client.post(ctx, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
	if err == nil {
		client.header.Set(mcpwire.SessionHeader, header.Get(mcpwire.SessionHeader))
		_, _, err = client.post(ctx, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return client, errors.Join(err, client.call(ctx))
}

// call fails unless the arguments come back.
func (c *mcpClient) call(ctx context.Context) error {
	c.lastID++
	_, reply, err := c.post(ctx, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{%s}}`, c.lastID, c.params))
	if err == nil && (!bytes.Contains(reply, []byte("quarterly report")) || bytes.Contains(reply, []byte("isError"))) {
		return fmt.Errorf("the call did not run: %s", reply)
	}
	return err
}

func (c *mcpClient) post(ctx context.Context, body string) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header = c.header
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response.Header, reply, err
}
