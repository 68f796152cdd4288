package recipes

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// The evidence that a standing step needs.
const (
	// A place needs this many tasks that were worded differently.
	minStandingTasks = 3
	// A place, and each tool and setting of switches in it, needs this many sessions, even in a short file.
	minStandingSessions = 2
	// This many sessions with matching goals are a recurring workflow, which a goal recipe serves with less access.
	minRecurring = 3
)

// place is a folder or a repository in which open-ended work was done.
type place struct {
	// id is the folder or the repository, and pattern names all of it.
	id, pattern string
	calls       uses
}

// placeFinder finds the places of some sessions.
type placeFinder struct {
	*learner
	// wordings numbers the goals of the open-ended sessions. Goals that match each other share a number.
	wordings map[*Run]int
}

// noGoal is the wording of a session without a goal. Each of its tasks counts as worded differently.
const noGoal = -1

// openEnded returns the sessions that no goal recipe serves or could serve, in their order.
func (l *learner) openEnded(runs []*Run) ([]*Run, *placeFinder) {
	var examples index
	wordings, sessions := map[*Run]int{}, map[int]int{}
	for _, run := range runs {
		if !slices.ContainsFunc(run.Calls, l.isInPlace) || l.recipeFor(run) != "" {
			continue
		}
		goal := vectorOf(exampleOf(run.Goal))
		if len(goal) == 0 {
			wordings[run] = noGoal
			continue
		}
		matches := best(examples.similarities(goal), Threshold, 1)
		if len(matches) == 0 {
			matches = []int{examples.size}
			examples.add(goal)
		}
		wordings[run] = matches[0]
		sessions[matches[0]]++
	}
	open := slices.DeleteFunc(slices.Clone(runs), func(run *Run) bool {
		wording, counted := wordings[run]
		return !counted || sessions[wording] >= minRecurring
	})
	return open, &placeFinder{learner: l, wordings: wordings}
}

var repositoryKind = regexp.MustCompile(`(?i)(^|[_.-])repo(sitory)?$`)

func (l *learner) isAbsolutePath(id string) bool {
	kind, name, _ := strings.Cut(id, ":")
	return (kind == "file" || l.policy.Kinds[kind].Form == "path") && path.IsAbs(name) && path.Clean(name) == name
}

// isInPlace reports whether a call names one repository, or only absolute paths of one kind.
func (l *learner) isInPlace(call RunCall) bool {
	if len(call.Resources) == 0 {
		return false
	}
	first := call.Resources[0]
	if !l.isAbsolutePath(first) {
		return len(call.Resources) == 1 && repositoryKind.MatchString(rules.KindOf(first)) && !l.policy.IsEverything(call.Tool, first)
	}
	return !slices.ContainsFunc(
		call.Resources,
		func(id string) bool { return !l.isAbsolutePath(id) || rules.KindOf(id) != rules.KindOf(first) },
	)
}

// places returns the places of some calls, for each of which [learner.isInPlace] holds.
func (f *placeFinder) places(calls uses) (found []place) {
	byStart := calls.by(func(u use) []string {
		if first := u.Resources[0]; f.isAbsolutePath(first) {
			return []string{rules.KindOf(first) + ":"}
		}
		return u.Resources
	})
	for _, start := range rules.Names(byStart) {
		if inside := byStart[start]; f.isAbsolutePath(inside[0].Resources[0]) {
			found = append(found, f.folders(start, inside)...)
		} else {
			found = append(found, f.exactly(start, inside)...)
		}
	}
	return found
}

// exactly returns one resource as a place, if it has the evidence.
func (f *placeFinder) exactly(id string, calls uses) []place {
	if !f.suffices(calls, minStandingTasks) || f.isTooWide(id) {
		return nil
	}
	return []place{{id: id, pattern: f.spell(calls[0].Tool, id), calls: calls}}
}

// folders returns the narrowest folders, at or below one, that hold the work of most of their sessions.
func (f *placeFinder) folders(folder string, calls uses) (found []place) {
	if !f.suffices(calls, minStandingTasks) {
		return nil
	}
	whole := place{id: folder, pattern: rules.QuoteGlob(folder) + "/**", calls: calls}
	byChild := calls.by(func(u use) []string {
		if children := childrenOf(folder, uses{u}); len(children) == 1 {
			return children
		}
		return nil
	})
	children := childrenOf(folder, calls)
	if len(children) == 1 && children[0] == folder {
		return f.exactly(folder, calls)
	}
	mayBeWhole := len(children) > 1 && f.mayGeneralise(&whole)
	if mayBeWhole && f.isSpanned(folder, calls) {
		return []place{whole}
	}
	for _, child := range rules.Names(byChild) {
		if child != folder {
			found = append(found, f.folders(child, byChild[child])...)
		}
	}
	hasFolder := slices.ContainsFunc(found, func(p place) bool { return strings.HasSuffix(p.pattern, "/**") })
	if mayBeWhole && !hasFolder && f.suffices(calls, minFolderVariety) {
		return []place{whole}
	}
	return found
}

