package replay

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/replay/glob"
	"github.com/scopememory/scopememory/replay/internal/clauses"
	"github.com/scopememory/scopememory/rules"
)

// Gained returns a digest of the access that the change gains: the changes that may widen, and the
// people, agents, tools, resources and rules that each one reaches. It stays the same when both
// snapshots move by a commit that touches none of those. The report must come straight from [Diff].
func (r *DiffReport) Gained() string {
	g := &gains{checker: newChecker(r.checker.differ, r.checker.now), lines: map[string]bool{}, estates: map[string]estate{}}
	for _, f := range g.findings {
		reaches := false
		for i := range f.leads {
			g.visited = map[string]bool{}
			for sc := range g.scenes(&f.leads[i], !f.seemsWider()) {
				g.scene(&f.leads[i], sc)
				reaches = true
			}
		}
		if reaches || f.seemsWider() || f.Approvers {
			g.note("change", f.Section, f.Name, f.Text, f.Diff)
		}
	}
	sum := sha256.Sum256([]byte(strings.Join(rules.Names(g.lines), "\n")))
	return hex.EncodeToString(sum[:])
}

// gains collects what a change reaches, as a set of lines.
type gains struct {
	*checker
	lines   map[string]bool
	estates map[string]estate // by pattern
	visited map[string]bool   // within one lead
}

// estate holds, by the first of their owners or "", the entries that describe the ids of a pattern.
type estate map[string][]string

func (g *gains) note(parts ...string) { g.lines[fmt.Sprintf("%q", parts)] = true }

// first reports whether the lead meets something for the first time.
func (g *gains) first(parts ...string) bool {
	key := strings.Join(parts, "\x00")
	seen := g.visited[key]
	g.visited[key] = true
	return !seen
}

func (g *gains) scene(l *lead, sc *scene) {
	ownRecipe := l.recipe != "" || l.goals != nil
	if sc.recipe != "" && !ownRecipe && (l.grant != nil || !g.stepsMeet(l, sc)) {
		return
	}
	patterns, pinned := l.patterns, len(l.patterns) > 0
	switch {
	case pinned:
	case ownRecipe && !sc.readsRecipe:
		patterns, pinned = g.stepPatterns(sc), true
	default:
		for i := range sc.templates {
			patterns = append(patterns, sc.templates[i].Kind()+":**")
		}
	}
	if !g.people(l, sc, patterns, pinned) {
		return
	}
	g.note("reach", sc.team, sc.recipe, sc.id, g.is.Credentials[g.after.CredentialFor(sc.team, sc.id)].Class)
	if recipe := g.is.Recipes[sc.recipe]; sc.recipe != "" {
		g.note("recipe", sc.recipe, fmt.Sprint(recipe.Credentials, recipe.Expires, sc.steps))
	}
	if g.first("tool", sc.id) {
		g.tool(l, sc.toolView)
	}
}

// stepsMeet reports whether the scene's steps name any of the lead's resources.
func (g *gains) stepsMeet(l *lead, sc *scene) bool {
	for list := range g.regionLists(sc, l.patterns) {
		for range g.regionIDs(list) {
			return true
		}
	}
	return len(l.patterns) == 0
}

// people notes the users who reach any of the patterns, with the entries that they reach, and reports whether there are any.
func (g *gains) people(l *lead, sc *scene, patterns []string, pinned bool) bool {
	key := []string{"people", sc.team, sc.Capability, listed(patterns), fmt.Sprint(sc.readsUsers)}
	reached := strings.Join(key, " ")
	if !g.first(key...) {
		return g.visited[reached]
	}
	for _, name := range g.usersOf(l, sc.team) {
		if mayCall(g.is, name, sc.team, sc.id, nil) != [...]bool{true, true, true} {
			continue
		}
		owners := g.reachedOwners(g.is.Users[name].Teams, patterns, pinned)
		if len(owners) > 0 || len(patterns) == 0 {
			g.visited[reached] = true
			g.note("user", name, sc.team, sc.Capability, listed(owners))
			if user := g.is.Users[name]; sc.readsUsers {
				g.note("user", name, listed(user.Teams), listed(user.Capabilities))
			}
		}
	}
	return g.visited[reached]
}

// reachedOwners returns those of a user's teams, or "" for none, that own ids of the patterns, and
// notes their entries. Under a pattern that the change itself names, it notes all entries.
func (g *gains) reachedOwners(teams rules.Set, patterns []string, pinned bool) (owners []string) {
	for _, pattern := range patterns {
		entries := g.estateOf(pattern, pinned)
		for _, owner := range append([]string{""}, teams...) {
			if _, owns := entries[owner]; owns {
				owners = append(owners, owner)
				if g.first("estate", pattern, owner) {
					g.note(append([]string{"entries"}, entries[owner]...)...)
				}
			}
		}
		if pinned && g.first("estate", pattern) {
			g.note("entries", fmt.Sprint(entries))
		}
	}
	return rules.NewSet(owners...)
}

func (g *gains) estateOf(pattern string, exactly bool) estate {
	key := fmt.Sprint(pattern, exactly)
	if g.estates[key] != nil {
		return g.estates[key]
	}
	folded, entries := g.is.Fold(pattern), estate{}
	add := func(target rules.Target) {
		owner := slices.Concat(target.Teams, []string{""})[0]
		entries[owner] = append(entries[owner], fmt.Sprint(target.Entry, target.Teams, target.Restricted, target.External))
	}
	ids, globs := g.after.EntriesNear(folded)
	space, complete := glob.Space{Within: []glob.Pattern{glob.Parse(folded)}, Taken: func(id string) bool { return slices.Contains(ids, id) }}, false
	if exactly && rules.IsGlob(folded) {
		for _, pattern := range globs {
			space.Splitters = append(space.Splitters, glob.Parse(pattern))
		}
		var witnesses []string
		witnesses, complete = glob.Regions(space)
		ids = append(ids, witnesses...)
	} else if exactly {
		ids, complete = []string{folded}, true
	}
	for _, id := range ids {
		add(g.after.Locate(id))
	}
	if !complete { // every glob that is near counts, as does what none of them names
		add(rules.Target{})
		for entry, r := range g.is.Resources {
			if _, near := slices.BinarySearch(globs, g.is.Fold(entry)); near {
				add(rules.Target{Entry: entry, Teams: rules.Set{r.Team}, Restricted: r.Restricted, External: r.External})
			}
		}
	}
	for owner := range entries {
		entries[owner] = rules.NewSet(entries[owner]...)
	}
	g.estates[key] = entries
	return entries
}

// tool notes a tool's entry, the rules that bear on it and the agents that may call it.
func (g *gains) tool(l *lead, t *toolView) {
	g.note("tool", t.id, t.Scope, string(t.Access), string(t.Risk), t.Capability, listed(t.Resources), listed(t.Record), string(t.InputSchema))
	for i := range t.templates {
		g.note("kind", t.templates[i].Kind(), fmt.Sprint(g.is.Kinds[t.templates[i].Kind()]))
	}
	for _, rule := range t.isRules.Clauses {
		g.note("rule", rule.Text)
	}
	if !g.isRules.Standard {
		g.note("rule", g.is.Rules[rules.BuiltinFile])
	}
	if l.grant != nil { // its session has its agent already
		return
	}
	for _, name := range pinnedOr(l.agent, &g.names.agents, g.is.Agents) {
		if class := classOfAgent(g.is, name, t.id); class.mayCall {
			g.note("agent", name, t.Scope, fmt.Sprint(either(t.isRules.Reads(clauses.AgentFacts...), g.is.Agents[name].Trust, class.band)))
		}
	}
}
