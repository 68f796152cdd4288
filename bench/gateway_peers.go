package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
)

// peerVariable makes this program one of the gateway's peers. Each has a process of its own, as the gateway has.
const peerVariable = "SMCTL_BENCH_PEER"

const (
	echoPeer     = "echo"
	sdkProxyPeer = "sdk-proxy"
	copyPeer     = "byte-proxy"
)

func init() {
	if settings := strings.Fields(os.Getenv(peerVariable)); len(settings) == 3 {
		fmt.Fprintln(os.Stderr, servePeer(settings[0], settings[1], settings[2]))
		os.Exit(1)
	}
}

// startPeer returns the address of a peer that runs until the context ends.
func startPeer(ctx context.Context, kind, revision, upstream string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, self)
	command.Env, command.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s %s %s", peerVariable, kind, revision, upstream)), os.Stderr
	out, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return "", err
	}
	address, err := bufio.NewReader(out).ReadString('\n')
	go command.Wait() //nolint:errcheck // it ends by being killed
	return strings.TrimSpace(address), err
}

func servePeer(kind, revision, upstream string) error {
	var handler http.Handler
	var err error
	switch kind {
	case echoPeer:
		handler = sdkHandler(revision, "echo", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}}, nil
		})
	case sdkProxyPeer:
		handler, err = sdkProxy(revision, upstream)
	case copyPeer:
		var target *url.URL
		target, err = url.Parse(upstream)
		handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: pooledTransport()}
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return http.Serve(listener, handler)
}

// pooledTransport keeps a connection for each client, so that no peer is slowed by dialling.
func pooledTransport() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 4 * manyClients, DisableCompression: true}
}

// sdkHandler serves one tool in the SDK's cheapest way: raw arguments, and JSON responses.
func sdkHandler(revision, tool string, handle mcp.ToolHandler) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: tool}, nil)
	server.AddTool(&mcp.Tool{Name: tool, InputSchema: json.RawMessage(echoSchema)}, handle)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: revision == mcpwire.Stateless, JSONResponse: true})
}

// sdkProxy passes calls through, and checks nothing.
func sdkProxy(revision, upstream string) (http.Handler, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: upstream, HTTPClient: &http.Client{Transport: pooledTransport()}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "proxy"}, nil).
		Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	return sdkHandler(revision, echoTool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: "echo", Arguments: r.Params.Arguments})
	}), err
}
