package console

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// What stands in for a name that the viewer may not see.
const (
	hiddenName     = "(hidden)"
	hiddenResource = "(another team's resource)"
)

// viewer decides what a person may see, by their own teams and never by those of a session's user.
// This file says which names are another team's, and visible.go takes them out of each page's data.
type viewer struct {
	// Reviewer is set for someone who sees every team's data.
	Reviewer bool
	user     string
	// teams are those that the person is in, or approves for, on main.
	teams rules.Set
	// policies say who owns what: main, and any other that the page is about.
	// An entry is hidden if another team has it in one of them, and the viewer's teams have it in none.
	policies []*rules.Snapshot
}

func newViewer(main *rules.Snapshot, user string) viewer {
	teams := slices.Clone(main.Policy.Users[user].Teams)
	for name, team := range main.Policy.Teams {
		if team.Approvers.Has(user) {
			teams = append(teams, name)
		}
	}
	return viewer{Reviewer: main.Policy.IsReviewer(user), user: user, teams: rules.NewSet(teams...), policies: []*rules.Snapshot{main}}
}

// alsoUnder returns a viewer that also knows the owners under another policy, which may be nil.
func (w viewer) alsoUnder(policy *rules.Snapshot) viewer {
	if policy != nil {
		w.policies = append(slices.Clip(w.policies), policy)
	}
	return w
}

func (w viewer) seesTeam(team string) bool { return w.Reviewer || w.teams.Has(team) }

// seesRequest also admits the teams whose resources a session of another team asks for.
func (w viewer) seesRequest(request *rules.Request, sessionTeam string) bool {
	asksOwnTeam := func(g rules.Grant) bool { return slices.ContainsFunc(g.Teams, w.seesTeam) }
	return w.seesTeam(sessionTeam) || slices.ContainsFunc(request.Grants, asksOwnTeam)
}

// owners returns the teams that own an entry under any of the policies. What all teams share has none.
func (w viewer) owners(section, name string) (teams []string) {
	for _, snapshot := range w.policies {
		policy := snapshot.Policy
		switch section {
		case "teams":
			if _, exists := policy.Teams[name]; exists {
				teams = append(teams, name)
			}
		case "users":
			teams = append(teams, policy.Users[name].Teams...)
		case "resources":
			teams = append(teams, resourceOwners(snapshot, name)...)
		case "credentials":
			teams = append(teams, policy.Credentials[name].Team)
		case "recipes":
			teams = append(teams, policy.Recipes[name].Team)
		case "tests":
			teams = append(teams, policy.Tests[name].Session.Team)
		}
	}
	return slices.DeleteFunc(teams, func(team string) bool { return team == "" })
}

// resourceOwners takes an entry's key, an id or a pattern.
func resourceOwners(snapshot *rules.Snapshot, name string) []string {
	if entry, listed := snapshot.Policy.Resources[name]; listed && entry.Team != "" {
		return []string{entry.Team}
	}
	return slices.Concat(snapshot.Locate(name).Teams, snapshot.Locate(rules.UnquoteGlob(name)).Teams)
}

func (w viewer) areOthers(owners []string) bool {
	return len(owners) > 0 && !slices.ContainsFunc(owners, w.seesTeam)
}

func (w viewer) hidesResource(name string) bool {
	return !w.Reviewer && w.areOthers(w.owners("resources", name))
}

// isShared reports whether a name is one that every member of the viewer's teams has to deal with.
func (w viewer) isShared(name string) bool {
	return name == w.user || slices.ContainsFunc(w.policies, func(snapshot *rules.Snapshot) bool {
		policy := snapshot.Policy
		_, isAgent := policy.Agents[name]
		_, isTool := policy.Tools[name]
		approves := slices.ContainsFunc(w.teams, func(team string) bool { return policy.Teams[team].Approvers.Has(name) })
		return isAgent || isTool || approves || name == policy.Governance.Reviewers || policy.IsReviewer(name)
	})
}

// name returns the name of an entry of any kind, or what stands in for it.
func (w viewer) name(name string) string {
	if w.Reviewer {
		return name
	}
	if strings.Contains(name, ":") && w.hidesResource(name) {
		return hiddenResource
	}
	teams := w.owners("teams", name)
	owners := slices.Concat(teams, w.owners("users", name), w.owners("recipes", name), w.owners("credentials", name),
		w.owners("tests", name))
	switch {
	case !w.areOthers(owners) || w.isShared(name):
		return name
	case len(teams) > 0:
		return proofs.OtherTeam
	}
	return hiddenName
}

func (w viewer) names(names []string) []string { return mapped(names, w.name) }

// wordOrQuote matches what may be a name in a sentence or a fact.
var wordOrQuote = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|[^\s,;()"\x60]+`)

// hiddenList matches a list in brackets of which no name is left.
var hiddenList = regexp.MustCompile(` \((\(hidden\)(, )?)+\)`)

// text hides the names in a sentence or a fact. Since a name with spaces or
// brackets is not one word, the caller also passes the names that it knows the text may hold.
func (w viewer) text(text string, mayHold ...string) string {
	if w.Reviewer {
		return text
	}
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	held := kept(mayHold, func(name string) bool { return strings.Contains(text, name) && wordOrQuote.FindString(name) != name })
	for _, name := range slices.SortedFunc(slices.Values(held), longestFirst) {
		text = strings.ReplaceAll(text, name, w.name(name))
	}
	text = wordOrQuote.ReplaceAllStringFunc(text, w.word)
	return hiddenList.ReplaceAllString(strings.ReplaceAll(text, "team "+proofs.OtherTeam, "another team"), "")
}

func (w viewer) word(word string) string {
	if quoted, err := strconv.Unquote(word); err == nil && word[0] == '"' {
		if shown := w.name(quoted); shown != quoted {
			return strconv.Quote(shown)
		}
		return word
	}
	bare := strings.TrimRight(word, ".:")
	if shown := w.name(bare); shown != bare {
		return shown + word[len(bare):]
	}
	return w.name(word)
}

// refusal returns an error's message. Its later lines list rows, tests and changes of any team, so only reviewers get them.
func (w viewer) refusal(err error) string {
	first, _, hasMore := strings.Cut(err.Error(), "\n")
	if w.Reviewer || !hasMore {
		return w.text(err.Error())
	}
	return w.text(
		strings.TrimRight(first, ":."),
	) + ". The details may name other teams' entries, so the console shows them only to reviewers"
}

// mapped returns a new list, since a page's data is often shared with other viewers' pages.
func mapped[T any](items []T, change func(T) T) []T {
	changed := slices.Clone(items)
	for i := range changed {
		changed[i] = change(changed[i])
	}
	return changed
}

// kept returns a new list of the items that pass.
func kept[T any](items []T, passes func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !passes(item) })
}
