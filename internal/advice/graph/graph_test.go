package graph

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/internal/advice/graph/bolttest"
	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// history is a Source. Its commits are numbered, and its ledger holds only sessions.
type history struct {
	commits  []*rules.Snapshot
	sessions []proofs.SessionRow
	entities []memory.Entity
}

func newHistory(policy *rules.Policy) *history {
	return &history{commits: []*rules.Snapshot{{Commit: "0", Engine: must(rules.Compile(policy, nil))}}}
}

func (h *history) main() *rules.Snapshot { return h.commits[len(h.commits)-1] }

func (h *history) commit(edit func(*rules.Policy)) {
	policy := h.main().Policy.Clone()
	edit(policy)
	h.commits = append(
		h.commits,
		&rules.Snapshot{Commit: strconv.Itoa(len(h.commits)), Engine: must(rules.Compile(policy, h.main().Engine))},
	)
}

func (h *history) Now(context.Context) (Stamp, *rules.Snapshot, error) {
	return Stamp{Commit: h.main().Commit, Seq: int64(len(h.sessions))}, h.main(), nil
}

func (h *history) Passed(_ context.Context, s Stamp) (bool, error) {
	return s != unusable && s.Seq <= int64(len(h.sessions)), nil
}

func (h *history) Snapshot(_ context.Context, commit string) (*rules.Snapshot, error) {
	return h.commits[must(strconv.Atoi(commit))], nil
}

func (h *history) Diff(ctx context.Context, from, to string) ([]Key, error) {
	a, b := must(h.Snapshot(ctx, from)).Policy, must(h.Snapshot(ctx, to)).Policy
	return slices.Concat(
		differing("users", a.Users, b.Users),
		differing("resources", a.Resources, b.Resources),
		differing("tools", a.Tools, b.Tools),
		differing("recipes", a.Recipes, b.Recipes),
	), nil
}

func differing[V any](section string, a, b map[string]V) (keys []Key) {
	for _, name := range append(rules.Names(a), rules.Names(b)...) {
		_, inA := a[name]
		if _, inB := b[name]; inA != inB || !reflect.DeepEqual(a[name], b[name]) {
			keys = append(keys, Key{section, name})
		}
	}
	return keys
}

func (h *history) Sessions(_ context.Context, after uint64, visit func(proofs.SessionRow) error) (err error) {
	for i := int(after); err == nil && i < len(h.sessions); i++ {
		err = visit(h.sessions[i])
	}
	return err
}

func (h *history) Memory(_ context.Context, _ string, after uint64, _ int) (memory.Changes, error) {
	return memory.Changes{Through: max(after, 1), Entities: h.entities}, nil
}

func openAt(t *testing.T, settings MemgraphSettings) *Memgraph {
	store := must(OpenMemgraph(settings, rand.Text()))
	t.Cleanup(func() { store.Close(context.Background()) })
	return store
}

func fake(t *testing.T) (*bolttest.Server, *Memgraph) {
	server := bolttest.Start(t)
	return server, openAt(t, MemgraphSettings{server.URL, bolttest.User, bolttest.Password})
}

// eachStore is how every store gets the same suite.
func eachStore(t *testing.T, test func(*testing.T, Store)) {
	t.Run("embedded", func(t *testing.T) { test(t, &Embedded{}) })
	t.Run("fake", func(t *testing.T) {
		_, store := fake(t)
		test(t, store)
	})
	t.Run("live", func(t *testing.T) {
		address := os.Getenv("SMCTL_LIVE_MEMGRAPH")
		if address == "" {
			t.Skip("set SMCTL_LIVE_MEMGRAPH to a server's bolt:// URL")
		}
		store := openAt(t, MemgraphSettings{URL: address})
		t.Cleanup(func() { must(0, store.Clear(context.Background())) })
		test(t, store)
	})
}

// distances is the plainest search that there is.
func distances(from *vertex) map[string]int {
	hops := map[string]int{from.ID: 0}
	for queue := []*vertex{from}; len(queue) > 0; queue = queue[1:] {
		for next := range queue[0].neighbours {
			if _, seen := hops[next.ID]; !seen {
				hops[next.ID], queue = hops[queue[0].ID]+1, append(queue, next)
			}
		}
	}
	return hops
}