// childrenOf returns the items of a folder that some calls reached into, and the folder itself if they named it.
func childrenOf(folder string, calls uses) rules.Set {
	var children []string
	for _, u := range calls {
		for _, id := range u.Resources {
			inner := strings.TrimPrefix(id[len(folder):], "/")
			if name, _, _ := strings.Cut(inner, "/"); name == "" {
				children = append(children, folder)
			} else {
				children = append(children, folder+"/"+name)
			}
		}
	}
	return rules.NewSet(children...)
}

// isSpanned reports whether enough sessions worked across a folder for none of its parts to do.
// Naming the folder itself is weaker evidence, since an agent also lists the folder above its project.
func (f *placeFinder) isSpanned(folder string, calls uses) bool {
	var across, acrossOrOn []*Run
	sessions := calls.sessions()
	for _, session := range sessions {
		children := childrenOf(folder, session)
		if len(children)-oneIf(children.Has(folder)) > 1 {
			across = append(across, session[0].run)
		}
		if len(children) > 1 || children.Has(folder) {
			acrossOrOn = append(acrossOrOn, session[0].run)
		}
	}
	return f.enoughForStanding(across) && 3*len(across) >= len(sessions) ||
		f.enoughForStanding(acrossOrOn) && 2*len(acrossOrOn) > len(sessions)
}

func (l *learner) enoughForStanding(runs []*Run) bool {
	return l.enough(runs, max(l.MinSessions, minStandingSessions))
}

// suffices reports whether calls come from enough sessions and users, and from some number of differently worded tasks.
func (f *placeFinder) suffices(calls uses, tasks int) bool {
	type task struct {
		run             *Run
		wording, prompt int
	}
	distinct := map[task]bool{}
	for _, u := range calls {
		if wording := f.wordings[u.run]; wording == noGoal || u.Prompt > 1 {
			distinct[task{run: u.run, prompt: max(u.Prompt, 1)}] = true
		} else {
			distinct[task{wording: wording}] = true
		}
	}
	return len(distinct) >= tasks && f.enoughForStanding(calls.runs())
}

// mayGeneralise reports whether a folder is narrow enough to be a project, and holds nothing of another team's.
func (l *learner) mayGeneralise(p *place) bool {
	if l.isTooWide(p.id) || !l.isOrdinary(p.id) || !l.isOrdinary(p.pattern) {
		return false
	}
	start := fixedStart(l.policy.Fold(p.pattern))
	for entry, resource := range l.policy.Resources {
		isForeign := resource.Team != "" && resource.Team != l.Team
		// A step that names an external resource lifts the ban on writing to it.
		if strings.HasPrefix(fixedStart(l.policy.Fold(entry)), start) && (isForeign || resource.External) {
			return false
		}
	}
	isOwned := len(l.engine.Locate(p.pattern).Teams) > 0
	return isOwned || !overridesEntry(l.policy, p.pattern, l.Team)
}

// isOrdinary reports whether a resource is the team's or nobody's, and neither restricted nor external.
func (l *learner) isOrdinary(id string) bool {
	target := l.engine.Locate(id)
	return !target.Restricted && !target.External && rules.Set{l.Team}.HasAll(target.Teams)
}

// wideFolder matches the folders that hold far more than a project, on Linux, macOS and WSL: the root and
// the system's folders, each home folder, and the hidden folders in which a home keeps settings and keys.
var wideFolder = regexp.MustCompile(`(?i)^(/private|/mnt/[a-z]|/System/Volumes/Data)?(/?` +
	`|/(Applications|Library|System|Volumes|data|export|media|mnt|opt|srv|tmp|usr|var)` +
	`|/(usr/(local|share)|var/(folders|lib|log|tmp|www))` +
	`|(/usr(/local)?)?/(s?bin|boot|dev|etc|lib|proc|run|sys)(/.*)?` +
	`|(/var|/usr|/export)?/(home|Users)` +
	`|(/var|/usr|/export)?/(root|(home|Users)/[^/]+)(/(\.[^/]+|Library|AppData)(/.*)?)?)$`)

// isTooWide reports whether an id is a path that no standing step is learned for.
func (l *learner) isTooWide(id string) bool {
	_, name, _ := strings.Cut(id, ":")
	if name != "" && !path.IsAbs(name) {
		return false
	}
	folder, home := strings.ToLower(name)+"/", strings.ToLower(path.Clean(l.Home))+"/"
	return wideFolder.MatchString(name) || l.Home != "" && (strings.HasPrefix(home, folder) || strings.HasPrefix(folder, home+"."))
}
