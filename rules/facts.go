package rules

import (
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules/datalog"
)

// situation is one call in its session, with the facts gathered about it. The
// facts are few on purpose: calls that look alike then share a shape.
type situation struct {
	engine  *Engine
	tree    *Tree
	session *Session
	call    *Call
	now     Time
	// supposed, if not nil, stands in for the resources that the call's arguments name.
	supposed []string

	tool    *compiledTool   // nil if unknown
	recipe  *compiledRecipe // nil if none applies
	targets []Target
	fault   *Fault
	facts   datalog.Facts
	ids     []string // scratch
}

func (s *situation) gather() {
	s.facts.Reset(s.engine.program.Program)
	s.tool, s.recipe = s.engine.tools[s.call.Tool], s.engine.recipeOf(s.session, s.now)
	s.targets, s.fault = nil, s.call.Fault
	s.facts.AddText(factCallTool, s.call.Tool)
	s.gatherDelegation()
	if s.call.Secret {
		s.facts.AddText(factArgumentSecret, s.call.Tool)
	}
	if s.tool != nil {
		s.gatherTool()
		s.gatherResources()
		s.gatherArguments()
		s.gatherSteps()
		s.gatherHumanGrants()
	}
}

func (s *situation) gatherDelegation() {
	f, session, policy := &s.facts, s.session, s.engine.Policy
	f.AddText(factSessionUser, session.User)
	f.AddText(factSessionTeam, session.Team)
	if status := s.tree.Status(session.ID, s.now); status != Active {
		f.AddText(factSessionOver, string(status))
	}
	if s.recipe != nil {
		f.AddText(factSessionRecipe, session.Recipe)
	}
	user, known := policy.Users[session.User]
	if known && !user.Disabled {
		f.AddText(factUserActive, session.User)
	}
	if user.Teams.Has(session.Team) {
		f.AddText(factMember, session.User, session.Team)
	}
	for _, team := range user.Teams {
		if team != session.Team {
			f.AddText(factMember, session.User, team)
		}
	}
	for _, capability := range user.Capabilities {
		f.AddText(factUserCapability, session.User, capability)
	}
	for _, name := range session.Agents {
		f.AddText(factSessionAgent, name)
		agent, known := policy.Agents[name]
		if known && !agent.Disabled {
			f.AddText(factAgentActive, name)
		}
		f.Add(factAgentTrust, datalog.String(name), datalog.Int(int64(agent.Trust)))
		if s.tool != nil && agent.Scopes.Has(s.tool.Scope) {
			f.AddText(factAgentScope, name, s.tool.Scope)
		}
	}
}

func (s *situation) gatherTool() {
	f, id, tool, session := &s.facts, s.call.Tool, s.tool, s.session
	team, server := s.engine.team(session.Team), ServerOf(id)
	f.AddText(factToolServer, id, server)
	f.AddText(factToolScope, id, tool.Scope)
	f.AddText(factToolAccess, id, string(tool.Access))
	f.AddText(factToolRisk, id, string(tool.Risk))
	if s.call.ToolChanged {
		f.AddText(factToolChanged, id)
	}
	if team.scopes[tool.Scope] {
		f.AddText(factTeamScope, session.Team, tool.Scope)
	}
	if session.Scopes.Has(tool.Scope) {
		f.AddText(factConsent, tool.Scope)
	}
	if tool.Capability != "" {
		f.AddText(factToolCapability, id, tool.Capability)
		if session.Scopes.Has(ActionsScope) {
			f.AddText(factConsent, ActionsScope)
		}
	}
	if credential, needed := team.credentials[server]; needed {
		class := credential.class
		f.AddText(factCredentialNeeded, class)
		if s.recipe != nil && s.recipe.Credentials.Has(class) {
			f.AddText(factRecipeCredential, class)
		}
	}
}

// resolve finds the call's resources. A faulty template does not hide the others' denials.
func (s *situation) resolve() {
	policy, ids := s.engine.Policy, s.ids[:0]
	for i := range s.tool.templates {
		template, start := &s.tool.templates[i], len(ids)
		ignoreCase := policy.Kinds[template.Kind()].IgnoreCase
		var fault *Fault
		if ids, fault = template.expand(ids, s.call, ignoreCase); s.fault == nil {
			s.fault = fault
		}
		for j := start; j < len(ids) && ignoreCase; j++ {
			ids[j] = policy.Fold(ids[j])
		}
	}
	slices.Sort(ids)
	s.ids = slices.Compact(ids)
	s.targets = make([]Target, len(s.ids))
	for i, id := range s.ids {
		s.targets[i] = s.engine.resources.locate(id)
	}
}

func (s *situation) gatherResources() {
	if s.supposed == nil {
		s.resolve()
	} else {
		s.suppose()
	}
	f := &s.facts
	f.Add(factResourceCount, datalog.Int(int64(len(s.targets))))
	for i := range s.targets {
		target := &s.targets[i]
		f.AddText(factCallResource, target.ID)
		f.AddText(factResourceKind, target.ID, target.ID[:strings.IndexByte(target.ID, ':')])
		for _, team := range target.Teams {
			f.AddText(factResourceTeam, target.ID, team)
		}
		if target.Restricted {
			f.AddText(factRestricted, target.ID)
		}
		if target.External {
			f.AddText(factExternal, target.ID)
		}
	}
}

func (s *situation) gatherArguments() {
	if s.fault != nil {
		s.facts.AddText(factArgumentFault, s.fault.Field)
	}
	for _, name := range s.tool.Record {
		for _, value := range s.call.Values(name) {
			s.facts.Add(factArgument, datalog.String(name), value.fact())
		}
	}
	for _, reason := range s.call.Advice {
		s.facts.AddText(factAdvice, reason)
	}
}

// steps returns the recipe's steps for the call's tool.
func (s *situation) steps() []compiledStep {
	if s.recipe == nil {
		return nil
	}
	return s.recipe.steps[s.call.Tool]
}

func (s *situation) gatherSteps() {
	f, steps := &s.facts, s.steps()
	for i := range steps {
		step, named := &steps[i], 0
		for j := range s.targets {
			if id := s.targets[j].ID; names(step.patterns, step.NamedInGoal, s.session.Goal, id) {
				f.AddText(factStepNames, step.key, id)
				named++
			}
		}
		if named == 0 && len(s.targets) > 0 {
			continue
		}
		f.AddText(factStep, step.key, string(step.Approval))
		if step.Approval == Auto && s.tree.stepCallsLeft(step, steps) > 0 {
			f.AddText(factStepHasCalls, step.key)
			if grant := s.tree.liveAutomatic(step.key, s.ids, s.now); grant != nil {
				f.AddText(factAutomaticGrant, grant.ID, step.key)
			}
		}
	}
}

// gatherHumanGrants states the approved grants that are live and name the call.
func (s *situation) gatherHumanGrants() {
	for i := range s.tree.Approved {
		grant := &s.tree.Approved[i]
		if !s.engine.grantNames(grant, s.session, s.call, s.targets) || s.tree.CallsLeft(grant, s.now) == 0 {
			continue
		}
		s.facts.AddText(factHumanGrant, grant.ID)
		for _, team := range grant.Teams {
			s.facts.AddText(factGrantTeam, grant.ID, team)
		}
		if grant.Exact() {
			s.facts.AddText(factGrantExact, grant.ID)
		}
	}
}