func randomEdit(t *rapid.T, h *history) {
	pick := func(names ...string) string { return rapid.SampledFrom(names).Draw(t, "name") }
	team, user, recipe := pick("sales", "finance", ""), pick("sales-rep", "ann", "finance-lead"), pick("renewal-prep", "other")
	resource := pick("file:/docs/sales/**", "file:/docs/**", "file:/docs/sales/a", "x:'}) DETACH DELETE n //")
	switch rapid.IntRange(0, 8).Draw(t, "edit") {
	case 7:
		standing := rules.Recipe{Team: team, Standing: true, Agents: rules.Set{"new-bot"}, Steps: []rules.Step{{Tool: "crm.*"}}}
		h.commit(func(p *rules.Policy) { p.Recipes[recipe] = standing })
	case 8:
		tool := pick("crm.a", "crm.b")
		h.commit(func(p *rules.Policy) {
			p.Tools[tool] = rules.Tool{Scope: "crm:write", Access: rules.Read, Risk: rules.Low}
		})
	case 0:
		h.commit(func(p *rules.Policy) { p.Users[user] = rules.User{Teams: rules.Set{team}} })
	case 1:
		h.commit(func(p *rules.Policy) { delete(p.Users, user) })
	case 2:
		h.commit(func(p *rules.Policy) { p.Resources[resource] = rules.Resource{Team: team} })
	case 3:
		h.commit(func(p *rules.Policy) { delete(p.Resources, resource) })
	case 4:
		step := rules.Step{Tool: "crm.issue_credit", Resources: rules.Set{resource}}
		h.commit(func(p *rules.Policy) { p.Recipes[recipe] = rules.Recipe{Team: team, Steps: []rules.Step{step}} })
	case 5:
		h.commit(func(p *rules.Policy) { delete(p.Recipes, recipe) })
	default:
		h.sessions = append(
			h.sessions,
			proofs.SessionRow{ID: fmt.Sprint("s", len(h.sessions)), User: user, Agent: "new-bot", Recipe: recipe},
		)
	}
}

func TestFollowingDiffsGivesTheShortestPathsOfAFreshGraph(t *testing.T) {
	if flag.Lookup("rapid.checks").Value.String() == "100" {
		must(0, flag.Set("rapid.checks", "25"))
	}
	eachStore(t, func(t *testing.T, store Store) {
		ctx := t.Context()
		rapid.Check(t, func(t *rapid.T) {
			h, fresh := newHistory(examples.Policy()), &Embedded{}
			must(0, store.Clear(ctx))
			for range rapid.IntRange(1, 6).Draw(t, "syncs") {
				must(Sync(ctx, h, store))
				randomEdit(t, h)
				randomEdit(t, h)
			}
			must(Sync(ctx, h, store))
			must(Sync(ctx, h, fresh))
			ids := slices.Sorted(maps.Keys(fresh.vertices))
			if g, is := store.(*Embedded); is && !slices.Equal(ids, slices.Sorted(maps.Keys(g.vertices))) {
				t.Fatalf("got the nodes %v, want %v", slices.Sorted(maps.Keys(g.vertices)), ids)
			}
			from := rapid.SampledFrom(ids).Draw(t, "from")
			hops := distances(fresh.vertices[from])
			for _, to := range slices.DeleteFunc(ids, func(id string) bool { return id == from }) {
				path := must(store.Path(ctx, from, to))
				want, reached := hops[to]
				if _, sound := fresh.along(path); !sound || reached != (path != nil) ||
					reached && (len(path) != want+1 || path[0] != from || path[want] != to) {
					t.Fatalf("to %s: got %v, want %d hops", to, path, want)
				}
			}
		})
	})
}

func TestPathsEndAtMaxHops(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		var chain []Entry
		for i := range MaxHops + 1 {
			chain = append(chain, newEntry("entity", strconv.Itoa(i)))
			chain[i].link(Object, "entity", strconv.Itoa(i+1))
		}
		must(0, store.Apply(t.Context(), Stamp{}, Stamp{Commit: "a"}, chain))
		if err := store.Apply(t.Context(), Stamp{}, Stamp{Commit: "b"}, []Entry{{Node: chain[1].Node, Gone: true}}); !errors.Is(
			err,
			ErrMoved,
		) {
			t.Errorf("a writer with an old stamp got %v", err)
		}
		for hops, want := range map[int]int{MaxHops: MaxHops + 1, MaxHops + 1: 0, 999: 0} {
			if path := must(store.Path(t.Context(), fmt.Sprint("entity:", hops), "entity:0")); len(path) != want {
				t.Errorf("%d hops gave %v", hops, path)
			}
		}
	})
}

