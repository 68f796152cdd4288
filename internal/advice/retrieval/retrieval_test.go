package retrieval

import (
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/qdrant/go-client/qdrant"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/internal/advice/openai"
	"github.com/scopememory/scopememory/internal/advice/openai/openaitest"
	"github.com/scopememory/scopememory/internal/advice/retrieval/qdranttest"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

const now = rules.Time(1000)

func open(t *testing.T, settings QdrantSettings, embeddings *openai.Client, repository string) *Finder {
	index, err := OpenQdrant(settings, embeddings, repository)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { index.Close() })
	return &Finder{Matcher: recipes.NewMatcher, Qdrant: index}
}

func fake(t *testing.T) (*qdranttest.Server, QdrantSettings) {
	server := qdranttest.Start(t)
	return server, QdrantSettings{server.Address, qdranttest.Key}
}

// eachServer runs a test against the fake, and against a live server if there is one.
func eachServer(t *testing.T, test func(*testing.T, QdrantSettings)) {
	t.Run("fake", func(t *testing.T) {
		_, settings := fake(t)
		test(t, settings)
	})
	t.Run("live", func(t *testing.T) {
		address := os.Getenv("SMCTL_LIVE_QDRANT")
		if address == "" {
			t.Skip("set SMCTL_LIVE_QDRANT to a server's host:port")
		}
		test(t, QdrantSettings{Address: address})
	})
}

func syncErr(t *testing.T, f *Finder, policy *rules.Policy) error {
	if f.Qdrant == nil {
		return nil
	}
	return f.Qdrant.Sync(t.Context(), &rules.Snapshot{Commit: "c", Engine: &rules.Engine{Policy: policy}})
}

func synced(t *testing.T, f *Finder, policy *rules.Policy) {
	t.Helper()
	if err := syncErr(t, f, policy); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, answer Answer, source string, want ...string) {
	t.Helper()
	var got []string
	for _, similar := range answer.Recipes {
		got = append(got, similar.Recipe)
	}
	if answer.Source != source || !slices.Equal(got, want) {
		t.Errorf("got %+v, want %v from %s", answer, want, source)
	}
}

func with(policy *rules.Policy, name string, recipe rules.Recipe) *rules.Policy {
	policy = policy.Clone()
	policy.Recipes[name] = recipe
	return policy
}

func suite(t *testing.T, f *Finder, source string) {
	const goal = "Audit the quarterly invoices"
	policy := examples.Policy()
	for i := range 2 * batchSize {
		policy = with(policy, fmt.Sprint("filler-", i), rules.Recipe{Team: "sales", Goals: rules.Set{"Water plants"}})
	}
	for i := range maxSimilar {
		policy = with(policy, fmt.Sprint("expired-", i), rules.Recipe{Team: "sales", Goals: rules.Set{goal}, Expires: now})
	}
	policy = with(policy, "near", rules.Recipe{Team: "sales", Goals: rules.Set{"Audit the quarterly invoices twice", "Audit invoices"}})
	policy = with(policy, "far", rules.Recipe{Team: "sales", Goals: rules.Set{"Print and staple old invoices"}})
	policy = with(policy, "foreign", rules.Recipe{Team: "finance", Goals: rules.Set{goal}})
	policy = with(policy, "deprecated", rules.Recipe{Team: "sales", Goals: rules.Set{goal}, Deprecated: true})
	policy = with(policy, "wordless", rules.Recipe{Team: "sales", Goals: rules.Set{"the"}})
	synced(t, f, policy)
	answer := f.Find(t.Context(), policy, "sales", goal, now)
	expect(t, answer, source, "near", "far")
	want := inForce(recipes.NewMatcher(policy).Similar("sales", goal), policy, "sales", now)
	if !slices.EqualFunc(answer.Recipes, want, func(a, b recipes.Similar) bool { return math.Abs(a.Score-b.Score) < 1e-5 }) {
		t.Errorf("got the scores %v, want %v", answer.Recipes, want)
	}
	expect(t, f.Find(t.Context(), policy, "finance", goal, now), source, "foreign")
	expect(t, f.Find(t.Context(), policy, "sales", "Juggle", now), source)
	expect(t, f.Find(t.Context(), policy, "sales", "the", now), source)
	if got := f.Find(t.Context(), policy, "sales", "Water plants", now).Recipes; len(got) != maxSimilar {
		t.Errorf("got %v, want %d", got, maxSimilar)
	}

	policy = with(policy, "far", rules.Recipe{Team: "sales", Goals: rules.Set{"Juggle"}})
	delete(policy.Recipes, "near")
	expect(t, f.Find(t.Context(), policy, "sales", "Juggle", now), "embedded", "far") // an index is stale now
	synced(t, f, policy)
	expect(t, f.Find(t.Context(), policy, "sales", goal, now), source)
	expect(t, f.Find(t.Context(), policy, "sales", "Juggle", now), source, "far")
}

