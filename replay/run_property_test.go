package replay_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

// narrowEdits leave some sessions untouched, and broadEdits may touch any.
var (
	narrowEdits = []policyEdit{
		withCalls(createIssue, 1), withCalls(searchSlack, 3), withCalls(searchIssues, 2),
		editStepOf(createIssue, func(s *rules.Step) { s.Approval = rules.Human }),
		editStepOf(searchSlack, func(s *rules.Step) { s.TTL = rules.Duration(time.Minute) }),
		editRenewal(func(r *rules.Recipe) { r.Goals = rules.Set{"Chase overdue invoices"} }),
		editRenewal(func(r *rules.Recipe) { r.Deprecated = !r.Deprecated }),
		editRenewal(func(r *rules.Recipe) { r.Team = "finance" }),
		editRenewal(func(r *rules.Recipe) { r.Credentials = nil }),
		editRenewal(func(r *rules.Recipe) { r.Expires = 1_000_020 }),
		func(p *rules.Policy) { delete(p.Recipes, "partner-update") },
		withStanding(nil, linearStep("linear.*", 2, "")),
		withStanding(rules.Set{"renewal-bot"}, linearStep("linear.*", 3, "")),
		withStanding(nil, linearStep(createIssue, 2, `{"title":"x"}`), linearStep(searchIssues, 1, "")),
		editRenewal(func(r *rules.Recipe) { r.Steps = append(r.Steps, linearStep("linear.*", 1, "")) }),
		editRenewal(func(r *rules.Recipe) { r.Standing, r.Goals = !r.Standing, nil }),
		editStepOf(createIssue, func(s *rules.Step) { s.Arguments = `{"title":"Follow*"}` }),
		observing("sales", 1_000_040), observing("sales", 0), observing("finance", 9_000_000),
		func(p *rules.Policy) { p.Users["sales-lead"] = rules.User{Teams: rules.Set{"finance", "sales"}} },
		func(p *rules.Policy) {
			p.Users["finance-lead"] = rules.User{Teams: rules.Set{"finance"}, Disabled: true}
		},
		func(p *rules.Policy) { p.Teams["finance"] = rules.Team{Scopes: rules.Set{"slack:read"}} },
		func(p *rules.Policy) {
			p.Credentials["slack"] = rules.Credential{Class: "other", Team: "sales", Server: "linear"}
			delete(p.Credentials, "linear-sales")
		},
	}
	broadEdits = []policyEdit{
		editToolEntry(searchIssues, func(t *rules.Tool) { t.Resources = rules.Set{"linear_team:{owner}"} }),
		editToolEntry(createIssue, func(t *rules.Tool) { t.InputSchema = `{"required":["title"]}` }),
		withRule("urgent.mg", `deny("urgent") :- argument("priority", 1).`),
		withRule("reads.mg", `needs_human("read") :- tool_access(_, "read"), session_user("sales-rep").`),
		withRule("slack.mg", `is_slack() :- tool_server(_, "slack").`+"\n"+`deny("slack") :- is_slack(), session_agent("new-bot").`),
		withRule("others.mg", `deny("other") :- call_tool(Tool), !call_tool("slack.search_messages"), session_team("sales").`),
		editToolEntry(searchSlack, func(t *rules.Tool) { t.Risk = rules.High }),
		withResource("slack_channel:sales-accounts", rules.Resource{Team: "sales"}),
		withResource(
			"linear_team:FIN",
			rules.Resource{Team: "sales"},
		),
		withResource("linear_team:SALES", rules.Resource{Team: "sales", Restricted: true}),
		withResource("slack_channel:ext-partners", rules.Resource{Team: "finance"}),
		withRule("large.mg", `deny("large") :- session_user(U), U > 5, call_tool("slack.post_message").`),
		func(p *rules.Policy) { p.Agents["new-bot"] = p.Agents["renewal-bot"] },
	}
	// memoryEdits let one tool's calls, or one session's, affect another's.
	memoryEdits = []policyEdit{
		withLimit("a", callsLimit(rules.PerUser, 2, rules.ThenDeny, "linear.*")),
		withLimit("a", callsLimit(rules.PerUser, 4, rules.ThenAsk, createIssue)),
		withLimit("a", callsLimit(rules.PerSession, 1, rules.ThenDeny, searchIssues, createIssue)),
		withLimit("b", callsLimit(rules.PerAgent, 3, rules.ThenDeny, searchIssues, searchSlack)),
		withLimit("b", callsLimit(rules.PerTeam, 1, rules.ThenAsk, searchIssues)),
		withLimit("c", sumLimit("priority", 2)),
		withLimit("c", sumLimit("estimate", 2)),
		func(p *rules.Policy) { clear(p.Limits) },
		withResource("linear_team:SALES", rules.Resource{Team: "sales", Private: true}),
		withResource("linear_team:SALES", rules.Resource{Team: "sales", Public: true}),
		withResource("linear_team:SALES", rules.Resource{Team: "sales"}),
		withResource("file:/docs/sales/**", rules.Resource{Team: "sales", Private: true}),
		editToolEntry(searchIssues, func(t *rules.Tool) { t.OpenWorld = !t.OpenWorld }),
		editToolEntry(readFiles, func(t *rules.Tool) { t.Untrusted = !t.Untrusted }),
		editToolEntry(readFiles, func(t *rules.Tool) { t.Risk = rules.High }),
		editToolEntry(readFiles, func(t *rules.Tool) { t.InputSchema = `{"required":["paths"]}` }),
		editToolEntry(createIssue, func(t *rules.Tool) { t.Approvals = 2 - t.Approvals }),
		withRule("order.mg", `deny("unchecked") :- call_tool("linear.create_issue"), !called("files.read_multiple_files").`),
		withRule(
			"order.mg",
			`deny("unchecked") :- call_tool("linear.create_issue"), call_resource(R), !called_on("linear.search_issues", R).`,
		),
		withRule("label.mg", `needs_human("tainted") :- call_tool("linear.create_issue"), session_label("untrusted").`),
		withRule("hours.mg", `deny("night") :- call_tool("linear.search_issues"), call_hour(0).`),
		func(p *rules.Policy) { p.Governance.Timezone = "Asia/Tokyo" },
		editStepOf(createIssue, func(s *rules.Step) { s.From = rules.Set{"goal"} }),
		editStepOf(createIssue, func(s *rules.Step) { s.From = rules.Set{"field", "goal"} }),
		withRule("origin.mg", `deny("injected") :- call_tool("linear.search_issues"), resource_origin(_, "text").`),
	}
	sampleCalls = [][2]string{
		{readFiles, fileArguments},
		{createIssue, issueArguments}, {searchSlack, accountArguments}, {searchIssues, salesArguments},
		{searchIssues, `{"team":"FIN"}`}, {"slack.post_message", `{"channel":"ext-partners"}`}, {createIssue, `{"team":"SALES"}`},
		{createIssue, `{"team":"SALES","title":"x","priority":1}`},
	}
	sampleDelegations = []rules.Delegation{
		renewalPrep, withoutGoal,
		{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "Check Slack for renewal context and create a follow-up issue"},
		{User: "sales-lead", Team: "sales", Agent: "renewal-bot", Goal: "Chase overdue invoices"},
		{User: "sales-lead", Team: "sales", Agent: "renewal-bot", Goal: "Post the weekly status update to the partner channel"},
		{User: "finance-lead", Team: "finance", Agent: "renewal-bot", Goal: "Check Slack for renewal context and create a follow-up issue"},
	}
)

