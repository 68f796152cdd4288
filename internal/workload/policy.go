package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// The workload's custom rule is in RuleFile, and denies an `amount` above AmountLimit.
const (
	RuleFile    = "amounts.mg"
	AmountLimit = 10_000
)

// AmountRule returns the text of the custom rule, for any limit.
func AmountRule(limit int) string {
	return fmt.Sprintf("deny(\"amount_too_large\") :- argument(\"amount\", Amount), Amount > %d.\n", limit)
}

// Reviewers is the team that approves changes of policy, and Reviewer is its one member.
const (
	Reviewers = "security"
	Reviewer  = "reviewer"
)

const (
	toolsPerServer = 20
	agentCount     = 20
	capability     = "move_money"
	tokenClass     = "api.token"
)

// style is how a server's tools name their resources.
type style struct {
	kind, template string
	name           string // a format, of the team's name and a number
	properties     string // of the schema
}

var styles = []style{
	{"project", "project:{project}", "%s-P%d", `"project":{"type":"string"}`},
	{"repo", "repo:{owner}/{repo}", "%s/service-%d", `"owner":{"type":"string"},"repo":{"type":"string"}`},
	{"channel", "channel:{channel}", "%s-room-%d", `"channel":{"type":"string"}`},
	{"file", "file:{paths}", "/%s/area-%d", `"paths":{"items":{"type":"string"},"type":"array"}`},
}

type tool struct {
	rules.Tool
	id    string
	style int
}

type team struct {
	name      string
	members   []string
	tools     []*tool    // within its scopes
	resources [][]string // by style
	// shared is the folder of its standing recipe, and readers are its tools that read files.
	shared  string
	readers []*tool
}

type recipe struct {
	rules.Recipe
	name  string
	team  *team
	tools []*tool // by step
}

func (w *Workload) addTools() {
	for i := range w.Scale.Tools {
		server, n := fmt.Sprintf("app%02d", i/toolsPerServer), i%toolsPerServer
		t := tool{style: i / toolsPerServer % len(styles)}
		t.Scope, t.Access, t.Risk, t.Resources = server+":write", rules.Write, rules.Medium, rules.Set{styles[t.style].template}
		verb := "update"
		switch {
		case n == 0:
			verb, t.Scope, t.Access, t.Risk, t.Resources = "search", server+":read", rules.Read, rules.Low, nil
		case n < 12:
			verb, t.Scope, t.Access, t.Risk = "get", server+":read", rules.Read, rules.Low
		case n == 16 || n == 17:
			verb, t.Record = "charge", rules.Set{"amount"}
		case n == 18:
			verb, t.Risk, t.Capability, t.Record = "refund", rules.High, capability, rules.Set{"amount"}
		case n == 19:
			verb, t.Access, t.Risk = "purge", rules.Admin, rules.High
		}
		t.Untrusted, t.OpenWorld = n%5 == 0, n == 15
		if n%2 == 1 {
			t.InputSchema = rules.JSON(
				`{"properties":{"amount":{"type":"number"},"note":{"type":"string"},` + styles[t.style].properties + `},"type":"object"}`,
			)
			t.InputSchema, _ = rules.CanonicalJSON([]byte(t.InputSchema)) // Validate would report a fault
		}
		t.id = fmt.Sprintf("%s.%s_%02d", server, verb, n)
		w.tools, w.Policy.Tools[t.id] = append(w.tools, t), t.Tool
	}
}

// addTeams gives each team most of the servers, and a credential for one of them.
func (w *Workload) addTeams(d dice) {
	w.Policy.Governance = rules.Governance{Reviewers: Reviewers, Quorum: 1}
	w.Policy.Teams[Reviewers] = rules.Team{}
	for i := range w.Scale.Teams {
		t := team{name: fmt.Sprintf("team%03d", i), resources: make([][]string, len(styles))}
		var scopes []string
		for server := range slices.Chunk(w.tools, toolsPerServer) {
			if len(t.tools) < 3*toolsPerServer || d.percent(40) {
				for j := range server {
					t.tools, scopes = append(t.tools, &server[j]), append(scopes, server[j].Scope)
				}
			}
		}
		w.Policy.Credentials[t.name+"-token"] = rules.Credential{
			Class: tokenClass, Team: t.name, Server: rules.ServerOf(pick(d, t.tools).id),
			Ref: "env:SMCTL_SECRET_WORKLOAD", Inject: rules.Injection{Header: "Authorization"},
		}
		w.teams, w.Policy.Teams[t.name] = append(w.teams, t), rules.Team{Scopes: rules.NewSet(scopes...), Approvers: rules.Set{userName(i)}}
	}
}