func TestSuite(t *testing.T) {
	t.Run("embedded", func(t *testing.T) { suite(t, &Finder{Matcher: recipes.NewMatcher}, "embedded") })
	eachServer(t, func(t *testing.T, settings QdrantSettings) { suite(t, open(t, settings, nil, rand.Text()), "qdrant") })
}

func TestEmbeddingsFindWhatWordsDoNot(t *testing.T) {
	eachServer(t, func(t *testing.T, settings QdrantSettings) {
		model := openaitest.Start(t, openaitest.Model{Embed: func(text string) []float32 {
			if strings.Contains(text, "partner") || strings.Contains(text, "resellers") {
				return []float32{2, 0}
			}
			return []float32{-1, 3}
		}})
		embeddings, err := openai.New(model.Settings, slices.Clone)
		if err != nil {
			t.Fatal(err)
		}
		const goal = "Brief resellers"
		policy, repository := examples.Policy(), rand.Text()
		for _, client := range []*openai.Client{nil, embeddings} { // the second takes over the first one's alias
			f := open(t, settings, client, repository)
			synced(t, f, policy)
			prediction := recipes.NewPredictor(policy).Predict("sales", goal, "", now)
			f.Advise(t.Context(), policy, "sales", goal, now, prediction)
			if got := prediction.Tools().Has("slack.post_message"); got != (client != nil) {
				t.Errorf("with embeddings %t, the prediction is %v", client != nil, prediction.Tools())
			}
		}
	})
}

func TestAFaultyIndexIsPassedOverAndMended(t *testing.T) {
	const goal = "Post the weekly status update"
	server, settings := fake(t)
	f, policy := open(t, settings, nil, "r"), with(examples.Policy(), "foreign", rules.Recipe{Team: "finance", Goals: rules.Set{goal}})
	finds := func(source string) {
		t.Helper()
		answer := f.Find(t.Context(), policy, "sales", "weekly status", now)
		expect(t, answer, source, "partner-update")
	}
	server.Down.Store(true)
	if syncErr(t, f, policy) == nil {
		t.Error("a server that is down was synced")
	}
	finds("embedded")
	server.Down.Store(false)
	synced(t, f, policy)
	server.Careless.Store(true)
	finds("qdrant")
	server.Wipe()
	finds("embedded")
	synced(t, f, policy)
	finds("qdrant")

	server.Received()
	synced(t, open(t, settings, nil, "r"), policy)
	if sent := server.Received(); strings.Contains(sent, "Upsert") {
		t.Errorf("a restart sent the points again:\n%s", sent)
	}
}

func TestALyingOrHungIndexStopsNothing(t *testing.T) {
	server, settings := fake(t)
	f, policy := open(t, settings, nil, "r"), examples.Policy()
	find := func() Answer { return f.Find(t.Context(), policy, "sales", "weekly status", now) }
	synced(t, f, policy)
	for _, score := range []float64{math.NaN(), math.Inf(1), 7} {
		server.Lie(func(reply any) {
			groups, _ := reply.(*qdrant.QueryGroupsResponse)
			for _, group := range groups.GetResult().GetGroups() {
				group.Hits[0].Score = float32(score)
			}
		})
		if answer := find(); slices.ContainsFunc(
			answer.Recipes,
			func(s recipes.Similar) bool { return math.IsNaN(s.Score) || s.Score > 1 },
		) {
			t.Errorf("for the score %v, got %+v", score, answer)
		}
	}

	server.Hung.Store(true)
	expect(t, find(), "embedded", "partner-update")
	server.Hung.Store(false)

	server.Lie(func(reply any) {
		if page, is := reply.(*qdrant.ScrollResponse); is {
			page.NextPageOffset = qdrant.NewIDUUID("0")
		}
	})
	if err := syncErr(t, f, policy); err == nil || !strings.Contains(err.Error(), "does not end") {
		t.Errorf("pages without an end gave %v", err)
	}
	server.Lie(nil)
	synced(t, f, policy)
	expect(t, find(), "qdrant", "partner-update")
}
