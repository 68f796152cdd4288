package widening

import (
	"cmp"
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// trustBand counts the levels of trust that an agent has reached. The built-in rules treat all agents of a band alike.
func trustBand(trust int) int {
	band, _ := slices.BinarySearch(rules.TrustLevels(), trust+1)
	return band
}

// nameIndex indexes, on first use, who and what a session of a policy may have.
type nameIndex struct {
	earlier, later *rules.Policy

	members map[string][]string // by team
	sorted  map[string]bool
	recipes map[string][]string // by team
	names   struct{ teams, users, agents, tools []string }
}

func once[V any](names *[]string, entries map[string]V) []string {
	if *names == nil {
		*names = rules.Names(entries)
	}
	return *names
}

// oneOrAll returns one name if it is set, and otherwise all.
func oneOrAll[V any](name string, names *[]string, entries map[string]V) []string {
	if name != "" {
		return []string{name}
	}
	return once(names, entries)
}

// membersOf returns the users of a team who are not disabled, in order.
func (c *nameIndex) membersOf(team string) []string {
	if c.members == nil {
		c.members, c.sorted = map[string][]string{}, map[string]bool{}
		for name, user := range c.later.Users {
			for _, team := range either(user.Disabled, nil, user.Teams) {
				c.members[team] = append(c.members[team], name)
			}
		}
	}
	if !c.sorted[team] {
		slices.Sort(c.members[team])
		c.sorted[team] = true
	}
	return c.members[team]
}

// usersOf returns the one user of a filter, or else the members of a team.
func (c *nameIndex) usersOf(filter *callFilter, team string) []string {
	if filter.user != "" {
		return []string{filter.user}
	}
	return c.membersOf(team)
}

// recipesOf returns the recipes that a team's sessions can be bound to under either policy, in order.
func (c *nameIndex) recipesOf(team string) []string {
	if c.recipes == nil {
		c.recipes = map[string][]string{}
		for _, policy := range []*rules.Policy{c.earlier, c.later} {
			for name, recipe := range policy.Recipes {
				if !recipe.Standing {
					c.recipes[recipe.Team] = append(c.recipes[recipe.Team], name)
				}
			}
		}
		for team, names := range c.recipes {
			c.recipes[team] = rules.NewSet(names...)
		}
	}
	return c.recipes[team]
}

// teamsFor returns the teams in whose sessions a filter's calls can be made, the most telling first.
func (c *checker) teamsFor(filter *callFilter) []string {
	teams := c.is.Users[filter.user].Teams
	if filter.user == "" || filter.team != "" || !c.standard() {
		teams = oneOrAll(filter.team, &c.names.teams, c.is.Teams)
	}
	if !teams.Has(filter.firstTeam) {
		return teams
	}
	return slices.Concat([]string{filter.firstTeam}, without(teams, rules.Set{filter.firstTeam}))
}

// userClass is what the built-in rules see of a user who makes one call.
type userClass struct{ inTeam, inOwners, capable bool }

func (u userClass) mayCall() bool {
	call := rules.Circumstances{Trust: rules.FullTrust, OutsideTeam: !u.inTeam, Foreign: !u.inOwners, LacksCapability: !u.capable}
	return call.Outcome() != rules.Deny
}

func classOfUser(p *rules.Policy, name, team, tool string, owners rules.Set) userClass {
	user, capability := p.Users[name], p.Tools[tool].Capability
	return userClass{
		inTeam:   !user.Disabled && user.Teams.Has(team),
		inOwners: user.Teams.HasAll(owners),
		capable:  capability == "" || user.Capabilities.Has(capability),
	}
}

// usersFor returns a user of each class that may now make a call. wasOwners and owners own its resources.
func (s *search) usersFor(filter *callFilter, group *callGroup, wasOwners, owners rules.Set) (users []string) {
	if !s.standard() {
		return oneOrAll(filter.user, &s.names.users, s.is.Users)
	}
	candidates := s.usersOf(filter, group.team)
	s.effort -= len(candidates) / 10
	var seen []userClass
	for _, name := range candidates {
		if !classOfUser(s.is, name, group.team, group.id, owners).mayCall() {
			continue
		}
		if class := classOfUser(s.was, name, group.team, group.id, wasOwners); group.readsUsers || !slices.Contains(seen, class) {
			seen, users = append(seen, class), append(users, name)
		}
	}
	return users
}

// agentClass is what the built-in rules see of an agent that calls one tool.
type agentClass struct {
	mayCall bool
	band    int
}

func classOfAgent(p *rules.Policy, name, tool string) agentClass {
	agent := p.Agents[name]
	call := rules.Circumstances{Trust: agent.Trust, AgentDisabled: agent.Disabled, LacksScope: !agent.Scopes.Has(p.Tools[tool].Scope)}
	return agentClass{mayCall: call.Outcome() != rules.Deny, band: trustBand(agent.Trust)}
}

// isTrusted reports whether the built-in rules let an agent with some trust do anything.
func isTrusted(trust int) bool { return rules.Circumstances{Trust: trust}.Outcome() != rules.Deny }

// agentsFor returns an agent of each class that may now call a tool, the most trusted first. They are among some, unless that is nil.
func (c *checker) agentsFor(filter *callFilter, t *toolView, among rules.Set) (agents []string) {
	ofAll := filter.agent == "" && among == nil
	if ofAll && t.agents != nil {
		return t.agents
	}
	var seen [][2]agentClass
	for _, name := range oneOrAll(filter.agent, &c.names.agents, c.is.Agents) {
		if among != nil && !among.Has(name) {
			continue
		}
		class := [...]agentClass{classOfAgent(c.was, name, t.id), classOfAgent(c.is, name, t.id)}
		if !c.standard() || class[1].mayCall && (t.readsAgents || !slices.Contains(seen, class)) {
			seen, agents = append(seen, class), append(agents, name)
		}
	}
	slices.SortStableFunc(agents, func(a, b string) int { return cmp.Compare(c.is.Agents[b].Trust, c.is.Agents[a].Trust) })
	if ofAll {
		t.agents = agents
	}
	return agents
}