// drawHistory interleaves sessions. With merges, the policy changes on the way.
func drawHistory(t *rapid.T, merges bool) *memoryLedger {
	l := newMemoryLedger()
	if rapid.Bool().Draw(t, "standing access") {
		l.merge(l.propose(withStanding(nil, linearStep("linear.*", 2, "")), observing("finance", 9_000_000), func(p *rules.Policy) {
			p.Users["sales-rep"] = rules.User{Teams: rules.Set{"finance", "sales"}}
		}))
	}
	l.merge(l.propose(rapid.SliceOfN(rapid.SampledFrom(memoryEdits), 0, 5).Draw(t, "memory")...))
	var sessions []string
	for range rapid.IntRange(10, 80).Draw(t, "steps") {
		action := rapid.Uint64().Draw(t, "action") * 0x9e3779b97f4a7c15 >> 32 % 28 // rapid favours small numbers
		if len(sessions) == 0 || action < 3 {
			sessions = append(sessions, l.start(rapid.SampledFrom(sampleDelegations).Draw(t, "delegation"), action == 2))
			continue
		}
		switch s := rapid.SampledFrom(sessions).Draw(t, "session"); action {
		case 3:
			sessions = append(sessions, l.child(s, rapid.SampledFrom([]string{"new-bot", "renewal-bot"}).Draw(t, "agent")))
		case 4:
			l.preflight(s)
		case 5, 6, 7:
			l.answer(s, rules.RequestApproved, int(action-4))
		case 8:
			l.answer(s, rules.RequestRejected, 0)
		case 9:
			if id := rules.RootOf(
				s,
			) + rapid.SampledFrom([]string{"-a1", "-r1-g1", "", ".1"}).
				Draw(t, "revoked"); l.trees[rules.RootOf(s)].Has(
				id,
			) {
				l.setStatus(id, rules.Revoked)
			}
		case 10:
			l.now = l.now.Add(rules.Duration(10 * time.Minute))
			l.checkpoint()
		case 11:
			if merges {
				l.merge(l.propose(rapid.SampledFrom(slices.Concat(broadEdits, narrowEdits, memoryEdits)).Draw(t, "merged")))
			}
		case 12:
			l.predict(
				s,
				rules.Grant{
					Tool:      searchIssues,
					Resources: rules.Set{"linear_team:*"},
					Teams:     rules.Set{"sales"},
					TTL:       rules.DefaultTTL,
					Calls:     2,
				},
			)
		case 13:
			l.label(s, rules.UntrustedLabel)
		default:
			call := rapid.SampledFrom(sampleCalls).Draw(t, "call")
			l.callFrom(s, call[0], call[1], rapid.SampledFrom([]rules.Provenance{"goal", "", "field", "text"}).Draw(t, "origin"))
		}
	}
	return l
}

