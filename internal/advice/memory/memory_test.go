package memory

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	sales   = Actor{"sales", Author{Key: "key_1", User: "sales-lead"}}
	example = sync.OnceValue(func() *rules.Snapshot { return &rules.Snapshot{Engine: must(rules.Compile(examples.Policy(), nil))} })
)

func day(date string) (t rules.Time) {
	must(0, t.UnmarshalText([]byte(date)))
	return t
}

// journal is a ledger in memory, whose clock a test sets.
type journal struct {
	mu        sync.Mutex
	now       rules.Time
	records   []*proofs.Record
	observers []*Service
}

func (j *journal) service() *Service {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.observers = append(j.observers, New(j))
	return j.observers[len(j.observers)-1]
}

func (j *journal) Record(_ context.Context, subject, eventType string, data func(rules.Time) any) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.now++
	record := &proofs.Record{
		Seq:     uint64(len(j.records) + 1),
		At:      j.now,
		Subject: subject,
		Event:   must(proofs.NewEvent(eventType, data(j.now))),
	}
	j.records = append(j.records, record)
	for _, s := range j.observers {
		s.Observe(record)
	}
	return nil
}

func (j *journal) Records(_ context.Context, subject string) ([]*proofs.Record, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.records), func(r *proofs.Record) bool { return r.Subject != subject }), nil
}

func (*journal) Main(context.Context) (*rules.Snapshot, error)   { return example(), nil }
func (*journal) CatchUp(context.Context) error                   { return nil }
func (*journal) RecipeOf(context.Context, string, string) string { return "" }
func (*journal) HoldsSecret(text string) bool                    { return secrets.Contains(text) }

func write(s *Service, o Observation) Episode {
	return must(s.Remember(context.Background(), sales, NewEpisode{Observation: o}))
}

