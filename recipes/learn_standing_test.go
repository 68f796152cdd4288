package recipes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/rules"
)

var codingGoals = []string{
	"Fix the rounding bug in the cart total", "Rename the checkout helper everywhere", "Why does login time out on staging?",
	"Document how coupons are validated", "Upgrade the payment library", "Speed up the product search page",
}

func codingPolicy() *rules.Policy {
	p := testPolicy()
	tool := func(access rules.Access, template, properties string) rules.Tool {
		entry := rules.Tool{Scope: "linear:write", Access: access, Risk: rules.Low, Resources: rules.Set{template}}
		if properties != "" {
			entry.InputSchema, _ = rules.CanonicalJSON([]byte(`{"type":"object","properties":{` + properties + `}}`))
		}
		return entry
	}
	p.Tools["fs.read"], p.Tools["fs.list"] = tool(rules.Read, "file:{path}", ""), tool(rules.Read, "file:{path}", "")
	p.Tools["fs.find"], p.Tools["fs.edit"] = tool(rules.Read, "file:{path}", ""), tool(rules.Write, "file:{path}", "")
	p.Tools["hub.search"] = tool(rules.Read, "repo:{repo?*}", "")
	push := tool(rules.Write, "repo:{repo}", `"repo":{},"force":{"type":"boolean"},"mode":{"enum":["soft","hard"]},"branch":{},"depth":{}`)
	push.Record = rules.Set{"branch", "depth"}
	p.Tools["hub.push"] = push
	return p
}

// coded makes a session from calls written as "<tool> <path>" or "<tool> <arguments>".
func coded(e *rules.Engine, i int, calls ...string) *Run {
	run := &Run{ID: fmt.Sprint("s", i), User: people[i%2], Team: "sales", Goal: codingGoals[i%len(codingGoals)]}
	for _, text := range calls {
		run.Observe(e, readCall(e, text), rules.Time(len(run.Calls)+1), false)
	}
	return run
}

func readCall(e *rules.Engine, text string) *rules.Call {
	tool, arguments, _ := strings.Cut(text, " ")
	if !strings.HasPrefix(arguments, "{") {
		arguments = fmt.Sprintf(`{"path":%q}`, arguments)
	}
	return new(e.Read(tool, []byte(arguments), nil))
}

// codingIn makes six differently worded sessions, which list a folder, read in two parts of it and edit in one.
func codingIn(e *rules.Engine, folder string) (runs []*Run) {
	for i := range codingGoals {
		source := fmt.Sprintf("%s/src/f%d.go", folder, i)
		runs = append(runs, coded(e, i, "fs.list "+folder+"/src", "fs.read "+source, "fs.read "+folder+"/README.md", "fs.edit "+source))
	}
	return runs
}

