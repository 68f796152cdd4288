package widening

import (
	"fmt"
	"slices"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/scopes"
)

// memoryUses says what each scope of team memory lets an agent do.
var memoryUses = map[string]string{
	scopes.MemoryRead:  "read the memory",
	scopes.MemoryWrite: "add to the memory",
	scopes.GraphWrite:  "link and withdraw what is in the memory",
}

// MemoryRow says that each of some agents, for each of some users, holds a scope of a team's memory. None needs approval.
type MemoryRow struct {
	Team   string    `json:"team"`
	Scope  string    `json:"scope"`
	Users  rules.Set `json:"users"`
	Agents rules.Set `json:"agents"`
}

// memoryRows returns who can use each team's memory, by team and scope.
func memoryRows(p *rules.Policy) (rows []MemoryRow) {
	members := map[string][]string{}
	for name, user := range p.Users {
		for _, team := range user.Teams {
			if !user.Disabled {
				members[team] = append(members[team], name)
			}
		}
	}
	agents := rules.Names(p.Agents)
	for _, team := range rules.Names(members) {
		for _, scope := range p.Teams[team].Scopes {
			if memoryUses[scope] == "" {
				continue
			}
			row := MemoryRow{Team: team, Scope: scope, Users: rules.NewSet(members[team]...)}
			for _, agent := range agents {
				// One member stands for all, as nothing else about a user bears on memory.
				session := rules.Session{User: row.Users[0], Team: team, Agents: []string{agent}, Scopes: rules.Set{scope}}
				if scopes.Delegated(p, &session).Has(scope) {
					row.Agents = append(row.Agents, agent)
				}
			}
			if len(row.Agents) > 0 {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// memoryAccess returns the rows that fit a query. Memory is no tool, and has no resources.
func memoryAccess(p *rules.Policy, q *AccessQuery) (rows []MemoryRow) {
	if q.Resource != "" || q.Tool != "" {
		return nil
	}
	for _, row := range memoryRows(p) {
		row.Users = slices.DeleteFunc(row.Users, func(user string) bool { return !fits(q.User, user) })
		row.Agents = slices.DeleteFunc(row.Agents, func(agent string) bool { return !fits(q.Agent, agent) })
		if fits(q.Team, row.Team) && len(row.Users) > 0 && len(row.Agents) > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

// memoryPowers returns the agents that newly reach a team's memory, and the users for whom the others newly do.
func (d *differ) memoryPowers() (powers []Power) {
	if len(d.changed("teams"))+len(d.changed("users"))+len(d.changed("agents")) == 0 {
		return nil
	}
	type teamScope struct{ team, scope string }
	before := map[teamScope]MemoryRow{}
	for _, row := range memoryRows(d.was) {
		before[teamScope{team: row.Team, scope: row.Scope}] = row
	}
	for _, row := range memoryRows(d.is) {
		was := before[teamScope{team: row.Team, scope: row.Scope}]
		newAgents, newUsers := row, row
		newAgents.Agents = without(row.Agents, was.Agents)
		newUsers.Agents = without(row.Agents, newAgents.Agents)
		newUsers.Users = slices.DeleteFunc(slices.Clone(row.Users), func(user string) bool { return isMember(d.was, user, row.Team) })
		for _, gained := range []MemoryRow{newAgents, newUsers} {
			if len(gained.Agents) > 0 && len(gained.Users) > 0 {
				powers = append(powers, gained.power())
			}
		}
	}
	return powers
}

func (r *MemoryRow) power() Power {
	restsOn := []setting{{section: "teams", name: r.Team, field: settingScope, value: r.Scope}}
	for _, agent := range r.Agents {
		restsOn = append(restsOn,
			setting{section: "agents", name: agent, field: settingScope, value: r.Scope},
			setting{section: "agents", name: agent, field: settingActive})
	}
	for _, user := range r.Users {
		restsOn = append(restsOn, userSetting(user, settingTeam, r.Team), userSetting(user, settingActive, ""))
	}
	text := fmt.Sprintf(
		"%s, for %s, can now %s of team %s (%s)",
		firstFew(r.Agents),
		firstFew(r.Users),
		memoryUses[r.Scope],
		r.Team,
		r.Scope,
	)
	return Power{Kind: PowerMemory, Team: r.Team, Users: r.Users, Agents: r.Agents, Text: text, restsOn: restsOn}
}
