package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/rules"
)

const start rules.Time = 1_800_000_000_000

const testPolicy = `
governance: {reviewers: security}
teams:
  sales: {scopes: [app:read, app:write, app:extra], approvers: [lead, rep]}
  support: {approvers: [support-lead]}
  finance: {approvers: [finance-lead]}
  security: {}
users:
  rep: {teams: [sales, support], capabilities: [refund]}
  lead: {teams: [sales]}
  support-lead: {teams: [support]}
  finance-lead: {teams: [finance]}
agents:
  bot: {trust: 80, scopes: [app:read, app:write, app:secret]}
  reader: {trust: 90, scopes: [app:read]}
  junior: {trust: 50, scopes: [app:read, app:write]}
  stray: {trust: 49, scopes: [app:read, app:write]}
kinds:
  repo: {ignore_case: true}
resources:
  doc:team/**: {team: sales}
  doc:team/hr/**: {team: sales, restricted: true}
  doc:team/shared-*: {team: sales, external: true}
  doc:team/money/**: {team: finance}
  doc:team/cases/**: {team: support}
  repo:Acme/Site: {team: sales}
credentials:
  vault: {class: vault.token, team: sales, server: vault, ref: "env:SMCTL_SECRET_X", inject: {env: X}}
tools:
  app.read: {scope: app:read, access: read, risk: low, resources: ["doc:{path}"]}
  app.write: {scope: app:write, access: write, risk: medium, resources: ["doc:{path}"], record: [amount]}
  app.send: {scope: app:write, access: write, risk: medium, resources: ["doc:{path}", "doc:{cc?}"]}
  app.clone: {scope: app:read, access: read, risk: low, resources: ["repo:{owner}/{repo}"]}
  app.ticket: {scope: app:read, access: read, risk: low, resources: ["ticket:{ref.id}"]}
  app.wipe: {scope: app:write, access: write, risk: high, resources: ["doc:{path}"]}
  app.admin: {scope: app:write, access: admin}
  app.refund: {scope: app:write, access: write, risk: low, capability: refund}
  app.extra: {scope: app:extra, access: read, risk: low}
  app.secret: {scope: app:secret, access: read, risk: low}
  app.typed:
    scope: app:read
    access: read
    risk: low
    input_schema: {type: object, required: [name], additionalProperties: false, properties: {name: {type: string}, count: {type: integer}}}
  vault.read: {scope: app:read, access: read, risk: low}
recipes:
  work:
    team: sales
    goals: [do the work]
    steps:
      - {tool: app.read, resources: ["doc:team/**", "doc:loose"], approval: auto, ttl: 10m, calls: 3}
      - {tool: app.write, resources: ["doc:team/a", "doc:team/shared-ok"], approval: auto, ttl: 10m, calls: 3}
      - {tool: app.write, resources: ["doc:team/b"], approval: auto, ttl: 10m, calls: 1}
      - {tool: app.send, resources: ["doc:team/**"], approval: human, ttl: 1h, calls: 2}
      - {tool: app.clone, resources: ["repo:acme/*"], named_in_goal: true, approval: auto}
      - {tool: app.wipe, resources: ["doc:team/a"], approval: auto, calls: 5}
      - {tool: app.wipe, resources: ["doc:team/b"], approval: human, calls: 5}
      - {tool: app.refund, approval: auto}
      - {tool: app.typed, approval: auto}
      - {tool: vault.read, approval: auto}
`

// world is a session under a policy, with a clock.
type world struct {
	*testing.T
	engine  *rules.Engine
	tree    *rules.Tree
	session *rules.Session
	now     rules.Time
}

func load(t testing.TB, files rules.Files) *rules.Engine {
	t.Helper()
	_, engine, err := rules.Load(files, rules.BuiltinRules)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, engine: load(t, rules.Files{"policy.yaml": []byte(testPolicy)}), now: start}
	w.delegate(func(*rules.Delegation) {})
	return w
}