// cutOff loses the connection before the last batch.
type cutOff struct{ Store }

func (c cutOff) Apply(ctx context.Context, from, to Stamp, entries []Entry) error {
	if to.Toward == "" {
		return os.ErrClosed
	}
	return c.Store.Apply(ctx, from, to, entries)
}

func TestASyncThatWasCutOffOrARestoreLeavesNothingBehind(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		ctx, h := t.Context(), newHistory(examples.Policy())
		joined := func(id string) bool { return must(store.Path(ctx, id, "team:sales")) != nil }
		must(Sync(ctx, h, store))
		h.commit(func(p *rules.Policy) { p.Users["ann"] = rules.User{Teams: rules.Set{"sales"}} })
		for i := range batchSize {
			h.sessions = append(h.sessions, proofs.SessionRow{ID: fmt.Sprint("s", i), Team: "sales"})
		}
		if _, err := Sync(ctx, h, cutOff{store}); err == nil || !joined("user:ann") {
			t.Fatalf("want one batch and an error, got %v", err)
		}
		h.commit(func(p *rules.Policy) { delete(p.Users, "ann") })
		must(Sync(ctx, h, store))
		if joined("user:ann") || !joined("session:s999") || must(store.Stamp(ctx)) != (Stamp{Commit: "2", Seq: batchSize}) {
			t.Errorf("the store did not catch up, and is at %v", must(store.Stamp(ctx)))
		}
		h.sessions = h.sessions[:1]
		must(Sync(ctx, h, store))
		if joined("session:s1") || !joined("session:s0") {
			t.Error("the store holds sessions that the repository has lost")
		}
	})
}

func TestTwoDaemonsShareAMirror(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		ctx, h := t.Context(), newHistory(examples.Policy())
		for i := range 2 * batchSize {
			h.sessions = append(h.sessions, proofs.SessionRow{ID: fmt.Sprint("s", i), Team: "sales"})
		}
		must(Sync(ctx, h, &overtaken{store, func() {
			h.commit(func(p *rules.Policy) { delete(p.Users, "sales-rep") })
			must(Sync(ctx, h, store))
		}}))
		if stamp := must(store.Stamp(ctx)); stamp.Commit != "1" || must(store.Path(ctx, "user:sales-rep", "team:sales")) != nil {
			t.Errorf("the slower daemon undid the other's work: the stamp is %v", stamp)
		}
	})
}

// overtaken lets a rival write before the second batch.
type overtaken struct {
	Store
	rival func()
}

func (o *overtaken) Apply(ctx context.Context, from, to Stamp, entries []Entry) error {
	if from.Toward != "" {
		o.rival()
		o.rival = func() {}
	}
	return o.Store.Apply(ctx, from, to, entries)
}

