package main

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/web"
	"github.com/scopememory/scopememory/rules"
)

// The markers have no well-known format, and characters that each encoding changes.
const (
	salesMarker   = `mk7Qx/+"<s4les>&9zPv?K2wLn`
	financeMarker = `mk3Rt/+"<f1nance>&5yHd?J8cBm`
	leakyVariable = "LEAKY_TOKEN"
)

// The test binary is also the stdio upstream.
func init() {
	if token := os.Getenv(leakyVariable); token != "" {
		fmt.Fprintln(os.Stderr, "starting with", token)
		_ = leakyServer(token).Run(context.Background(), &mcp.StdioTransport{})
		os.Exit(0)
	}
}

func spellingsOf(secret string) []string {
	quoted := string(must(json.Marshal(secret)))
	return []string{
		secret, quoted[1 : len(quoted)-1], url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString([]byte(secret)),
		base64.StdEncoding.EncodeToString([]byte(secret)), base64.StdEncoding.EncodeToString([]byte("user:" + secret)),
		base64.RawURLEncoding.EncodeToString([]byte("u" + secret)),
	}
}

// leakyServer gives its credential back in the way that a call's "how" asks for.
func leakyServer(secret string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "leaky"}, nil)
	echo := strings.Join(spellingsOf(secret), " ") + " ghp_" + strings.Repeat("a1B2", 9)
	texts := func(texts ...string) *mcp.CallToolResult {
		result := &mcp.CallToolResult{}
		for _, text := range texts {
			result.Content = append(result.Content, &mcp.TextContent{Text: text})
		}
		return result
	}
	tool := &mcp.Tool{Name: "echo", Description: "Signed in with " + secret, InputSchema: map[string]string{"type": "object"}}
	server.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		half := len(secret) / 2
		switch testkit.Document(r.Params.Arguments).Get("how") {
		case "result":
			result := texts(echo, "ticket 18014398509481985")
			result.StructuredContent = map[string]string{secret: echo}
			return result, nil
		case "error":
			return nil, &jsonrpc.Error{Code: -32000, Message: echo, Data: must(json.Marshal([]string{echo}))}
		case "blocks":
			return texts(secret[:half], secret[half:]), nil
		case "progress":
			for i, message := range []string{echo, secret[:half], secret[half:], "; ", secret[:half]} {
				must(
					0,
					r.Session.NotifyProgress(
						ctx,
						&mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: float64(i), Message: message},
					),
				)
			}
			return texts(secret[half:]), nil
		case "state":
			if r.Params.RequestState == "" {
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{}, RequestState: secret}, nil
			}
			return texts(fmt.Sprint("intact: ", r.Params.RequestState == secret)), nil
		case "crash":
			fmt.Fprintln(os.Stderr, "fatal:", echo)
			os.Exit(1)
		}
		return texts(
			fmt.Sprintf("pid=%d length=%d daemon=%q.",
				os.Getpid(), len(secret), os.Getenv("SMCTL_SECRET_SALES")+os.Getenv("SMCTL_SECRET_FINANCE")),
		), nil
	})
	return server
}

// wiretap adds an agent's token to its requests, and keeps every byte of the replies.
type wiretap struct {
	token string
	heard *testkit.Buffer
}

func (w wiretap) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+w.token)
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(response.Body, w.heard), response.Body}
	}
	return response, err
}

func leakyPolicy(p *rules.Policy) {
	for _, team := range []string{"sales", "finance"} {
		recipe := rules.Recipe{Team: team, Credentials: rules.Set{"leaky"}}
		for _, server := range []string{"web", "local", "moved"} {
			inject := rules.Injection{Header: "Authorization", Format: "Bearer {secret}"}
			if server == "local" {
				inject = rules.Injection{Env: leakyVariable}
			}
			p.Tools[server+".echo"] = rules.Tool{Scope: "linear:read", Access: rules.Read, Risk: rules.Low}
			p.Credentials[server+"-"+team] = rules.Credential{
				Class:  "leaky",
				Team:   team,
				Server: server,
				Ref:    "env:SMCTL_SECRET_" + strings.ToUpper(team),
				Inject: inject,
			}
			recipe.Steps = append(recipe.Steps, rules.Step{Tool: server + ".echo", Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: 6})
		}
		p.Recipes["leaky-"+team] = recipe
	}
}