func usualDelegation() rules.Delegation {
	return rules.Delegation{User: "rep", Team: "sales", Agent: "bot", Goal: "Update Acme/Site.", Recipe: "work"}
}

// delegate starts the session over, with a change to the usual delegation.
func (w *world) delegate(change func(*rules.Delegation)) {
	delegation := usualDelegation()
	change(&delegation)
	w.tree = rules.NewTree(delegation.Session(w.engine.Policy, "s1", w.now))
	w.session = w.tree.Root()
}

// merge changes the policy under the running session.
func (w *world) merge(change func(*rules.Policy)) {
	w.Helper()
	policy := w.engine.Policy.Clone()
	change(policy)
	var err error
	if w.engine, err = rules.Validate(policy, w.engine); err != nil {
		w.Fatal(err)
	}
}

func (w *world) rule(text string) {
	w.Helper()
	w.merge(func(p *rules.Policy) { p.Rules["custom.mg"] = text })
}

func (w *world) editStep(i int, change func(*rules.Step)) {
	w.Helper()
	w.merge(func(p *rules.Policy) {
		recipe := p.Recipes["work"]
		recipe.Steps = append([]rules.Step(nil), recipe.Steps...)
		change(&recipe.Steps[i])
		p.Recipes["work"] = recipe
	})
}

// child hands the session on to another agent.
func (w *world) child(agent string, scopes rules.Set) {
	w.Helper()
	child, err := w.engine.Child(w.tree, w.session, agent, scopes, 0, w.now)
	if err != nil {
		w.Fatal(err)
	}
	w.tree.Add(child)
	w.session = w.tree.Session(child.ID)
}

func (w *world) wait(d time.Duration) { w.now = w.now.Add(rules.Duration(d)) }

// The decisions, as tests spell them.
const (
	allow  = "ALLOW"
	auto   = "AUTO_APPROVE_EPHEMERAL_GRANT"
	deny   = "DENY "
	repair = "REPAIR invalid_arguments"
	ask    = "ESCALATE_HUMAN "
)

func (w *world) read(tool, arguments string) *rules.Call {
	call := w.engine.Read(tool, []byte(arguments), []byte("key"))
	return &call
}

// call makes a call, wants an outcome with exactly these reasons, and does what the daemon would do next.
func (w *world) call(tool, arguments, want string) rules.Decision {
	w.Helper()
	return w.decide(w.read(tool, arguments), want)
}

func (w *world) decide(call *rules.Call, want string) rules.Decision {
	w.Helper()
	d := w.engine.Decide(w.tree, w.session, call, w.now)
	if got := strings.TrimSpace(string(d.Outcome) + " " + strings.Join(d.Reasons, " ")); got != want {
		w.Errorf("%s %.200v: got %s, want %s", call.Tool, call.Arguments, got, want)
	}
	if explained := w.engine.Explain(w.tree, w.session, call, w.now); !explained.Equal(&d.Verdict) {
		w.Errorf("%s: the cache gives %+v, and plain Mangle %+v", call.Tool, d.Verdict, explained.Verdict)
	}
	w.tree.Apply(call, new(w.engine.Follow(w.tree, w.session, call, d, w.now)), w.now)
	return d
}

// on calls a tool on one document.
func (w *world) on(tool, path, want string) rules.Decision {
	w.Helper()
	return w.call(tool, `{"path":"`+path+`"}`, want)
}

func (w *world) lastRequest() *rules.Request { return &w.tree.Requests[len(w.tree.Requests)-1] }

// approve merges the latest request, and returns its first grant.
func (w *world) approve() rules.Grant {
	request := w.lastRequest()
	w.tree.Close(request.ID, rules.RequestApproved, "", w.now)
	w.tree.Approved = append(w.tree.Approved, request.Grants...)
	return request.Grants[0]
}

// scenarios runs each one in a world of its own.
func scenarios(t *testing.T, all map[string]func(w *world)) {
	for name, run := range all {
		t.Run(name, func(t *testing.T) { run(newWorld(t)) })
	}
}
