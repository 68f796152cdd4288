package rules

import (
	"cmp"
	"sync"
)

// Stock returns an engine with this release's built-in rules, and nothing else.
var Stock = sync.OnceValue(func() *Engine {
	return mustCompile(&Policy{Rules: map[string]string{BuiltinFile: BuiltinRules}}, nil)
})

func mustCompile(p *Policy, previous *Engine) *Engine {
	engine, err := Compile(p, previous)
	if err != nil {
		panic(err) // the policy is this package's own, and every test compiles it
	}
	return engine
}

// FullTrust is the most trust that an agent can have.
const FullTrust = 100

// Circumstances describe a kind of call, so that code can ask the built-in rules about it and need not restate them.
// Each flag is a departure from the easiest case: an active member's agent calls a tool on a resource of
// the session's team, and an automatic step covers the call.
type Circumstances struct {
	// Access and Risk are read and low unless they are set.
	Access Access
	Risk   Risk
	Trust  int

	// OutsideTeam is set if the user is disabled, or not in the session's team.
	OutsideTeam     bool
	LacksCapability bool
	AgentDisabled   bool
	// LacksScope is set if the team or the agent lacks the tool's scope.
	LacksScope bool
	// NoStep is set if no step covers the call.
	NoStep bool

	// OtherTeams is set if another team of the user owns the resource, and Foreign if a team without the user does.
	OtherTeams, Foreign  bool
	Unowned              bool
	Restricted, External bool
}

var stockOutcomes sync.Map // Circumstances to Outcome

// Outcome returns what this release's built-in rules decide in the circumstances.
func (c Circumstances) Outcome() Outcome {
	if known, found := stockOutcomes.Load(c); found {
		outcome, _ := known.(Outcome)
		return outcome
	}
	engine := mustCompile(c.policy(), Stock())
	tree := NewTree(Session{
		ID: "s", User: "user", Team: "own", Agents: []string{"agent"}, Scopes: NewSet("scope", ActionsScope), Recipe: "recipe", Expires: 1,
	})
	outcome := engine.DecideOn(tree, tree.Root(), &Call{Tool: "server.tool"}, []string{"kind:name"}, 0).Outcome
	stockOutcomes.Store(c, outcome)
	return outcome
}

// policy returns the smallest policy in which the circumstances hold.
func (c Circumstances) policy() *Policy {
	tool := Tool{Scope: "scope", Access: cmp.Or(c.Access, Read), Risk: cmp.Or(c.Risk, Low), Resources: Set{"kind:{name}"}}
	if c.LacksCapability {
		tool.Capability = "capability"
	}
	agent := Agent{Trust: c.Trust, Disabled: c.AgentDisabled}
	if !c.LacksScope {
		agent.Scopes = Set{"scope"}
	}
	recipe := Recipe{Team: "own"}
	if !c.NoStep {
		recipe.Steps = []Step{{Tool: "server.tool", Resources: Set{"kind:name"}, Approval: Auto, TTL: DefaultTTL, Calls: 1}}
	}
	resource := Resource{Team: "own", Restricted: c.Restricted, External: c.External}
	switch {
	case c.Foreign:
		resource.Team = "foreign"
	case c.OtherTeams:
		resource.Team = "other"
	case c.Unowned:
		resource.Team = ""
	}
	return &Policy{
		Teams:     map[string]Team{"own": {Scopes: Set{"scope"}}},
		Users:     map[string]User{"user": {Teams: NewSet("own", "other"), Disabled: c.OutsideTeam}},
		Agents:    map[string]Agent{"agent": agent},
		Resources: map[string]Resource{"kind:name": resource},
		Tools:     map[string]Tool{"server.tool": tool},
		Recipes:   map[string]Recipe{"recipe": recipe},
		Rules:     Stock().Policy.Rules,
	}
}

// TrustLevels returns, in order, each trust at which the built-in rules begin to treat an agent differently.
var TrustLevels = sync.OnceValue(func() (levels []int) {
	outcomes := func(trust int) (all [2]Outcome) {
		for i, access := range []Access{Read, Write} {
			all[i] = Circumstances{Access: access, Trust: trust}.Outcome()
		}
		return all
	}
	for trust := 1; trust <= FullTrust; trust++ {
		if outcomes(trust) != outcomes(trust-1) {
			levels = append(levels, trust)
		}
	}
	return levels
})
