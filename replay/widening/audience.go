package widening

import (
	"fmt"
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// audience is those of a team's sessions that get the same standing recipes for a tool.
type audience struct {
	wasStanding, standing rules.Set
	// links holds, for each agent in the session's chain, the agents that it may be. It is nil for one agent, whoever it is.
	links []rules.Set
	// band is the lowest band of trust in the chain.
	band int
}

func (a *audience) hasStanding() bool { return len(a.wasStanding)+len(a.standing) > 0 }

func (a *audience) sameRecipes(other *audience) bool {
	return slices.Equal(a.wasStanding, other.wasStanding) && slices.Equal(a.standing, other.standing)
}

// admits reports whether an agent that acts alone is of the audience.
func (a *audience) admits(agent string) bool {
	return a.links == nil || len(a.links) == 1 && a.links[0].Has(agent)
}

// maxChains bounds the chains of agents that are tried for one team and tool.
const maxChains = 64

// audienceList holds the audiences of one team and tool. It is partial if there were too many chains.
type audienceList struct {
	all     []*audience
	partial bool
}

var everyone = &audienceList{all: []*audience{{}}}

// standingRecipes returns, by team, the names of a policy's standing recipes.
func standingRecipes(p *rules.Policy) map[string]rules.Set {
	byTeam := map[string]rules.Set{}
	for name, recipe := range p.Recipes {
		if recipe.Standing {
			byTeam[recipe.Team] = rules.NewSet(append(byTeam[recipe.Team], name)...)
		}
	}
	return byTeam
}

// hasStanding reports whether a team has a standing recipe under either policy.
func (d *differ) hasStanding(team string) bool {
	return len(d.wasStanding[team])+len(d.isStanding[team]) > 0
}

// isStandingRecipe reports whether a recipe is a standing one under either policy.
func (d *differ) isStandingRecipe(name string) bool {
	return d.was.Recipes[name].Standing || d.is.Recipes[name].Standing
}

func (c *checker) audiencesOf(team string, t *toolView) *audienceList {
	if !c.hasStanding(team) {
		return everyone
	}
	key := [2]string{team, t.id}
	if c.audiences[key] == nil {
		c.audiences[key] = c.findAudiences(team, t)
	}
	return c.audiences[key]
}

func (c *checker) findAudiences(team string, t *toolView) *audienceList {
	listsAgents := false
	forTool := func(p *rules.Policy, names rules.Set) (kept rules.Set) {
		for _, name := range names {
			if len(stepsOf(p, name, t.id)) > 0 {
				kept, listsAgents = append(kept, name), listsAgents || len(p.Recipes[name].Agents) > 0
			}
		}
		return kept
	}
	whole := audience{wasStanding: forTool(c.was, c.wasStanding[team]), standing: forTool(c.is, c.isStanding[team])}
	if !listsAgents {
		return &audienceList{all: []*audience{&whole}}
	}
	list := &audienceList{}
	for _, agent := range rules.Names(c.is.Agents) {
		class := classOfAgent(c.is, agent, t.id)
		if !class.mayCall && c.standard() {
			continue
		}
		own := &audience{
			wasStanding: openTo(c.was, whole.wasStanding, agent), standing: openTo(c.is, whole.standing, agent),
			links: []rules.Set{nil}, band: class.band,
		}
		at := slices.IndexFunc(list.all, func(other *audience) bool { return other.sameRecipes(own) && other.band == own.band })
		if at < 0 {
			at, list.all = len(list.all), append(list.all, own)
		}
		list.all[at].links[0] = append(list.all[at].links[0], agent)
	}
	list.addChains(t.readsAgents)
	return list
}

// openTo returns those of some standing recipes that apply to an agent.
func openTo(p *rules.Policy, names rules.Set, agent string) rules.Set {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		listed := p.Recipes[name].Agents
		return len(listed) > 0 && !listed.Has(agent)
	})
}

// addChains adds the sessions in which one agent delegates to another, where they get fewer recipes than either would.
// Such a chain gains when two agents' recipes are made into one, although neither agent does.
func (l *audienceList) addChains(rulesReadAgents bool) {
	singles := slices.Clone(l.all)
	for i := 0; i < len(l.all); i++ {
		for _, next := range singles {
			first := l.all[i]
			chain := &audience{
				wasStanding: common(first.wasStanding, next.wasStanding), standing: common(first.standing, next.standing),
				links: slices.Concat(first.links, next.links), band: min(first.band, next.band),
			}
			isKnown := func(other *audience) bool {
				return !rulesReadAgents && other.sameRecipes(chain) && other.band == chain.band
			}
			if chain.sameRecipes(first) || chain.sameRecipes(next) || len(chain.links) > rules.MaxChain ||
				slices.ContainsFunc(l.all, isKnown) {
				continue
			}
			if len(l.all) == len(singles)+maxChains {
				l.partial = true
				return
			}
			l.all = append(l.all, chain)
		}
	}
}

func common(a, b rules.Set) rules.Set { return without(a, without(a, b)) }

// chainsFor returns a chain of agents for each class of a group's sessions. Most are of one agent.
func (s *search) chainsFor(filter *callFilter, group *callGroup) [][]string {
	chains := [][]string{nil}
	for _, among := range either(group.links == nil, []rules.Set{nil}, group.links) {
		var longer [][]string
		for _, chain := range chains {
			for _, agent := range s.agentsFor(filter, group.toolView, among) {
				longer = append(longer, append(slices.Clip(chain), agent))
			}
		}
		chains = longer
		if len(group.links) > 1 && len(chains) > maxChains {
			chains = chains[:maxChains]
			s.cannotRuleOut("%s", tooManyChains(group))
		}
	}
	return chains
}

func tooManyChains(group *callGroup) string {
	return fmt.Sprintf("the standing recipes of team %s list too many different agents to try every chain on %s", group.team, group.id)
}