func TestAFaultyMirrorIsPassedOverAndMended(t *testing.T) {
	server, mirror := fake(t)
	ctx, s := t.Context(), &Service{Source: newHistory(examples.Policy()), Mirror: mirror}
	answers := func(source string) {
		t.Helper()
		if answer := must(s.Ask(ctx, salesPath)); answer.Source != source || len(answer.Edges) != 2 {
			t.Errorf("want two hops from %s, got %+v", source, answer)
		}
	}
	answers("embedded")
	server.Conflict.Store(true)
	must(0, s.SyncMirror(ctx))
	answers("memgraph")
	server.Down.Store(true)
	answers("embedded")
	server.Down.Store(false)
	server.Wipe()
	must(0, s.SyncMirror(ctx))
	answers("memgraph")

	forged, stamp := newEntry("user", "sales-rep"), must(mirror.Stamp(ctx))
	forged.link(Reaches, "resource", "file:/docs/sales/**")
	must(0, mirror.Apply(ctx, stamp, stamp, []Entry{forged}))
	answers("embedded")

	if _, err := openAt(t, MemgraphSettings{server.URL, bolttest.User, "wrong"}).Stamp(ctx); err == nil ||
		!strings.Contains(err.Error(), "password") {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestALyingMirrorStopsNothing(t *testing.T) {
	only := func(marker string, rows ...any) func(string, []any) []any {
		return func(cypher string, honest []any) []any {
			if strings.Contains(cypher, marker) {
				return rows
			}
			return honest
		}
	}
	var stamps int64
	for name, lie := range map[string]func(string, []any) []any{
		"an empty row for a path":   only("BFS", bolttest.NoValue{}),
		"a path without an end":     only("BFS", slices.Repeat([]any{"team:sales"}, 5000)...),
		"an empty row for a stamp":  only("AS stamp", bolttest.NoValue{}),
		"nodes that are never gone": only("RETURN", int64(1)),
		"a stamp that always moves": func(cypher string, honest []any) []any {
			stamps++
			return only("AS stamp", properties{"format": mirrorFormat, "commit": "0", "hash": fmt.Sprint(stamps)})(cypher, honest)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server, mirror := fake(t)
			ctx, s := t.Context(), &Service{Source: newHistory(examples.Policy()), Mirror: mirror}
			must(0, s.SyncMirror(ctx))
			server.Lie(lie)
			_ = s.SyncMirror(ctx) // it may fail, but must end
			if answer := must(s.Ask(ctx, salesPath)); answer.Fallback == "" || len(answer.Edges) != 2 {
				t.Errorf("got %+v", answer)
			}
		})
	}
}

var salesPath = Query{"sales-rep", "file:/docs/sales/a.md", 1, 1}

// pathless hangs on paths alone, and so seems well to a sync.
type pathless struct {
	Store
	asked int
}

func (p *pathless) Path(ctx context.Context, _, _ string) ([]string, error) {
	p.asked++
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAHungMirrorHoldsUpOneQuery(t *testing.T) {
	server, mirror := fake(t)
	slow := &pathless{Store: mirror}
	ctx, s := t.Context(), &Service{Source: newHistory(examples.Policy()), Mirror: slow}
	for _, hung := range []bool{false, true} {
		must(0, s.SyncMirror(ctx))
		server.Hung.Store(hung)
		for range 2 {
			if answer := must(s.Ask(ctx, salesPath)); answer.Source != "embedded" || len(answer.Edges) != 2 || slow.asked != 1 {
				t.Errorf("after %d questions to the mirror, got %+v", slow.asked, answer)
			}
		}
	}
}

func TestMemoryCannotTakeTheNameOfAPolicysNode(t *testing.T) {
	h := newHistory(examples.Policy())
	for i, name := range []memory.Name{{Kind: memory.ResourceKind, Name: salesPath.To}, {Kind: memory.ToolKind, Name: salesPath.From}} {
		h.entities = append(h.entities, memory.Entity{Stamp: memory.Stamp{ID: fmt.Sprint("en_", i)}, Name: name})
	}
	s := &Service{Source: h}
	for _, to := range []string{salesPath.To, "resource:" + salesPath.To} {
		if answer, err := s.Ask(t.Context(), Query{salesPath.From, to, 1, 1}); err != nil || len(answer.Edges) != 2 {
			t.Errorf("to %s: got %+v, %v", to, answer, err)
		}
	}
	if answer := must(s.Ask(t.Context(), Query{From: "tool:sales-rep", Depth: 1, Limit: 5})); len(answer.Edges) != 1 {
		t.Errorf("what only memory names: got %+v", answer)
	}
}

func TestLabelsStayText(t *testing.T) {
	view := View{Nodes: []Node{{ID: "x:\"]; a -> b\n\\N &lt; <b>`"}}}
	if got, want := view.DOT(), `  n0 [label="x:\"]; a -> b \\N &amp;lt; <b>`+"`\"];\n}\n"; !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end in %s", got, want)
	}
	if label := strings.TrimSuffix(strings.TrimPrefix(view.Mermaid(), "flowchart LR\n  n0[\""), "\"]\n"); strings.ContainsAny(
		label,
		"\"]<>&` \n",
	) {
		t.Errorf("got the label %s", label)
	}
}

func TestAStandingRecipeLeadsToItsAgentsAndToEachToolOfItsGlobs(t *testing.T) {
	h, store := newHistory(examples.Policy()), &Embedded{}
	h.commit(func(p *rules.Policy) {
		p.Recipes["daily"] = rules.Recipe{Team: "sales", Standing: true, Agents: rules.Set{"new-bot"}, Steps: []rules.Step{{Tool: "crm.*"}}}
	})
	must(Sync(t.Context(), h, store))
	h.commit(func(p *rules.Policy) { p.Tools["crm.later"] = p.Tools["crm.issue_credit"] })
	must(Sync(t.Context(), h, store))
	for _, to := range []string{"agent:new-bot", "tool:crm.issue_credit", "tool:crm.later"} {
		if path := must(store.Path(t.Context(), "recipe:daily", to)); len(path) != 2 {
			t.Errorf("the path to %s is %v", to, path)
		}
	}
}
