package main

import (
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/advice/graph/bolttest"
	"github.com/scopememory/scopememory/internal/advice/openai/openaitest"
	"github.com/scopememory/scopememory/internal/advice/retrieval/qdranttest"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

func TestMemgraphFollowsTheRepository(t *testing.T) {
	t.Parallel()
	w, memgraph := newWorld(t, nil), bolttest.Start(t)
	w.env = []string{secrets.MemgraphVariable + "=" + bolttest.Password}
	flags := []string{"--memgraph", memgraph.URL, "--memgraph-user", bolttest.User}
	// path waits for a source to answer, and checks the path's last relation.
	path := func(source, from, to, relation string) {
		t.Helper()
		var answer testkit.Document
		testkit.Eventually(t, source+" answers", func() bool {
			answer = w.ok("reviewer", "graph", to, from)
			return answer.Get("source") == source
		})
		if answer.Get("edges.0.relation") != relation {
			t.Errorf("from %s to %s: want %s, got %s", from, to, relation, answer)
		}
	}
	w.serve(flags...)
	session, token := w.Delegate()
	request := w.Authorize(token, "slack.search_messages", `{"channel":"sales-accounts"}`, rules.Escalate).At("request")
	w.ok("sales-lead", "approve", request.Get("branch"), "--merge")
	path("memgraph", session, request.Get("id")+"-g1", "HELD_BY")

	key := w.ok("sales-lead", "key", "create", "--team", "sales", "--scope", "memory:write", "--scope", "graph:write").Get("key")
	w.API(key, "POST /v1/entities", `{"kind":"customer","name":"Acme"}`)
	w.API(key, "POST /v1/entities", `{"kind":"resource","name":"linear_team:SALES"}`)
	_, edge := w.API(key, "POST /v1/edges", `{"from":"Acme","to":"linear_team:SALES","relation":"tracked_in"}`)
	path("memgraph", "team:sales", "Acme", "SUBJECT")
	if sent := memgraph.Received(); strings.Contains(sent, "op://") || strings.Contains(sent, "Do the work") ||
		!strings.Contains(sent, "credential:linear-sales") {
		t.Error("want a credential's name in the mirror, and neither its reference nor a goal")
	}

	memgraph.Down.Store(true)
	w.Authorize(token, "slack.search_messages", `{"channel":"sales-accounts"}`, rules.Allow)
	w.Propose("sales-lead", "move", func(p *rules.Policy) { p.Users["finance-lead"] = rules.User{Teams: rules.Set{"finance", "security"}} })
	w.ok("reviewer", "approve", "move", "--merge")
	w.API(key, "PATCH /v1/edges/"+edge.Get("id")+"/invalidate", `{}`)
	path("embedded", "team:security", "finance-lead", "MEMBER_OF")

	must(0, w.server.stop(os.Interrupt))
	memgraph.Down.Store(false)
	w.serve(flags...)
	path("memgraph", "team:security", "finance-lead", "MEMBER_OF")
	w.refused(`"source": "memgraph"`, "reviewer", "graph", "Acme", "team:sales")
	if sent := memgraph.Received(); strings.Contains(sent, "credential:") {
		t.Error("a restart sent what had not changed")
	}
}

func TestQdrantOnlySuggests(t *testing.T) {
	t.Parallel()
	const goal = "Brief resellers"
	w, qdrant := newWorld(t, nil), qdranttest.Start(t)
	model := openaitest.Start(t, openaitest.Model{Embed: func(text string) []float32 {
		if text == goal || strings.Contains(text, "renewal") {
			return []float32{1, 0}
		}
		return []float32{0, 1}
	}})
	w.env = []string{secrets.QdrantVariable + "=" + qdranttest.Key, secrets.EmbeddingsVariable + "=" + model.Key}
	w.serve("--qdrant", qdrant.Address, "--embeddings", model.URL, "--embeddings-model", model.Model)
	var foreseen testkit.Document
	answers := func(source string) func() bool {
		return func() bool {
			foreseen = w.ok("sales-rep", "predict", "--team", "sales", "--goal", goal)
			return foreseen.Get("similar.source") == source
		}
	}
	testkit.Eventually(t, "Qdrant answers", answers("qdrant"))
	if foreseen.Get("similar.recipes.0.recipe") != "renewal-prep" || foreseen.Get("recipe") != "" ||
		!strings.Contains(foreseen.Get("tools"), "linear.create_issue") {
		t.Errorf("want renewal-prep suggested and not matched, got %s", foreseen)
	}
	_, token := w.delegate("--goal", goal)
	w.Authorize(token, "linear.create_issue", salesIssue, rules.Escalate)
	if sent := qdrant.Received(); strings.Contains(sent, "op://") || strings.Contains(sent, "Prepare the") {
		t.Errorf("Qdrant was sent text:\n%s", sent)
	}
	qdrant.Down.Store(true)
	if !answers("embedded")() {
		t.Errorf("with Qdrant down, got %s", foreseen)
	}
}
