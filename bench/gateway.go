package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
	"github.com/scopememory/scopememory/internal/ops/local"
	"github.com/scopememory/scopememory/internal/ops/sessions"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

func init() { register("gateway", benchGateway) }

const (
	largeCallBytes = 256 << 10

	echoTool      = "bench.echo"
	echoText      = "The quarterly report is ready for review."
	echoSchema    = `{"type":"object","required":["channel","text"],"properties":{"channel":{"type":"string"},"text":{"type":"string"}}}`
	echoArguments = `{"channel":"general","text":"` + echoText + `"}`
	echoUser      = "echo-user"
)

// statelessMeta is the member that the params of every request have in revision 2026-07-28.
const statelessMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + mcpwire.Stateless + `","io.modelcontextprotocol/clientCapabilities":{}}`

// benchGateway compares the real daemon with two proxies that check and record nothing.
func benchGateway(ctx context.Context, env *environment) (rows []row, err error) {
	repo, err := newRepository(ctx, env.Dir, withEcho(env.Workload.Policy), echoUser)
	if err != nil {
		return nil, err
	}
	for _, revision := range []string{mcpwire.Stateless, mcpwire.LatestStateful} {
		measured, err := benchRevision(ctx, repo, revision, env.callsInATurn())
		rows = append(rows, measured...)
		if err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// withEcho adds a tool with a schema and a resource, and a standing recipe that approves it.
// Labels, a limit that all its sessions share, and origins bear on every call.
func withEcho(policy *rules.Policy) *rules.Policy {
	p, scopes := policy.Clone(), rules.Set{"bench:write"}
	schema, _ := rules.CanonicalJSON([]byte(echoSchema))
	p.Teams["echo"], p.Agents["echo"] = rules.Team{Scopes: scopes}, rules.Agent{Trust: 90, Scopes: scopes}
	p.Users[echoUser] = rules.User{Teams: rules.Set{"echo"}}
	p.Resources["echo_channel:general"] = rules.Resource{Team: "echo", Private: true}
	p.Tools[echoTool] = rules.Tool{
		Scope:       scopes[0],
		Access:      rules.Write,
		Risk:        rules.Low,
		Resources:   rules.Set{"echo_channel:{channel}"},
		InputSchema: schema,
		Untrusted:   true,
	}
	p.Limits["echo"] = rules.Limit{
		Tools: rules.Set{echoTool}, Per: rules.PerUser, Window: rules.Duration(time.Hour), Max: "1000000", Then: rules.ThenDeny,
	}
	p.Recipes["echo"] = rules.Recipe{Team: "echo", Standing: true, Steps: []rules.Step{
		{
			Tool:      echoTool,
			Resources: rules.Set{"echo_channel:general"},
			From:      rules.NewSet("goal", "field"),
			Approval:  rules.Auto,
			TTL:       rules.Duration(time.Hour),
			Calls:     1_000_000,
		},
	}}
	return p
}

func benchRevision(ctx context.Context, repo repoFolder, revision string, calls int) ([]row, error) {
	ctx, stopPeers := context.WithCancel(ctx)
	defer stopPeers()
	ours, sdk, copying, stopDaemon, err := startContestants(ctx, repo, revision)
	defer stopDaemon()
	if err != nil {
		return nil, err
	}
	if err := takeTurns(ctx, calls, ours, sdk, copying); err != nil {
		return nil, err
	}
	rows := []row{{
		Work: fmt.Sprintf("Gateway, %d clients, %s", manyClients, revision), PeerName: "SDK proxy", AtLeast: 1.75,
		Ours: ours.rate(), Peer: sdk.rate(), Note: "a proxy that only copies bytes makes " + copying.rate().text,
	}, {
		Work: "Gateway, one client, " + revision, PeerName: "SDK proxy", AtMost: 1.25,
		Ours: ours.latency(), Peer: sdk.latency(), Note: "a proxy that only copies bytes takes " + copying.latency().text,
	}}
	if revision != mcpwire.Stateless {
		return rows, nil
	}
	for _, c := range []*contestant{ours, sdk} {
		c.latencies = nil
		c.clients[0].body = strings.Replace(c.clients[0].body, echoText,
			strings.Repeat(echoText+`\n`, largeCallBytes/len(echoText)), 1)
		if err := c.timeOne(ctx, calls/64); err != nil {
			return nil, err
		}
	}
	return append(
		rows,
		row{
			Work:     fmt.Sprintf("Gateway, one client, %d KiB each way", largeCallBytes>>10),
			PeerName: "SDK proxy",
			Ours:     ours.latency(),
			Peer:     sdk.latency(),
		},
	), nil
}

// startContestants starts an echo server, and the daemon and both proxies in front of it.
func startContestants(
	ctx context.Context,
	repo repoFolder,
	revision string,
) (ours, sdk, copying *contestant, stopDaemon func(), err error) {
	echo, echoErr := startPeer(ctx, echoPeer, revision, "-")
	sdkURL, sdkErr := startPeer(ctx, sdkProxyPeer, revision, echo)
	copyURL, copyErr := startPeer(ctx, copyPeer, revision, echo)
	upstreams := filepath.Join(string(repo), "upstreams.json")
	fileErr := os.WriteFile(upstreams, fmt.Appendf(nil, `{"mcpServers":{"bench":{"url":%q}}}`, echo), 0o600)
	url, stopDaemon, err := repo.serve("--upstreams", upstreams)
	if err := errors.Join(echoErr, sdkErr, copyErr, fileErr, err); err != nil {
		return nil, nil, nil, stopDaemon, err
	}
	tokens, err := delegateEcho(ctx, repo)
	ours, sdk, copying = new(contestant), new(contestant), new(contestant)
	for _, token := range tokens {
		err = errors.Join(err, ours.connectMCP(ctx, url+"/mcp", revision, echoTool, token),
			sdk.connectMCP(ctx, sdkURL, revision, echoTool, ""), copying.connectMCP(ctx, copyURL, revision, "echo", ""))
	}
	return ours, sdk, copying, stopDaemon, err
}

// serve runs `smctl serve` in a process of its own. Call stop even after an error.
func (r repoFolder) serve(flags ...string) (url string, stop func(), err error) {
	daemon := exec.Command("../bin/smctl", append([]string{"serve", "--repo", string(r), "--listen", "127.0.0.1:0"}, flags...)...)
	out, err := daemon.StdoutPipe()
	if err == nil {
		err = daemon.Start()
	}
	if err != nil {
		return "", func() {}, err
	}
	ready, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		err = fmt.Errorf("the daemon did not start: %w", err)
	}
	return strings.TrimSpace(
		strings.TrimPrefix(ready, "Listening on "),
	), func() { _, _ = daemon.Process.Signal(os.Interrupt), daemon.Wait() }, err
}

// delegateEcho starts a session for each client, and returns their tokens.
func delegateEcho(ctx context.Context, repo repoFolder) (tokens []string, err error) {
	signer, err := identity.ReadKey(repo.keyFile(echoUser), nil)
	if err != nil {
		return nil, err
	}
	client := &local.Client{
		Repo:    string(repo),
		Keyring: func() (*identity.Keyring, error) { return identity.NewKeyring(true, signer), nil },
	}
	for range manyClients {
		session, err := sessions.Delegate.Do(ctx, client, rules.Delegation{Team: "echo", Agent: "echo", Goal: "Echo in general"})
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, session.Token)
	}
	return tokens, nil
}

// connectMCP adds a client that calls the echo tool, after any handshake that its revision needs.
func (c *contestant) connectMCP(ctx context.Context, url, revision, tool, token string) error {
	client, params := newPoster(url, token, echoText), fmt.Sprintf(`"name":%q,"arguments":%s`, tool, echoArguments)
	client.header.Set("Accept", mcpwire.JSONType+", "+mcpwire.StreamType)
	client.header.Set(mcpwire.VersionHeader, revision)
	if revision == mcpwire.Stateless {
		client.header.Set(mcpwire.MethodHeader, mcpwire.CallTool)
		client.header.Set(mcpwire.NameHeader, tool)
		params += "," + statelessMeta
	} else {
		header, _, err := client.post(
			ctx,
			`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`,
		)
		if err != nil {
			return err
		}
		client.header.Set(mcpwire.SessionHeader, header.Get(mcpwire.SessionHeader))
		if _, _, err := client.post(ctx, `{"jsonrpc":"2.0","method":"notifications/initialized"}`); err != nil {
			return err
		}
	}
	client.body = `{"jsonrpc":"2.0","id":` + callNumber + `,"method":"tools/call","params":{` + params + `}}`
	return c.add(ctx, client)
}