func userName(i int) string { return fmt.Sprintf("user%05d", i) }

// addUsers deals the users out to the teams. A team's first member is its approver.
func (w *Workload) addUsers(d dice) {
	w.Policy.Users[Reviewer] = rules.User{Teams: rules.Set{Reviewers}}
	for i := range w.Scale.Users {
		home := &w.teams[i%len(w.teams)]
		user := rules.User{Teams: rules.Set{home.name}, Disabled: i >= len(w.teams) && d.percent(1)}
		if d.percent(25) {
			user.Teams = rules.NewSet(home.name, pick(d, w.teams).name)
		}
		if d.percent(30) {
			user.Capabilities = rules.Set{capability}
		}
		home.members, w.Policy.Users[userName(i)] = append(home.members, userName(i)), user
	}
}

func (w *Workload) addAgents() {
	var scopes []string
	for _, t := range w.tools {
		scopes = append(scopes, t.Scope)
	}
	for i := range agentCount {
		agent := rules.Agent{Trust: 100 - i, Scopes: rules.NewSet(scopes...)}
		switch i {
		case 16:
			agent.Scopes = slices.DeleteFunc(agent.Scopes, func(scope string) bool { return strings.HasSuffix(scope, ":write") })
		case 17, 18:
			agent.Trust = 65
		case 19:
			agent.Trust = 40
		}
		name := fmt.Sprintf("agent%02d", i)
		w.agents, w.Policy.Agents[name] = append(w.agents, name), agent
	}
}

// addResources lists a fifth of the files as whole folders.
func (w *Workload) addResources(d dice) {
	w.Policy.Kinds["project"] = rules.Kind{IgnoreCase: true}
	for i := range w.Scale.Resources {
		owner, n := &w.teams[i%len(w.teams)], i/len(w.teams)
		style := n % len(styles)
		entry := styles[style].kind + ":" + fmt.Sprintf(styles[style].name, owner.name, n)
		if styles[style].kind == "file" && n%5 == 0 {
			entry += "/**"
		}
		owner.resources[style] = append(owner.resources[style], entry)
		w.Policy.Resources[entry] = rules.Resource{
			Team: owner.name, Restricted: d.percent(4), External: d.percent(2), Private: n%9 == 0, Public: n%9 == 1,
		}
	}
}

var (
	goalVerbs  = strings.Fields("prepare reconcile triage summarise audit migrate archive draft escalate publish forecast")
	goalTopics = strings.Fields(
		"renewal invoice incident roadmap onboarding payroll release contract backlog campaign outage vendor budget",
	)
	goalForms = strings.Fields("report checklist digest timeline ledger briefing dashboard")
)

func (w *Workload) addRecipes(d dice) {
	for i := range w.Scale.Recipes {
		r, n := recipe{name: fmt.Sprintf("recipe%04d", i), team: &w.teams[i%len(w.teams)]}, i/len(w.teams)
		r.Team = r.team.name
		r.Goals = rules.Set{
			fmt.Sprintf("%s the %s %s", goalVerbs[n%len(goalVerbs)], goalTopics[n%len(goalTopics)], goalForms[n%len(goalForms)]),
		}
		if d.percent(90) {
			r.Credentials = rules.Set{tokenClass}
		}
		for steps := 4 + d.IntN(5); len(r.Steps) < steps; {
			if t := pick(d, r.team.tools); t.Access != rules.Admin && !slices.Contains(r.tools, t) {
				r.tools, r.Steps = append(r.tools, t), append(r.Steps, newStep(d, r.team, t))
			}
		}
		w.recipes, w.Policy.Recipes[r.name] = append(w.recipes, r), r.Recipe
	}
}

func newStep(d dice, owner *team, t *tool) rules.Step {
	step := rules.Step{
		Tool:     t.id,
		Approval: rules.Auto,
		TTL:      rules.Duration(pick(d, []time.Duration{5, 15, 60}) * time.Minute),
		Calls:    pick(d, []int{3, 10, 20}),
	}
	if t.Risk == rules.High || d.percent(10) {
		step.Approval = rules.Human
	}
	for range len(t.Resources) * (1 + d.IntN(3)) {
		step.Resources = append(step.Resources, pick(d, owner.resources[t.style]))
	}
	step.Resources = rules.NewSet(step.Resources...)
	return step
}
