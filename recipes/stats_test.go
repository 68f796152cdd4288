package recipes

import (
	"reflect"
	"testing"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

func TestStatsFromRecords(t *testing.T) {
	p := testPolicy()
	root := (&rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "g", Recipe: "renewal-prep"}).Session(
		p, "s", 0)
	call := func(tool string, outcome rules.Outcome, use rules.Use, request string) *proofs.Decision {
		return &proofs.Decision{Session: "s", Call: rules.Call{Tool: tool}, Request: request,
			Verdict: rules.Verdict{Outcome: outcome, Resources: rules.Set{"linear_team:sales"}, Use: use}}
	}
	request := func(id string, origin rules.Origin) *rules.Request {
		return &rules.Request{ID: id, Origin: origin, Expires: root.Expires, Grants: []rules.Grant{{ID: id + "-g1", Tool: post, Calls: 2}}}
	}
	records := []*proofs.Record{
		{Subject: "s", Session: &root},
		{At: 1000, Request: request("s-r1", rules.FromPrediction)},
		{At: 2000, Answer: &proofs.Answer{Request: "s-r1", Status: rules.RequestApproved}},
		{At: 3000, Decision: call(search, rules.AutoApprove, rules.Use{Grant: "s-a1", Step: "k"}, "")},
		{At: 4000, Request: request("s-r2", rules.FromCall)},
		{At: 4000, Decision: call(post, rules.Escalate, rules.Use{}, "s-r2")},
		{At: 5000, Decision: call(post, rules.Escalate, rules.Use{}, "s-r2")},
		{At: 34_000, Answer: &proofs.Answer{Request: "s-r2", Status: rules.RequestApproved}},
		{At: 35_000, Decision: call(post, rules.Allow, rules.Use{Grant: "s-r2-g1"}, "")},
		{At: 36_000, Decision: call(read, rules.Deny, rules.Use{}, "")},
		{At: 40_000, Request: request("s-r3", rules.FromCall)},
		{At: 40_000, Decision: call(post, rules.Escalate, rules.Use{}, "s-r3")},
		{At: 50_000, Change: &proofs.Change{ID: "s", Status: rules.Revoked}},
	}
	run, err := RunOf(records, 900_000)
	if err != nil || !run.Failed || len(run.Refused) != 1 {
		t.Fatalf("got %+v, %v", run, err)
	}
	run.Offered = p.Recipes["renewal-prep"].Steps
	tally := NewTally(p)
	tally.Add(run)
	tally.Add(&Run{Imported: true})
	want := Figures{
		Sessions: 1, Calls: 2, Automatic: 1, SessionsThatWaited: 1, Waits: 2, WaitMedian: 10, WaitP95: 30, WaitTotal: 40,
		Tasks: 1, ApprovalsPerTask: 2, Requests: 3, Approved: 2, ApprovedAhead: 1, Predicted: 1,
		Access: 5, AccessUnused: 3, Budget: 47, BudgetUnused: 45, waits: []int64{10_000, 30_000},
	}
	if got := tally.Stats(); !reflect.DeepEqual(
		got,
		Stats{Total: want, Recipes: []RecipeStats{{"renewal-prep", "sales", want}}, Days: []DayStats{{"1970-01-01", want}}, Imported: 1},
	) {
		t.Errorf("got %+v", got)
	}
}

func TestAStandingRecipeHasFiguresOfItsOwn(t *testing.T) {
	p := testPolicy()
	glob := rules.Step{Tool: "linear.*", Resources: rules.Set{sales}, Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: 10}
	everyday := rules.Recipe{Team: "sales", Standing: true, Steps: []rules.Step{glob}}
	p.Recipes["everyday"] = everyday
	run := session("sales-rep", "g", "auto "+search+" "+sales, "auto "+issue+" "+sales)
	run.Recipe, run.Calls[0].Step = "renewal-prep", p.Recipes["renewal-prep"].Steps[0].Key()
	run.Calls[1].Step = everyday.StepKey("everyday", &glob)
	run.NoteRecipes(compile(t, p), &rules.Session{Team: "sales", Agents: []string{"renewal-bot"}, Recipe: run.Recipe})
	tally := NewTally(p)
	tally.Add(run)
	stats := tally.Stats()
	want := RecipeStats{
		Recipe:  "everyday",
		Team:    "sales",
		Figures: Figures{Sessions: 1, Calls: 1, Automatic: 1, Access: 1, Budget: 10, BudgetUnused: 9},
	}
	if !reflect.DeepEqual(stats.Standing, []RecipeStats{want}) || stats.Total.Calls != 2 || stats.Total.AccessUnused != 2 {
		t.Errorf("got %+v", stats)
	}
}