// runsUnasked decides a call in a new session with no goal.
func runsUnasked(e *rules.Engine, text string) bool {
	tree := rules.NewTree((&rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot"}).Session(e.Policy, "s", 0))
	call := readCall(e, text)
	ids, _ := e.Resources(call)
	return e.DecideOn(tree, tree.Root(), call, ids, 0).Outcome.Runs()
}

const shopSteps = "standing; fs.* [file:/srv/shop/**] auto 1h 5000; fs.edit [file:/srv/shop/**] auto 1h 5000"

func TestOpenEndedWorkTeachesAStandingStepAndAnOwner(t *testing.T) {
	p := codingPolicy()
	runs := codingIn(compile(t, p), "/srv/shop")
	got, after := learned(t, p, runs, fromLedger)
	if got != shopSteps || after.Resources["file:/srv/shop/**"].Team != "sales" {
		t.Fatalf("got %s, and %v", got, after.Resources)
	}
	e := compile(t, after)
	for call, want := range map[string]bool{
		"fs.find /srv/shop": true, "fs.edit /srv/shop/docs/new.md": true, "fs.read /srv/shop-hr/a": false, "fs.list /srv": false,
	} {
		if runsUnasked(e, call) != want {
			t.Errorf("%s: want %v", call, want)
		}
	}
	if again, _ := learned(t, after, runs, fromLedger); again != "" {
		t.Errorf("then %s", again)
	}
}

func TestWhatStandingStepsAreLearnedFrom(t *testing.T) {
	e := compile(t, codingPolicy())
	const readsOnly = "standing; fs.* [file:/srv/shop/**] auto 1h 5000"
	each := func(change func(int, *Run)) []*Run {
		runs := codingIn(e, "/srv/shop")
		for i, run := range runs {
			change(i, run)
		}
		return runs
	}
	refusing := func(call string) []*Run {
		return append(codingIn(e, "/srv/shop"), &Run{Team: "sales", User: "third", Rejected: coded(e, 0, call).Calls})
	}
	entry := func(key string, resource rules.Resource) func(*rules.Policy) {
		return func(p *rules.Policy) { p.Resources[key] = resource }
	}
	const parts = "standing; fs.read [file:/srv/shop/README.md] auto 1h 5000; " +
		"standing; fs.* [file:/srv/shop/src/**] auto 1h 5000; fs.edit [file:/srv/shop/src/**] auto 1h 5000"
	for name, c := range map[string]struct {
		runs []*Run
		edit func(*rules.Policy)
		want string
	}{
		"no goals":         {runs: each(func(_ int, r *Run) { r.Goal = "" }), want: shopSteps},
		"one user":         {runs: each(func(_ int, r *Run) { r.User = "third" })},
		"revoked sessions": {runs: each(func(i int, r *Run) { r.Failed = i > 1 })},
		"a rejected edit":  {runs: refusing("fs.edit /srv/shop/deploy.sh"), want: readsOnly},
		"one elsewhere":    {runs: refusing("fs.edit /srv/blog/deploy.sh"), want: shopSteps},
		"two projects":     {runs: slices.Concat(codingIn(e, "/home/ann/code/shop"), []*Run{coded(e, 0, "fs.read /home/ann/code/blog/a")}), want: strings.ReplaceAll(shopSteps, "/srv", "/home/ann/code")},
		"another team's part": {
			runs: codingIn(e, "/srv/shop"), edit: entry("file:/srv/shop/books/**", rules.Resource{Team: "finance"}), want: parts,
		},
		"a restricted folder": {runs: codingIn(e, "/srv/shop"), edit: entry("file:/srv/shop/**", rules.Resource{Team: "sales", Restricted: true})},
		"a restriction that an owner would hide": {
			runs: codingIn(e, "/srv/shop"), edit: entry("file:/**/*.sql", rules.Resource{Team: "sales", Restricted: true}),
			want: "standing; fs.read [file:/srv/shop/README.md] auto 1h 5000",
		},
		"a step that asks on purpose": {runs: codingIn(e, "/srv/shop"), want: readsOnly, edit: func(p *rules.Policy) {
			step := StandingStep("fs.edit", rules.Set{"file:/srv/shop/deploy/**"}, "")
			step.Approval = rules.Human
			p.Recipes["careful"] = rules.Recipe{Team: "sales", Standing: true, Steps: []rules.Step{step}}
		}},
		"writes to a folder that is never read": {
			runs: each(func(i int, r *Run) { r.Calls[3].Resources = rules.Set{fmt.Sprint("file:/srv/shop/out/", i)} }),
			want: readsOnly + "; fs.edit [file:/srv/shop/out/**] auto 1h 5000",
		},
	} {
		p := codingPolicy()
		if c.edit != nil {
			c.edit(p)
		}
		got, _ := learned(t, p, c.runs, fromLedger)
		if got, _, _ = strings.Cut("; "+got, "; new"); strings.TrimPrefix(got, "; ") != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestNoStandingStepCoversAHomeOrASystemFolder(t *testing.T) {
	p, options := codingPolicy(), fromLedger
	options.Home = "/nfs/people/bo"
	for _, folder := range []string{"", "/home", "/home/ann", "/Users/Ann", "/root", "/tmp", "/etc", "/mnt/c/Users/ann", "/nfs/people/bo", "/nfs"} {
		got, after := learned(t, p, codingIn(compile(t, p), folder), options)
		if runsUnasked(compile(t, after), "fs.read "+folder+"/notes.txt") {
			t.Errorf("%s: got %s", folder, got)
		}
	}
	for _, folder := range []string{"/home/ann/.ssh", "/nfs/people/bo/.config/x", "/etc/nginx"} {
		if got, _ := learned(t, p, codingIn(compile(t, p), folder), options); strings.Contains(got, "standing") {
			t.Errorf("%s: got %s", folder, got)
		}
	}
}

func TestARecurringWorkflowStillGetsAGoalRecipe(t *testing.T) {
	p := codingPolicy()
	runs := same(4, 2, "Publish the nightly report", "fs.read file:/srv/shop/report.md", issue+" "+sales)
	got, after := learned(t, p, append(runs, codingIn(compile(t, p), "/srv/shop")...), fromLedger)
	if want := shopSteps + "; new; fs.read [file:/srv/shop/report.md] human 5m 2; linear.create_issue [linear_team:SALES] human 5m 1"; got != want {
		t.Errorf("got %s", got)
	}
	delete(after.Recipes, "publish-nightly-report")
	if got, _ := learned(t, after, runs, fromLedger); got != "new; linear.create_issue [linear_team:SALES] human 5m 1" {
		t.Errorf("beside the standing step: %s", got)
	}
	if got, _ := learned(t, p, same(6, 2, "", issue+" "+sales), fromLedger); got != "" {
		t.Errorf("without a goal: %s", got)
	}
}

func TestSwitchesAndRecordedArgumentsStayAsTheyWereSeen(t *testing.T) {
	p := codingPolicy()
	e := compile(t, p)
	push := func(rest string) string {
		return `hub.push {"repo":"acme/shop","branch":"feature/new","depth":2` + rest + `}`
	}
	var runs []*Run
	for i := range codingGoals {
		usual := fmt.Sprintf(`hub.push {"repo":"acme/shop","branch":"feature/%d","depth":%d}`, i, i)
		runs = append(runs, coded(e, i, usual, push(`,"mode":"soft"`), push(`,"force":true`), push(`,"mode":"hard"`)))
	}
	got, after := learned(t, p, runs, fromLedger)
	for call, want := range map[string]bool{
		push(""): true, push(`,"force":false`): true, push(`,"mode":"soft"`): true,
		push(`,"force":true`): false, push(`,"mode":"hard"`): false, push(`,"mode":"soft","force":true`): false,
		strings.Replace(push(""), "feature/new", "main", 1): false,
		strings.Replace(push(""), ":2", ":5", 1):            false, // only one user went so deep
		strings.Replace(push(""), "shop", "site", 1):        false,
	} {
		if runsUnasked(compile(t, after), call) != want || strings.Contains(got, "new") {
			t.Errorf("%s: want %v, after %s", call, want, got)
		}
	}
	for _, run := range runs {
		run.Calls[2].SwitchesHeld = true
	}
	if _, after := learned(t, p, runs, fromLedger); !runsUnasked(compile(t, after), push(`,"force":true`)) {
		t.Error("a switch that people allowed for whole sessions is not learned")
	}
}

func TestAProposalSaysWhatNobodyApprovedOrSigned(t *testing.T) {
	e := compile(t, codingPolicy())
	runs := codingIn(e, "/srv/shop")[:2]
	if lesson := Learn(e, runs, fromLedger); len(lesson.Proposals) > 0 {
		t.Errorf("two tasks gave %v", lesson.Proposals)
	}
	for _, run := range runs {
		run.Goal, run.Prompts = "", 2
		for i := range run.Calls {
			run.Calls[i].Observed, run.Calls[i].Prompt = true, 1+i/2
		}
	}
	text := Learn(e, runs, fromLedger).Proposals[0].Evidence()
	for _, want := range []string{"4 prompts, which nobody signed", "fs.edit: 2 of its 2 calls ran while the team was observing, and nobody approved"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}

func TestLearningFromCallsThatReachEverythingOrNameNothing(t *testing.T) {
	p := codingPolicy()
	p.Tools["hub.list"] = rules.Tool{Scope: "linear:read", Access: rules.Read, Risk: rules.Low, Resources: rules.Set{"repo:{repo?}"}}
	p.Resources["repo:acme/shop"] = rules.Resource{Team: "sales"}
	e := compile(t, p)
	sessions := func(goal string, calls ...string) []*Run {
		return repeat(6, 2, func(i int, _ string) *Run {
			run := coded(e, i, calls...)
			run.Goal = strings.ReplaceAll(goal, "?", run.Goal)
			return run
		})
	}
	for name, c := range map[string]struct {
		runs []*Run
		want string
	}{
		"everything": {sessions("Find old pull requests", `hub.search {}`), "new; hub.search [repo:**] human 5m 2"},
		"everything, and one": {
			sessions("Find old pull requests", `hub.search {}`, `hub.search {"repo":"acme/shop"}`),
			"new; hub.search [repo:acme/shop] auto 5m 2; hub.search [repo:**] human 5m 2",
		},
		"nothing": {sessions("Find old pull requests", `hub.list {}`), "new; hub.list [] auto 5m 2"},
		"nothing, and one": {
			sessions("Find old pull requests", `hub.list {}`, `hub.list {"repo":"acme/shop"}`),
			"new; hub.list [] auto 5m 2; hub.list [repo:acme/shop] auto 5m 2",
		},
		"neither is a place": {sessions("?", `hub.search {}`, `hub.list {}`), ""},
	} {
		if got, _ := learned(t, p, c.runs, fromLedger); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

// Wherever sessions wander, what they teach is valid, and opens nothing that is closed or far too wide.
func TestStandingStepsOpenNothingThatIsClosed(t *testing.T) {
	p := codingPolicy()
	p.Resources["file:/srv/a/hr/**"] = rules.Resource{Team: "sales", Restricted: true}
	p.Resources["file:/srv/b/hr/**"] = rules.Resource{Team: "finance"}
	e := compile(t, p)
	call := rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"/a", "/b", "/hr", "/*"}), 0, 3).Draw(t, "parts")
		return rapid.SampledFrom([]string{"fs.read", "fs.list", "fs.edit"}).Draw(t, "tool") + " " +
			rapid.SampledFrom([]string{"/srv", "/home/ann"}).Draw(t, "top") + strings.Join(parts, "")
	})
	rapid.Check(t, func(t *rapid.T) {
		runs := repeat(rapid.IntRange(3, 12).Draw(t, "sessions"), 2, func(i int, _ string) *Run {
			return coded(e, i, rapid.SliceOfN(call, 1, 12).Draw(t, "calls")...)
		})
		got, after := learned(t, p, runs, fromLedger)
		learnt := compile(t, after)
		for _, closed := range []string{"/srv/a/hr/x", "/srv/b/hr/x", "/srv/b/x", "/srv/x", "/srv/c/x", "/home/ann/x", "/home/ann"} {
			if runsUnasked(learnt, "fs.read "+closed) || runsUnasked(learnt, "fs.edit "+closed) {
				t.Fatalf("%s opens %s", got, closed)
			}
		}
	})
}