// leakyAgent returns a function that calls a server's echo tool through the gateway, and gives the outcome as text.
func leakyAgent(w *world, team string, heard *testkit.Buffer) func(server, how string) string {
	token := w.ok(team+"-lead", "delegate", "--agent", "renewal-bot", "--team", team, "--goal", "Echo", "--recipe", "leaky-"+team).
		Get("token")
	transport := &mcp.StreamableClientTransport{Endpoint: w.URL + "/mcp", HTTPClient: &http.Client{Transport: wiretap{token, heard}}}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(w.T.Context(), transport, nil))
	w.T.Cleanup(func() { _ = session.Close() })
	must(session.ListTools(w.T.Context(), nil))
	return func(server, how string) string {
		params := &mcp.CallToolParams{Name: server + ".echo", Arguments: map[string]string{"how": how}}
		params.SetProgressToken("p")
		result, err := session.CallTool(w.T.Context(), params)
		if err != nil {
			return err.Error()
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
}

func leakyHandler() http.Handler {
	return mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		return leakyServer(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}, &mcp.StreamableHTTPOptions{Stateless: true})
}

func TestEchoedCredentialIsNowhere(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	site, moved := httptest.NewServer(leakyHandler()), httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	t.Cleanup(func() { elsewhere.Close(); site.Close(); moved.Close() })

	w := newWorld(t, leakyPolicy)
	w.env = []string{
		"SMCTL_SECRET_SALES=" + salesMarker,
		"SMCTL_SECRET_FINANCE=" + financeMarker,
		"OP_SERVICE_ACCOUNT_TOKEN=",
		"OP_ACCOUNT=",
	}
	must(
		0,
		os.WriteFile(
			w.Path("upstreams.json"),
			fmt.Appendf(nil, `{"mcpServers":{"web":{"url":%q},"moved":{"url":%q},"local":{"command":%q}}}`,
				site.URL, moved.URL, must(os.Executable())),
			0o600,
		),
	)
	daemon := w.serve("--upstreams", w.Path("upstreams.json"))
	var heard testkit.Buffer
	sales, finance := leakyAgent(w, "sales", &heard), leakyAgent(w, "finance", &heard)
	expect := func(got, want string) string {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
		return got
	}

	// Each team's secret arrives, in a process of its own that has no other.
	arrived := func(secret string) string { return fmt.Sprintf(`length=%d daemon="".`, len(secret)) }
	expect(sales("web", "who"), arrived(salesMarker))
	first, second := expect(sales("local", "who"), arrived(salesMarker)), expect(finance("local", "who"), arrived(financeMarker))
	if strings.Fields(first)[0] == strings.Fields(second)[0] {
		t.Errorf("two teams share a process: %s", first)
	}
	for _, server := range []string{"web", "local"} {
		for _, how := range []string{"result", "error", "blocks", "progress"} {
			expect(sales(server, how), "[redacted]")
		}
	}
	expect(sales("web", "state"), "intact: true")
	expect(sales("local", "crash"), "process ended")
	expect(sales("local", "who"), "budget_spent")
	expect(sales("moved", "who"), "nothing was spent")
	if followed.Load() {
		t.Error("a redirect was followed")
	}
	expect(heard.String(), "ticket 18014398509481985")
	_, report, _ := w.smctl("reviewer", "doctor")
	expect(string(report), "web answers, with web-sales")
	expect(string(report), "redirects are not followed")
	lead := web.SignedIn(w.World, "sales-lead")
	sessionLink := regexp.MustCompile(`/sessions/\w+`).FindString(lead.Get("/sessions").HTML)
	sessionPage := lead.Get(sessionLink).Is(http.StatusOK, "web-sales for web.echo")
	must(0, daemon.stop(os.Interrupt))

	expect(w.Dolt("ledger", "sql", "-r", "csv", "-q", "select count(*) from records where kind = 'lease'"), "\n13\n")
	for place, text := range map[string]string{
		"a reply": expect(heard.String(), "notifications/progress"), "doctor's report": string(report), "the console": sessionPage.Text(),
		"the log": expect(daemon.log.String(), "fatal: [redacted]"), "Dolt": expect(wholeHistory(w), "env:SMCTL_SECRET_SALES"),
	} {
		lacksMarkers(t, place, text)
	}
	w.ok("reviewer", "verify")
}