func TestSkippingForgettingAndShardingAgreeWithAFullReplay(t *testing.T) {
	skipped, changed := 0, 0
	rapid.Check(t, func(rt *rapid.T) {
		l := drawHistory(rt, true)
		edit := rapid.OneOf(rapid.SampledFrom(narrowEdits), rapid.SampledFrom(broadEdits), rapid.SampledFrom(memoryEdits))
		candidate := l.propose(rapid.SliceOfN(edit, 1, 2).Draw(rt, "edits")...)
		run := func(options replay.Options) *replay.Report {
			options.Limit = 3
			return orPanic(replay.Run(t.Context(), l, l.main, candidate, options))
		}
		full, quick := run(replay.Options{Coverage: true}), run(replay.Options{})
		var shards []*replay.Report
		for i := range 3 {
			shards = append(shards, new(replay.Report))
			saved := orPanic(json.Marshal(run(replay.Options{Shard: replay.Shard{Index: i + 1, Count: 3}})))
			if err := json.Unmarshal(saved, shards[i]); err != nil {
				rt.Fatal(err)
			}
		}
		expectSame := func(name string, got, want *replay.Report) {
			if got, want := string(orPanic(json.Marshal(got))), string(orPanic(json.Marshal(want))); got != want {
				rt.Fatalf("%s:\n got %s\nwant %s", name, got, want)
			}
		}
		expectSame("forgetting trees", run(replay.Forgetful(replay.Options{Coverage: true})), full)
		sales, finance := run(
			replay.Options{Filter: replay.Filter{Team: "sales"}},
		), run(
			replay.Options{Filter: replay.Filter{Team: "finance"}},
		)
		if sales.Total+finance.Total != full.Total || sales.Unchanged+finance.Unchanged != full.Unchanged {
			rt.Fatalf("the teams have %s and %s, and the whole %s", sales.Summary(), finance.Summary(), full.Summary())
		}
		expectSame("merging shards", orPanic(replay.MergeShards(shards)), quick)
		skipped, changed = skipped+quick.Total-quick.Replayed, changed+quick.Total-quick.Unchanged
		quick.Replayed, quick.Coverage, quick.Unexercised = full.Replayed, true, full.Unexercised
		expectSame("skipping sessions", quick, full)
	})
	if skipped == 0 || changed == 0 {
		t.Errorf("the cases skipped %d calls and changed %d", skipped, changed)
	}
}

func TestSimulationReproducesWhatWasRecorded(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		l := drawHistory(rt, false)
		for _, row := range l.rows[len(l.rows)*2/3:] { // the later calls rest on the earlier
			if row.Kind != "decision" {
				continue
			}
			both := orPanic(replay.Compare(t.Context(), l, l.main, l.main, proofs.ID(row.Seq)))
			if both.Base.Outcome != both.Recorded || both.Move != nil || !reflect.DeepEqual(both.Base, both.Candidate) {
				rt.Fatalf("%s was %s, but: %s", both.Proof, both.Recorded, both.Base.Summary)
			}
		}
	})
}

func TestMergeNeedsEveryShardOfOneReplayOnce(t *testing.T) {
	l := newMemoryLedger()
	shard := func(index, count int) *replay.Report {
		return l.replay(t, replay.Options{Shard: replay.Shard{Index: index, Count: count}})
	}
	moved, padded := shard(2, 2), shard(2, 2)
	moved.Base, padded.Gained = "other", 1
	inClone, withLedger := shard(2, 2), shard(2, 2)
	inClone.MissingHistory, withLedger.Through = "this clone has no ledger", 9
	for want, parts := range map[string][]*replay.Report{
		"no reports": nil, "shard 2/2 is missing": {shard(1, 2)}, "given twice": {shard(1, 2), shard(1, 2)},
		"split history differently": {shard(1, 2), shard(2, 3)}, "whole replay": {shard(0, 0)},
		"different commits": {shard(1, 2), moved}, "do not add up": {shard(1, 2), padded}, "is not a replay's report": {{}},
		"without the whole history": {shard(1, 2), inClone}, "read an empty ledger": {shard(1, 2), withLedger},
	} {
		if _, err := replay.MergeShards(parts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzReadShard(f *testing.F) {
	l := newMemoryLedger()
	l.call(l.start(renewalPrep, false), createIssue, issueArguments)
	whole := orPanic(
		replay.Run(f.Context(), l, l.main, l.propose(withCalls(createIssue, 0)), replay.Options{Shard: replay.Shard{Index: 1, Count: 1}}),
	)
	f.Add(orPanic(json.Marshal(whole)))
	f.Fuzz(func(t *testing.T, data []byte) {
		part, err := replay.ReadShard(data)
		if err != nil {
			return
		}
		if merged, err := replay.MergeShards([]*replay.Report{part}); err == nil && merged.Total != part.Total {
			t.Errorf("one shard of %d calls merged into %d", part.Total, merged.Total)
		}
	})
}
