package replay_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

func noArguments(*proofs.Record, *rules.Engine) *rules.Call { return nil }

func TestAShadowWithoutArgumentsAgreesWithAReplay(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		l := drawHistory(rt, true)
		if slices.ContainsFunc(l.sessions, func(row proofs.SessionRow) bool { return row.Imported }) {
			return // they are no live calls
		}
		candidate := l.propose(rapid.SampledFrom(slices.Concat(memoryEdits, narrowEdits, broadEdits)).Draw(rt, "edit"))
		first := rapid.IntRange(0, len(l.rows)-1).Draw(rt, "first")
		for first > 0 && l.rows[first-1].At == l.rows[first].At {
			first--
		}
		shadow := replay.NewShadow(l, l.main, candidate, uint64(first), noArguments)
		for through := uint64(first); through < l.head.Seq+3; through += 3 {
			if err := shadow.Follow(t.Context(), min(through, l.head.Seq)); err != nil {
				rt.Fatal(err)
			}
			shadow.Findings()
		}
		options := replay.Options{Limit: 10, Filter: replay.Filter{Since: l.rows[first].At}}
		got, want := shadow.Findings(), orPanic(replay.Run(t.Context(), l, l.main, candidate, options))
		if got.Calls != want.Total || got.Calls-got.Changed() != want.Unchanged || !reflect.DeepEqual(got.Groups, want.Groups) {
			rt.Fatalf("the shadow has %s, and the replay %s", got.Summary(), want.Summary())
		}
	})
}

func TestAShadowDecidesOnWholeArgumentsAndKeepsNone(t *testing.T) {
	l := newMemoryLedger()
	s := l.start(renewalPrep, false)
	candidate := l.propose(
		editToolEntry(searchIssues, func(t *rules.Tool) {
			t.Resources, t.Record = rules.Set{"linear_team:{owner}"}, rules.Set{"query"}
		}),
		withRule("echo.mg", `deny(Query) :- call_tool("linear.search_issues"), argument("query", Query).`),
	)
	sent := map[string]string{}
	shadow := replay.NewShadow(l, l.main, candidate, l.head.Seq, func(record *proofs.Record, engine *rules.Engine) *rules.Call {
		return new(engine.Read(searchIssues, []byte(sent[record.ID()]), nil))
	})
	for _, arguments := range []string{`{"team":"SALES","owner":"SALES"}`, `{"team":"SALES","owner":"unrecorded","query":"unrecorded"}`} {
		sent[l.call(s, searchIssues, arguments)] = arguments
	}
	l.call(l.start(renewalPrep, true), searchIssues, salesArguments)
	if err := shadow.Follow(t.Context(), l.head.Seq); err != nil {
		t.Fatal(err)
	}
	findings := shadow.Findings()
	if findings.Calls != 2 || findings.Lost != 1 || findings.Changed() != 1 {
		t.Error(findings.Summary())
	}
	if stored := string(orPanic(json.Marshal(findings))); strings.Contains(stored, "unrecorded") {
		t.Errorf("the findings quote an argument: %s", stored)
	}
}