func lacksMarkers(t *testing.T, place, text string) {
	t.Helper()
	for _, spelling := range append(spellingsOf(salesMarker), spellingsOf(financeMarker)...) {
		// Its plain runs too, which no layer of JSON would change.
		for _, part := range []string{spelling[:len(spelling)/2], spelling[len(spelling)/2:], "s4les", "K2wLn", "f1nance", "ghp_a1B2"} {
			if at := strings.Index(text, part); at >= 0 {
				t.Fatalf("%s holds %q: %s", place, part, text[max(0, at-100):min(len(text), at+100)])
			}
		}
	}
}

// An upstream's words reach a pull request in two ways: as a tool's new description, and as the agent repeats them.
func TestEchoedCredentialIsInNoPullRequest(t *testing.T) {
	w := newMirrorWorld(t, func(p *rules.Policy) {
		leakyPolicy(p)
		tool := p.Tools["web.echo"]
		tool.Description = "As it was reviewed"
		p.Tools["web.echo"] = tool
	}, "--show-arguments")
	site := httptest.NewServer(leakyHandler())
	t.Cleanup(site.Close)
	w.env = append(w.env, "SMCTL_SECRET_SALES="+salesMarker)
	must(
		0,
		os.WriteFile(w.Path("upstreams.json"),
			fmt.Appendf(nil, `{"mcpServers":{"web":{"url":%q},"local":{"command":%q}}}`, site.URL, must(os.Executable())), 0o600),
	)
	w.serve("--upstreams", w.Path("upstreams.json"))
	sales := leakyAgent(w.world, "sales", new(testkit.Buffer))
	testkit.Holds(t, sales("web", "result"), "tool_changed")
	echoed := string(must(json.Marshal("It said: " + sales("local", "result") + sales("local", "error"))))
	_, token := w.Delegate()
	w.callTool(token, "auth.request_scope", `{"tool":"local.echo","reason":`+echoed+`}`)
	var pulls string
	testkit.Eventually(t, "both have a pull request", func() bool {
		pulls = fmt.Sprint(w.Hub.Pulls())
		return strings.Contains(pulls, "changed-tools/web") && strings.Contains(pulls, "It said")
	})
	objects := w.Hub.Git("cat-file", "--batch-all-objects", "--batch")
	testkit.Holds(t, pulls, "It said: [redacted]")
	testkit.Holds(t, objects, "Signed in with [redacted]")
	lacksMarkers(t, "a pull request", pulls)
	lacksMarkers(t, "git", objects)
}

// wholeHistory returns every record of the ledger and every commit of the policy, as the stock dolt CLI reads them.
func wholeHistory(w *world) string {
	var all strings.Builder
	for _, body := range strings.Fields(w.Dolt("ledger", "sql", "-r", "csv", "-q", "select hex(body) as b from records"))[1:] {
		all.Write(must(hex.DecodeString(body)))
	}
	all.WriteString(w.Dolt("policy", "sql", "-r", "csv", "-q", "select * from dolt_history_credentials"))
	commits := strings.Fields(w.Dolt("policy", "sql", "-r", "csv", "-q", "select commit_hash from dolt_commits"))[1:]
	return all.String() + w.Dolt("policy", append([]string{"show"}, commits...)...)
}

func TestUnusableCredentialSpendsNothing(t *testing.T) {
	w := newWorld(t, leakyPolicy)
	w.env = []string{"SMCTL_SECRET_SALES=", "SMCTL_SECRET_FINANCE=" + financeMarker}
	must(0, os.WriteFile(w.Path("upstreams.json"), []byte(`{"mcpServers":{"web":{"command":"false"}}}`), 0o600))
	w.serve("--upstreams", w.Path("upstreams.json"))
	for team, why := range map[string]string{"sales": "SMCTL_SECRET_SALES is not set", "finance": "`inject` names `env` for a server with a command"} {
		if got := leakyAgent(w, team, new(testkit.Buffer))("web", "who"); !strings.Contains(got, "nothing was spent") ||
			!strings.Contains(got, why) {
			t.Errorf("got %q", got)
		}
	}
	if decisions := w.ok("reviewer", "verify").Get("decisions"); decisions != "0" {
		t.Errorf("%s decisions were recorded", decisions)
	}
}
