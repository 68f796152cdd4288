package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/scopememory/scopememory/internal/advice/graph/bolttest"
	"github.com/scopememory/scopememory/internal/advice/openai/openaitest"
	"github.com/scopememory/scopememory/internal/advice/retrieval/qdranttest"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/web"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// TestMirrorsAndConsoleHoldNoSecret plants a marker in each thing that must stay out of them.
func TestMirrorsAndConsoleHoldNoSecret(t *testing.T) {
	t.Parallel()
	const unrecorded, exact, episode = "unrecorded-marker", "exact-marker", "episode-marker"
	wellKnown := "ghp_" + strings.Repeat("a1B2", 9)
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		return leakyServer(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(upstream.Close)
	memgraph, qdrant, embedded := bolttest.Start(t), qdranttest.Start(t), new(testkit.Buffer)
	model := openaitest.Start(t, openaitest.Model{Embed: func(text string) []float32 {
		fmt.Fprintln(embedded, text)
		return []float32{1, 0}
	}})
	w := newWorld(t, func(p *rules.Policy) { leakyPolicy(p); testkit.SharesMemory(p) })
	w.env = []string{
		"SMCTL_SECRET_SALES=" + salesMarker, secrets.MemgraphVariable + "=" + bolttest.Password,
		secrets.QdrantVariable + "=" + qdranttest.Key, secrets.EmbeddingsVariable + "=" + model.Key,
	}
	must(0, os.WriteFile(w.Path("upstreams.json"), fmt.Appendf(nil, `{"mcpServers":{"web":{"url":%q}}}`, upstream.URL), 0o600))
	w.serve("--upstreams", w.Path("upstreams.json"), "--memgraph", memgraph.URL, "--memgraph-user", bolttest.User,
		"--qdrant", qdrant.Address, "--embeddings", model.URL, "--embeddings-model", model.Model)

	agent := leakyAgent(w, "sales", new(testkit.Buffer))
	for _, how := range []string{"result", "error", "progress"} {
		testkit.Holds(t, agent("web", how), "[redacted]")
	}
	approve := func(reply testkit.Document) string {
		w.ok("sales-lead", "approve", reply.Get("request.branch"), "--merge")
		return reply.Get("request.id") + "-g1"
	}
	_, creditor := w.delegate("--scope", "actions:execute", "--scope", "crm:write")
	approve(w.Authorize(creditor, "crm.issue_credit", fmt.Sprintf(`{"amount":50,"customer":"Globex","memo":%q}`, exact), rules.Escalate))
	_, token := w.Delegate()
	w.Authorize(token, "slack.search_messages", fmt.Sprintf(`{"channel":%q}`, wellKnown), rules.Deny)
	for _, secret := range []string{salesMarker, wellKnown, token} {
		if status, _ := w.API(token, "POST /v1/entities", fmt.Sprintf(`{"name":%q}`, secret)); status != http.StatusBadRequest {
			t.Errorf("a secret as an entity's name got status %d", status)
		}
	}
	_, remembered := w.API(token, "POST /v1/episodes",
		fmt.Sprintf(`{"text":"linear.create_issue and %s","entities":[{"name":%q}]}`, episode, web.Hostile))
	testkit.Holds(t, string(remembered), episode)
	grant := approve(w.Authorize(token, "slack.search_messages", fmt.Sprintf(`{"channel":"news","query":%q}`, unrecorded), rules.Escalate))
	w.Propose("sales-rep", "news", testkit.SearchNews)
	testkit.Eventually(t, "both servers answer", func() bool {
		return w.ok("reviewer", "graph", grant, "team:sales").Get("source") == "memgraph" &&
			w.ok("sales-rep", "predict", "--team", "sales", "--goal", "Renew with "+salesMarker+" and "+wellKnown).
				Get("similar.source") ==
				"qdrant"
	})

	for _, place := range []struct{ name, text, has string }{
		{"Memgraph", memgraph.Received(), web.Hostile}, // as a parameter: the fake refuses a statement that quotes text
		{"Qdrant", qdrant.Received(), "renewal-prep"},
		{"the embeddings endpoint", embedded.String(), "Renew with"},
		{"the graph", string(w.ok("reviewer", "graph")), "credential:web-sales"},
		{"a reviewer's console", web.SignedIn(w.World, "reviewer").Crawl(), "Replay of p"},
		{"an approver's console", web.SignedIn(w.World, "sales-lead").Crawl(), "web-sales"},
	} {
		testkit.Holds(t, place.text, place.has)
		for _, marker := range append(spellingsOf(salesMarker), "s4les", "K2wLn", "ghp_a1B2", token, unrecorded, exact, episode) {
			if at := strings.Index(place.text, marker); at >= 0 {
				t.Errorf("%s holds %q: %q", place.name, marker, place.text[max(0, at-100):min(len(place.text), at+100)])
			}
		}
	}
	for _, theirs := range []string{"sales-rep", "renewal-prep", "Do the work", "news"} {
		if strings.Contains(web.SignedIn(w.World, "finance-lead").Crawl(), theirs) {
			t.Errorf("another team's console shows %q", theirs)
		}
	}
}

func TestAMirrorCannotAskForAnUnmergedBranch(t *testing.T) {
	t.Parallel()
	w, memgraph := newWorld(t, nil), bolttest.Start(t)
	w.Propose("sales-rep", "merger", func(p *rules.Policy) { p.Resources["file:/unannounced/**"] = rules.Resource{Team: "sales"} })
	forged := []any{
		map[string]any{
			"format": int64(1),
			"toward": strings.Fields(w.Dolt("policy", "sql", "-r", "csv", "-q", "select hashof('merger') as head"))[1],
		},
	}
	asked := 0
	memgraph.Lie(func(cypher string, rows []any) []any {
		if strings.HasSuffix(cypher, "AS stamp") {
			asked++
			if asked <= 2 { // before the sync, and in its transaction
				return forged
			}
		}
		return rows
	})
	w.env = []string{secrets.MemgraphVariable + "=" + bolttest.Password}
	w.serve("--memgraph", memgraph.URL, "--memgraph-user", bolttest.User)
	testkit.Eventually(t, "the mirror answers",
		func() bool { return w.ok("reviewer", "graph", "sales-rep", "team:sales").Get("source") == "memgraph" })
	if strings.Contains(memgraph.Received(), "unannounced") {
		t.Error("the mirror was sent a proposal's resource")
	}
}
