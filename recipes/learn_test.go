package recipes

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/rules"
)

const (
	search = "linear.search_issues"
	issue  = "linear.create_issue"
	post   = "slack.post_message"
	read   = "files.read_multiple_files"
	write  = "files.write_file"
	sales  = "linear_team:SALES"
)

var people = []string{"sales-rep", "sales-lead", "third"}

// testPolicy is the example, with a third member of sales and a tool that writes files.
func testPolicy() *rules.Policy {
	p := examples.Policy()
	p.Users["third"] = rules.User{Teams: rules.Set{"sales"}}
	p.Tools[write] = rules.Tool{Scope: "linear:write", Access: rules.Write, Risk: rules.Medium, Resources: rules.Set{"file:{path}"}}
	p.Resources["slack_channel:team-*"] = rules.Resource{Team: "sales"}
	return p
}

func compile(t interface{ Fatal(...any) }, p *rules.Policy) *rules.Engine {
	e, err := rules.Validate(p, nil)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// session makes a run from calls written as "<tool> <resource>…", a minute apart. A leading "auto " marks one as automatic.
func session(user, goal string, calls ...string) *Run {
	run := &Run{ID: "s", User: user, Team: "sales", Goal: goal}
	for i, text := range calls {
		text, automatic := strings.CutPrefix(text, "auto ")
		fields := strings.Fields(strings.ReplaceAll(text, sales, "linear_team:sales"))
		call := RunCall{Tool: fields[0], Resources: rules.NewSet(fields[1:]...), At: rules.Time(60_000 * (i + 1)), Automatic: automatic}
		run.Calls = append(run.Calls, call)
	}
	return run
}

// repeat makes n sessions, taking the first few people in turn.
func repeat(n, users int, build func(i int, user string) *Run) (runs []*Run) {
	for i := range n {
		runs = append(runs, build(i, people[i%users]))
	}
	return runs
}

func same(n, users int, goal string, calls ...string) []*Run {
	return repeat(n, users, func(_ int, user string) *Run { return session(user, goal, calls...) })
}

// boundTo marks sessions as having run under a recipe as it stands.
func boundTo(p *rules.Policy, recipe string, runs []*Run) []*Run {
	for _, run := range runs {
		run.Recipe, run.Offered = recipe, p.Recipes[recipe].Steps
	}
	return runs
}

var fromLedger = Options{Team: "sales", MinUsers: DefaultMinUsers, MinSessions: DefaultMinSessions}

// learned returns each proposal as its kind and its steps, and the policy with all of them applied, which must be valid.
func learned(t interface{ Fatal(...any) }, p *rules.Policy, runs []*Run, options Options) (string, *rules.Policy) {
	var lines []string
	after := p.Clone()
	for _, proposal := range Learn(compile(t, p), runs, options).Proposals {
		proposal.Apply(after)
		lines = append(lines, string(proposal.Kind))
		for _, step := range proposal.Remove {
			lines = append(lines, "-"+step.Tool)
		}
		for _, step := range proposal.Steps {
			named := map[bool]string{true: " named"}[step.NamedInGoal]
			lines = append(lines, fmt.Sprintf("%s %v%s %s %s %d", step.Tool, step.Resources, named, step.Approval, step.TTL, step.Calls))
		}
	}
	compile(t, after)
	return strings.Join(lines, "; "), after
}

func TestLearn(t *testing.T) {
	const goal, renewal = "Triage the overnight bug reports", "Prepare the renewal follow-up for a customer"
	p := testPolicy()
	triage := func(n, users int) []*Run {
		return same(n, users, goal, search+" "+sales, search+" "+sales, issue+" "+sales)
	}
	const triageSteps = "new; linear.search_issues [linear_team:SALES] auto 5m 3; linear.create_issue [linear_team:SALES] human 5m 1"
	each := func(runs []*Run, change func(*Run)) []*Run {
		for _, run := range runs {
			change(run)
		}
		return runs
	}
	for name, c := range map[string]struct {
		runs []*Run
		want string
	}{
		"reads start automatic and writes human": {triage(4, 2), triageSteps},
		"one user's thousand sessions":           {triage(1000, 1), ""},
		"revoked sessions":                       {each(triage(6, 3), func(r *Run) { r.Failed = true }), ""},
		"imported sessions":                      {each(triage(6, 3), func(r *Run) { r.Imported = true }), ""},
		"a disabled user is no second user":      {append(triage(5, 1), session("former-rep", goal, search+" "+sales)), ""},
		"automatic calls":                        {same(6, 3, goal, "auto "+search+" "+sales), ""},
		"one user cannot add a tool, a resource or a budget": {
			append(triage(4, 2), each(same(1000, 1, goal, search+" "+sales, search+" linear_team:x", issue+" "+sales, issue+" "+sales, post+" slack_channel:team-x"),
				func(r *Run) { r.User = "third" })...),
			triageSteps,
		},
		"a restricted read needs a person": {
			same(2, 2, goal, read+" file:/docs/sales/a", read+" file:/docs/sales/contracts/b"),
			"new; files.read_multiple_files [file:/docs/sales/a] auto 5m 2; files.read_multiple_files [file:/docs/sales/contracts/b] human 5m 2",
		},
		"an id is never a glob": {same(2, 2, goal, write+" file:/docs/sales/*"), `new; files.write_file [file:/docs/sales/\*] human 5m 1`},
		"what no policy can hold is left out": {
			same(2, 2, goal, search+" "+sales, write+" retired_kind:a", read+" file:/docs/sales/"+strings.Repeat("*", 100)),
			"new; linear.search_issues [linear_team:SALES] auto 5m 2",
		},
		"resources that goals name": {
			repeat(4, 2, func(i int, user string) *Run {
				return session(user, fmt.Sprintf("Announce the release in team-%d", i), fmt.Sprintf("%s slack_channel:team-%d", post, i))
			}),
			"new; slack.post_message [slack_channel:**] named human 5m 1",
		},
		"one user's goals do not generalise a step": {
			repeat(9, 3, func(i int, user string) *Run {
				channel := map[bool]string{true: fmt.Sprint("team-", i), false: "team-all"}[user == "third"]
				return session(user, "Announce the release in "+channel, post+" slack_channel:"+channel)
			}),
			"new; slack.post_message [slack_channel:team-all] named human 5m 1",
		},
		"a folder whose items change": {
			repeat(9, 3, func(i int, user string) *Run {
				return session(user, goal, fmt.Sprintf("%s file:/docs/sales/bugs/%d.md", read, i))
			}),
			"new; files.read_multiple_files [file:/docs/sales/bugs/*] auto 5m 2",
		},
		"a recipe gains what people approved": {
			boundTo(p, "renewal-prep", same(3, 3, renewal, "auto "+search+" "+sales, post+" slack_channel:team-a")),
			"extend; slack.post_message [slack_channel:team-a] human 5m 1",
		},
		"a human step's budget grows": {
			boundTo(p, "partner-update", same(3, 3, renewal, post+" slack_channel:ext-partners", post+" slack_channel:ext-partners")),
			"extend; slack.post_message [slack_channel:ext-partners] human 10m 2",
		},
		"an automatic write's budget does not": {
			boundTo(p, "renewal-prep", same(3, 3, renewal, append(slices.Repeat([]string{"auto " + issue + " " + sales}, 3), issue+" "+sales)...)), "",
		},
		"unused steps and slack budgets": {
			boundTo(p, "renewal-prep", same(10, 2, renewal, "auto "+search+" "+sales, "auto "+issue+" "+sales, "auto "+issue+" "+sales)),
			"shrink; -files.read_multiple_files; -slack.search_messages; linear.search_issues [linear_team:SALES] auto 15m 2",
		},
		"a step that agents waited for in vain is not unused": {
			each(boundTo(p, "partner-update", same(10, 2, renewal, "auto "+search+" "+sales)), func(r *Run) {
				r.Requests = []RequestUse{{Status: rules.RequestExpired, Blocked: true, Grants: []GrantUse{{Grant: rules.Grant{Tool: post}}}}}
			}), "",
		},
		"a step is not unused in sessions that never had it": {
			each(boundTo(p, "renewal-prep", same(10, 2, renewal, "auto "+issue+" "+sales, "auto "+issue+" "+sales)), func(r *Run) { r.Offered = r.Offered[3:] }), "",
		},
	} {
		if got, _ := learned(t, p, c.runs, fromLedger); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOneUserCannotAddAKindToWhatGoalsName(t *testing.T) {
	p := testPolicy()
	p.Tools["chat.share"] = rules.Tool{
		Scope:     "linear:write",
		Access:    rules.Write,
		Risk:      rules.Medium,
		Resources: rules.Set{"file:{path?}", "slack_channel:{channel}"},
	}
	runs := repeat(4, 2, func(i int, user string) *Run {
		return session(user, fmt.Sprintf("Announce the release in team-%d", i), fmt.Sprintf("chat.share slack_channel:team-%d", i))
	})
	runs = append(runs, session("third", "Announce the release in team-1 /a", "chat.share slack_channel:team-1 file:/a"))
	if got, _ := learned(t, p, runs, fromLedger); got != "new; chat.share [slack_channel:**] named human 5m 1" {
		t.Errorf("got %s", got)
	}
}

func TestAOnePersonPolicyLearnsFromOneUser(t *testing.T) {
	p := testPolicy()
	if MinUsersFor(p) < 2 {
		t.Error("several people need only one user")
	}
	p.Users = map[string]rules.User{"sales-rep": p.Users["sales-rep"]}
	if MinUsersFor(p) != 1 {
		t.Error("one person needs a second")
	}
}

func TestOneSessionIsEvidenceOnlyInAShortFile(t *testing.T) {
	lone := session("", "Triage the overnight bug reports", search+" "+sales)
	usual := repeat(rareOneIn, 1, func(int, string) *Run { return session("", "Summarise the handbook", read+" file:/docs/sales/a") })
	short, _ := learned(t, testPolicy(), []*Run{lone}, Options{Team: "sales"})
	long, _ := learned(t, testPolicy(), append(usual, lone), Options{Team: "sales"})
	if !strings.Contains(short, search) || strings.Contains(long, search) || !strings.Contains(long, read) {
		t.Errorf("short: %s\nlong: %s", short, long)
	}
}

func TestPromotion(t *testing.T) {
	rejected := RequestUse{Status: rules.RequestRejected, Grants: []GrantUse{{Grant: rules.Grant{Tool: post}}}}
	for name, c := range map[string]struct {
		tool, pattern, resource string
		users                   int
		requests                []RequestUse
		want                    string
	}{
		"an own resource":            {post, "slack_channel:team-a", "slack_channel:team-a", 2, nil, "promote; -slack.post_message; slack.post_message [slack_channel:team-a] auto 10m 1"},
		"one user":                   {post, "slack_channel:team-a", "slack_channel:team-a", 1, nil, ""},
		"once rejected":              {post, "slack_channel:team-a", "slack_channel:team-a", 2, []RequestUse{rejected}, ""},
		"external":                   {post, "slack_channel:ext-partners", "slack_channel:ext-partners", 2, nil, ""},
		"restricted":                 {post, "slack_channel:sales-accounts", "slack_channel:sales-accounts", 2, nil, ""},
		"unowned":                    {post, "slack_channel:other", "slack_channel:other", 2, nil, ""},
		"a glob over a restricted":   {write, "file:/docs/sales/**", "file:/docs/sales/a", 2, nil, ""},
		"a glob over another team's": {post, "slack_channel:team-*", "slack_channel:team-a", 2, nil, ""},
		"own, inside another team's": {write, "file:/docs/sales/plans/**", "file:/docs/sales/plans/a", 2, nil, "promote; -files.write_file; files.write_file [file:/docs/sales/plans/**] auto 10m 1"},
		"a restricted folder itself": {write, "file:/docs/sales/hr/**", "file:/docs/sales/hr/a", 2, nil, ""},
		"high risk":                  {"crm.issue_credit", "", "", 2, nil, ""},
	} {
		p := testPolicy()
		p.Resources["slack_channel:team-finance"] = rules.Resource{Team: "finance"}
		p.Resources["file:/docs/sales/hr"] = rules.Resource{Team: "sales", Restricted: true}
		p.Resources["file:**"] = rules.Resource{Team: "finance"}
		p.Recipes["r"] = rules.Recipe{Team: "sales", Steps: []rules.Step{
			{
				Tool:      c.tool,
				Resources: rules.NewSet(strings.Fields(c.pattern)...),
				Approval:  rules.Human,
				TTL:       rules.Duration(10 * time.Minute),
				Calls:     1,
			},
		}}
		runs := boundTo(p, "r", same(6, c.users, "Tell the team", c.tool+" "+c.resource))
		runs[0].Requests = c.requests
		if got, _ := learned(t, p, runs, fromLedger); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestAStaleRecipeIsDeprecated(t *testing.T) {
	p, options := testPolicy(), fromLedger
	runs := append(boundTo(p, "partner-update", same(1, 1, "Post it")), same(10, 2, "Something else")...)
	for i, run := range runs {
		run.Started = rules.Time(i)
	}
	if got, _ := learned(t, p, runs, options); got != "" {
		t.Errorf("too early: %s", got)
	}
	options.Now = options.Now.Add(staleAfter)
	if got, after := learned(t, p, runs, options); got != "deprecate" || !after.Recipes["partner-update"].Deprecated {
		t.Errorf("got %s", got)
	}
}

func TestAProposalReadsWell(t *testing.T) {
	runs := same(3, 3, "Triage the overnight\n\x00\u202ebug reports", search+" "+sales, issue+" "+sales)
	runs[0].Refused = []string{"x.\x1b[2J"}
	failed := session("third", runs[0].Goal)
	failed.Failed = true
	p := Learn(compile(t, testPolicy()), append(runs, failed), fromLedger).Proposals[0]
	got := fmt.Sprintf("%s\n%s %q %v\n%s", p.Title(), p.Description, p.Goals, p.Credentials, p.Evidence())
	const want = `Add recipe triage-overnight-bug-reports
Learned from past sessions: search issues, then create issue. ["Triage the overnight bug reports"] [linear.token]
For:
- 3 sessions of 3 users: s, s, s.
- linear.search_issues on linear_team:SALES: 3 calls in 3 sessions of 3 users.
- linear.create_issue on linear_team:SALES: 3 calls in 3 sessions of 3 users.
Against:
- 1 other session with the same goals failed, or had to be revoked.
- 1 call refused or failed, and not learned from: "x.\x1b[2J".`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAFileTeachesOnlyCallsThatCouldRun(t *testing.T) {
	e, run := compile(t, testPolicy()), &Run{Team: "sales"}
	for _, c := range []struct{ tool, arguments string }{
		{search, `{"team":"FIN"}`}, {search, `{}`}, {search, `{"team":"SALES","team":"FIN"}`}, {"linear.delete_team", `{"team":"SALES"}`},
		{"linear.nope", `{}`}, {search, `{"team":"SALES","q":"op://vault/item/field"}`}, {search, `{"team":"Sales"}`},
	} {
		call := e.Read(c.tool, []byte(c.arguments), nil)
		run.Observe(e, &call, 0, false)
	}
	if want := []RunCall{
		{Tool: search, Resources: rules.Set{"linear_team:sales"}, Arguments: []rules.Argument{
			{Name: "team", Values: []rules.Value{{Text: "Sales"}}},
		}},
	}; !reflect.DeepEqual(run.Calls, want) ||
		len(run.Refused) != 6 {
		t.Errorf("got %v, refused %v", run.Calls, run.Refused)
	}
}

// Sessions copy one file to another. However the names vary, and whether or not
// the goals state them, no learned recipe may write a source or read a target.
func TestLearningNeverCrossMultiplies(t *testing.T) {
	p := testPolicy()
	rapid.Check(t, func(t *rapid.T) {
		variety, named := rapid.IntRange(1, 40).Draw(t, "variety"), rapid.Bool().Draw(t, "named")
		folder := rapid.SampledFrom([]string{"/docs/sales/", "/docs/sales/out/"}).Draw(t, "folder")
		runs := repeat(rapid.IntRange(2, 30).Draw(t, "sessions"), 3, func(_ int, user string) *Run {
			from := fmt.Sprint("/docs/sales/a", rapid.IntRange(1, variety).Draw(t, "from"))
			to, goal := fmt.Sprint(folder, "b", rapid.IntRange(1, variety).Draw(t, "to")), "Copy the report"
			if named {
				goal += " " + from + " to " + to
			}
			return session(user, goal, read+" file:"+from, write+" file:"+to)
		})
		options := fromLedger
		options.MinUsers = rapid.IntRange(0, 2).Draw(t, "users")
		first, after := learned(t, p, runs, options)
		for name, recipe := range after.Recipes {
			for _, run := range runs {
				if _, old := p.Recipes[name]; !old && (anyCovers(after, recipe.Steps, run.Goal, write, run.Calls[0].Resources) ||
					anyCovers(after, recipe.Steps, run.Goal, read, run.Calls[1].Resources)) {
					t.Fatalf("%s crosses %v", first, run.Calls)
				}
			}
		}
		if _, again := learned(t, p, runs, options); !reflect.DeepEqual(again.Recipes, after.Recipes) {
			t.Fatalf("a second run differs from %s", first)
		}
	})
}

func TestWhatWasLearnedIsNotProposedAgain(t *testing.T) {
	runs := repeat(30, 3, func(i int, user string) *Run {
		return session(
			user,
			fmt.Sprintf("Announce release %d in team-%d", i, i),
			search+" "+sales,
			fmt.Sprintf("%s slack_channel:team-%d", post, i),
		)
	})
	first, after := learned(t, testPolicy(), runs, fromLedger)
	if second, _ := learned(t, after, runs, fromLedger); strings.Count(first, "new") != 1 || second != "" {
		t.Errorf("first %s, then %s", first, second)
	}
}

func BenchmarkLearn(b *testing.B) {
	e := compile(b, testPolicy())
	runs := repeat(10_000, 3, func(i int, user string) *Run {
		goal := fmt.Sprintf("Summarise topic%c area%c for account %d", 'a'+i%23, 'a'+i%19, i)
		return session(
			user,
			goal,
			search+" "+sales,
			fmt.Sprintf("%s file:/docs/sales/%d/%d", read, i%23, i),
			fmt.Sprintf("%s slack_channel:team-%d", post, i%437),
		)
	})
	for b.Loop() {
		Learn(e, runs, fromLedger)
	}
}