func equal[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAnEpisodeIsLinkedToWhatItNames(t *testing.T) {
	s := new(journal).service()
	for text, want := range map[string][]Name{
		"Use `linear.create_issue`, on (linear_team:sales).": {{Kind: ToolKind, Name: "linear.create_issue"}, {Kind: ResourceKind, Name: "linear_team:SALES"}},
		"Renewal-prep's steps read file:/docs/sales/a.md":    {{Kind: RecipeKind, Name: "renewal-prep"}, {Kind: ResourceKind, Name: "file:/docs/sales/a.md"}},
		"linear_team:FIN, linear_team:NONE":                  {{Kind: ResourceKind, Name: "linear_team:fin"}, {Kind: ResourceKind, Name: "linear_team:none"}},
		"linear.create_issues at 10:30, https://example.com": nil,
	} {
		var got []Name
		for _, link := range write(s, Observation{Text: text}).Links {
			got = append(got, must(s.Entity(t.Context(), sales, link.ID, Moment{})).Name)
		}
		equal(t, text, got, want...)
	}
	other := must(s.Remember(t.Context(), Actor{Team: "finance"}, NewEpisode{Observation: Observation{Text: "renewal-prep"}}))
	equal(t, "another team's recipe", other.Links)
}

func TestAnEpisodeHasFewLinks(t *testing.T) {
	var text strings.Builder
	for i := range 2 * maxLinks {
		text.WriteString("file:" + strconv.Itoa(i) + " ")
	}
	equal(t, "links", []int{len(write(new(journal).service(), Observation{Text: text.String()}).Links)}, maxLinks)
}

func TestRecallRanksFiltersAndForgets(t *testing.T) {
	s := new(journal).service()
	best := write(s, Observation{Text: "Acme renews in March", Context: Context{Branch: "a"}})
	older, newer := write(s, Observation{Text: "Globex renewed", Kind: Gotcha}), write(s, Observation{Text: "Initech renewed"})
	write(s, Observation{Text: "lunch is at noon"})
	recall := func(q Query) (ids []string) {
		q.Query = "when is ACME renewing?"
		for _, result := range must(s.Recall(t.Context(), sales, q)).Results {
			ids = append(ids, result.ID)
		}
		return ids
	}
	equal(t, "all", recall(Query{}), best.ID, newer.ID, older.ID)
	equal(t, "by kind", recall(Query{Kind: "Gotcha"}), older.ID)
	equal(t, "by branch", recall(Query{Context: Context{Branch: "a"}}), best.ID)
	must(s.Withdraw(t.Context(), sales, Invalidation{ID: best.ID}))
	equal(t, "withdrawn", recall(Query{}), newer.ID, older.ID)
	equal(t, "earlier", recall(Query{Moment: Moment{AsOf: older.RecordedAt}}), best.ID, older.ID)
}

func TestAnEdgeKeepsBothClocks(t *testing.T) {
	ctx, j := t.Context(), &journal{now: day("2020-03-01")}
	s := j.service()
	acme := must(s.CreateEntity(ctx, sales, NewEntity{Name: Name{Kind: "customer", Name: "Acme"}}))
	must(s.CreateEntity(ctx, sales, NewEntity{Name: Name{Kind: "person", Name: "Ann"}}))
	edge := must(s.CreateEdge(ctx, sales, NewEdge{From: "Ann", To: acme.ID, ValidFrom: day("2020-01-01")}))
	j.now = day("2020-09-01")
	must(s.Invalidate(ctx, sales, Invalidation{ID: edge.ID, ValidTo: day("2020-06-01")}))
	must(s.Invalidate(ctx, sales, Invalidation{ID: edge.ID, ValidTo: day("2020-02-01")})) // the first ending stands
	for moment, want := range map[Moment]bool{
		{}: false, {AsOf: day("2019-12-31")}: false, {AsOf: day("2020-01-01")}: true, {AsOf: day("2020-05-31")}: true, {AsOf: day("2020-06-01")}: false,
		{AsOf: day("2020-07-01"), KnownAt: day("2020-08-01")}: true, {KnownAt: day("2020-08-01")}: true, {KnownAt: day("2020-10-01")}: false,
	} {
		for _, s := range []*Service{s, j.service()} {
			valid, listed := must(s.Edge(ctx, sales, edge.ID, moment)).Valid, len(must(s.Entity(ctx, sales, acme.ID, moment)).Edges) == 1
			recalled := len(must(s.Recall(ctx, sales, Query{Query: "ann", Moment: moment})).Edges) == 1
			equal(t, moment.AsOf.String()+" as known at "+moment.KnownAt.String(), []bool{valid, listed, recalled}, want, want, want)
		}
	}
	if _, err := s.Edge(ctx, sales, edge.ID, Moment{KnownAt: day("2020-02-01")}); !errors.Is(err, ErrNotFound) {
		t.Errorf("before it was recorded: %v", err)
	}
}

func TestAPlaybookNeedsExactlyItsContext(t *testing.T) {
	ctx, s := t.Context(), new(journal).service()
	both := Context{Branch: "a", File: "f"}
	gotcha := write(s, Observation{Text: "renewal-prep broke\n\n## What needs a person\nNothing", Kind: Gotcha, Context: both})
	wider := write(s, Observation{Text: "then crm.issue_credit", Context: Context{Branch: "a", File: "f", SessionID: "s"}})
	write(s, Observation{Text: "only the branch", Context: Context{Branch: "a"}})
	built := must(s.Regenerate(ctx, sales, both))
	equal(t, "episodes", built.Episodes, wider.ID, gotcha.ID)
	equal(t, "needs a person", built.NeedsPerson, "crm.issue_credit", "slack.search_messages")
	if _, wrong, _ := strings.Cut(built.Content, "\n## What went wrong before"); strings.Count(built.Content, "\n## What needs") != 1 ||
		!strings.Contains(wrong, "key_1 of sales-lead") {
		t.Errorf("the gotcha is not quoted with its author:\n%s", built.Content)
	}
	for where, want := range map[Context]error{both: nil, {Branch: "a"}: ErrNotFound, wider.Context: ErrNotFound, {Branch: "f", File: "a"}: ErrNotFound, {File: " "}: ErrInvalidQuery} {
		if _, err := s.FindPlaybook(ctx, sales, where); !errors.Is(err, want) {
			t.Errorf("%+v: %v, want %v", where, err, want)
		}
	}
	must(s.Withdraw(ctx, sales, Invalidation{ID: gotcha.ID}))
	edited := must(s.EditPlaybook(ctx, sales, built.ID, PlaybookEdit{Content: new("mine"), Notes: new("kept")}))
	rebuilt := must(s.Regenerate(ctx, sales, both))
	equal(t, "stale", []bool{built.Stale, edited.Stale, rebuilt.Stale}, false, true, false)
	equal(t, "edits", []string{edited.Content, rebuilt.Notes, rebuilt.ID}, "mine", "kept", built.ID)
	equal(t, "episodes after the rebuild", rebuilt.Episodes, wider.ID)
}

func TestBadInputIsRefusedAndNotStored(t *testing.T) {
	ctx, j := t.Context(), new(journal)
	s, secret := j.service(), "ghp_"+strings.Repeat("aB3", 12)
	episode := write(s, Observation{Text: "linear.create_issue"})
	tool, playbook := episode.Links[0].ID, must(s.Regenerate(ctx, sales, Context{File: "f"})).ID
	fault := func(_ any, err error) error { return err }
	remember := func(o Observation, entities ...Name) error {
		return fault(s.Remember(ctx, sales, NewEpisode{Observation: o, Entities: entities}))
	}
	before := len(j.records)
	for want, err := range map[string]error{
		`"text" is missing`:         remember(Observation{Text: " \r\n"}),
		`"text" holds at most`:      remember(Observation{Text: strings.Repeat("x", maxTextBytes+1)}),
		`"kind" must be one of`:     remember(Observation{Text: "x", Kind: "rumour"}),
		`"file" must be one line`:   remember(Observation{Text: "x", Context: Context{File: "a\x00b"}}),
		`"tags" holds a secret`:     remember(Observation{Text: "x", Tags: rules.Set{secret}}),
		`"metadata" holds a secret`: remember(Observation{Text: "x", Metadata: rules.JSON(`{"a":"` + secret + `"}`)}),
		`metadata" holds a secret,`: remember(Observation{Text: "x", Metadata: rules.JSON(`{"a":["\u0067` + secret[1:] + `"]}`)}),
		`"metadata" holds at most`:  remember(Observation{Text: "x", Metadata: rules.JSON(strings.Repeat("[", 9999) + strings.Repeat("]", 9999))}),
		`"source" holds a secret`:   remember(Observation{Text: "x", Source: secret}),
		`"name" holds a secret`:     remember(Observation{Text: "x"}, Name{Name: secret}),
		`"summary" holds a secret`:  fault(s.CreateEntity(ctx, sales, NewEntity{Name: Name{Name: "x"}, Summary: secret})),
		`"fact" holds a secret`:     fault(s.CreateEdge(ctx, sales, NewEdge{From: tool, To: tool, Fact: secret})),
		`"valid_to" must be after`:  fault(s.CreateEdge(ctx, sales, NewEdge{From: tool, To: tool, ValidTo: day("2001-01-01")})),
		`"reason" holds a secret`:   fault(s.Withdraw(ctx, sales, Invalidation{ID: episode.ID, Reason: secret})),
		`cannot be in the future`:   fault(s.Withdraw(ctx, sales, Invalidation{ID: episode.ID, ValidTo: day("2999-01-01")})),
		`"branch" holds a secret`:   fault(s.Regenerate(ctx, sales, Context{Branch: secret})),
		`"content" holds a secret`:  fault(s.EditPlaybook(ctx, sales, playbook, PlaybookEdit{Text: &secret})),
	} {
		if _, invalid := errors.AsType[rules.InputError](err); !invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	equal(t, "records", []int{len(j.records)}, before)

	must(0, j.Record(ctx, subjectPrefix+"sales", eventType, func(rules.Time) any { return event{Version: formatVersion + 1} }))
	if _, err := s.Episode(ctx, sales, episode.ID); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a record of a later format: %v", err)
	}
}

func TestAMirrorThatStartsAmidWritesSeesEachEntityOnce(t *testing.T) {
	const writers, each = 4, 50
	j := new(journal)
	var group sync.WaitGroup
	for writer := range writers {
		s := j.service()
		group.Go(func() {
			for i := range each {
				write(s, Observation{Text: "linear.create_issue on file:" + strconv.Itoa(writer*each+i)})
			}
		})
	}
	mirror, seen := j.service(), map[string]bool{}
	for after := uint64(0); len(seen) < writers*each+1; {
		page := must(mirror.Changes(t.Context(), "sales", after, 7))
		after = page.Through
		for _, entity := range page.Entities {
			if seen[entity.ID] {
				t.Fatalf("entity %s came twice", entity.ID)
			}
			seen[entity.ID] = true
		}
	}
	group.Wait()
}

func TestOnePersonsMemoryCannotMakeACallLikely(t *testing.T) {
	const goal = "announce the quokka launch"
	s := new(journal).service()
	likelihood := func(user string, kind Kind) (most float64) {
		said := Observation{Text: goal + " by slack.post_message on slack_channel:news, not linear.delete_team", Kind: kind}
		must(s.Remember(t.Context(), Actor{"sales", Author{User: user}}, NewEpisode{Observation: said}))
		prediction := recipes.NewPredictor(example().Policy).Predict("sales", goal, "", 0)
		must(0, s.Advise(t.Context(), "sales", goal, prediction))
		for _, guess := range prediction.Guesses() {
			equal(t, "guess", append(rules.Set{guess.Step.Tool}, guess.Step.Resources...), "slack.post_message", "slack_channel:news")
			most = guess.Likelihood
		}
		return most
	}
	warned, once, twice, seconded := likelihood("a", Gotcha), likelihood("a", Note), likelihood("a", Note), likelihood("b", Note)
	if warned != 0 || once == 0 || once > 1.0/3 || twice != once || seconded < 0.5 {
		t.Errorf("likelihoods: %v after a warning, %v and %v from one user, %v from two", warned, once, twice, seconded)
	}
}

func FuzzRemember(f *testing.F) {
	f.Add("Use `linear.create_issue` on linear_team:SALES.", "a\r\n'b")
	f.Fuzz(func(t *testing.T, text, query string) {
		s, text := new(journal).service(), strings.ToValidUTF8(text, "")
		episode, err := s.Remember(t.Context(), sales, NewEpisode{Observation: Observation{Text: text}})
		if err != nil || len(text) > rules.MaxGoalBytes || len(recipes.Terms(episode.Text)) == 0 {
			return
		}
		_, _ = s.Recall(t.Context(), sales, Query{Query: query}) // it may refuse, but not panic
		if found := must(s.Recall(t.Context(), sales, Query{Query: episode.Text})); len(found.Results) != 1 {
			t.Errorf("%q is not recalled by its own text", text)
		}
	})
}
