package recipes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// What it takes for calls to become a step.
const (
	// A tool is left out if fewer than one session in rareOneIn used it, and a
	// resource if it was that rare beside the tool's commonest.
	rareOneIn = 20
	// A step is limited to what the goal names once that many goals named different resources.
	minNamedVariety = 3
	// A step names a whole folder once that many of its items were each used by one session only.
	minFolderVariety = 5
	maxStepResources = 20
)

// drafter turns the sessions of one workflow into steps. A step pairs a tool
// only with resources that this tool was seen to use.
type drafter struct {
	*learner
	runs []*Run
	all  uses
	// byResource holds every call, whatever its tool, to check a generalisation against.
	byResource map[string]uses
	leftOut    []string
}

// draft is a step, and the calls behind it.
type draft struct {
	rules.Step
	calls uses
}

func (l *learner) drafter(runs []*Run) *drafter {
	all := usesOf(runs)
	return &drafter{learner: l, runs: runs, all: all, byResource: all.by(resourcesOf)}
}

// steps drafts what the sessions needed beyond the given steps, in the order in which they needed it.
func (d *drafter) steps(have []rules.Step) []draft {
	byTool := d.all.where(func(u use) bool {
		tool, known := d.policy.Tools[u.Tool]
		return known && tool.Access != rules.Admin && !u.Automatic && !anyCovers(d.policy, have, u.run.Goal, u.Tool, u.Resources)
	}).by(toolOf)
	var drafts []draft
	for _, tool := range rules.Names(byTool) {
		calls := byTool[tool]
		if runs := calls.runs(); !d.enoughUsers(runs) || len(runs)*rareOneIn < len(d.runs) {
			d.leftOut = append(d.leftOut, fmt.Sprintf("%s is left out: only %s used it.", tool, describeRuns(runs)))
			continue
		}
		drafts = append(drafts, d.toolSteps(tool, calls)...)
	}
	slices.SortStableFunc(drafts, func(a, b draft) int { return cmp.Compare(a.position(), b.position()) })
	return drafts
}

// toolSteps drafts the steps for one tool. Where goals chose its resources, each
// session is to get only those that its own goal names.
func (d *drafter) toolSteps(tool string, calls uses) (drafts []draft) {
	// A step that lists resources would not cover the calls that name none.
	isBare := func(u use) bool { return len(u.Resources) == 0 }
	if d.policy.NeedsBareStep(tool) {
		drafts, calls = d.bundle(calls.where(isBare), false, nil), calls.where(func(u use) bool { return !isBare(u) })
	}
	named := calls.where(d.isNamed)
	if resources := named.by(resourcesOf); differByGoal(named, resources) {
		var patterns map[string]string
		if d.goesWhereGoalSays(named, resources) {
			patterns = d.wholeKinds(named)
		} else {
			patterns = d.patterns(tool, named)
		}
		drafts, calls = append(drafts, d.bundle(named, true, patterns)...), calls.where(func(u use) bool { return !d.isNamed(u) })
	}
	return append(drafts, d.bundle(calls, false, d.patterns(tool, calls))...)
}

// wholeKinds returns, for each resource, the pattern for all of its kind, if enough users' calls were on that kind.
func (d *drafter) wholeKinds(calls uses) map[string]string {
	patterns, shared := map[string]string{}, map[string]bool{}
	for kind, ofKind := range calls.by(kindsOf) {
		shared[kind] = d.enoughUsers(ofKind.runs())
	}
	for id := range calls.by(resourcesOf) {
		if shared[rules.KindOf(id)] {
			patterns[id] = rules.KindOf(id) + ":**"
		}
	}
	return patterns
}

func kindsOf(u use) (kinds []string) {
	for _, id := range u.Resources {
		kinds = append(kinds, rules.KindOf(id))
	}
	return kinds
}

// differByGoal reports whether no one goal used all the resources.
func differByGoal(calls uses, resources map[string]uses) bool {
	for _, own := range calls.by(goalOf) {
		if len(own.by(resourcesOf)) == len(resources) {
			return false
		}
	}
	return len(calls) > 0
}

// position is how far into a session the step's tool is first called, on average.
func (d *draft) position() float64 {
	sum, runs := 0, d.calls.runs()
	for _, run := range runs {
		sum += slices.IndexFunc(run.Calls, func(call RunCall) bool { return call.Tool == d.Tool })
	}
	return float64(sum) / float64(len(runs))
}

// isNamed reports whether a call has resources, and the goal names them all.
func (d *drafter) isNamed(u use) bool {
	return len(u.Resources) > 0 && !slices.ContainsFunc(u.Resources, func(id string) bool {
		return d.policy.IsEverything(u.Tool, id) || !d.policy.GoalNames(u.run.Goal, id)
	})
}

// goesWhereGoalSays reports whether a tool's calls go wherever the goal says. They do
// not if a goal also named a resource that its session kept to other tools: after
// "copy A to B", a write step for whatever the goal names would reach A.
func (d *drafter) goesWhereGoalSays(named uses, resources map[string]uses) bool {
	if len(named.by(goalOf)) < minNamedVariety || !d.isVaried(resources, minNamedVariety) {
		return false
	}
	tool, kinds := named[0].Tool, map[string]bool{}
	for id := range resources {
		kinds[rules.KindOf(id)] = true
	}
	return !slices.ContainsFunc(named.runs(), func(run *Run) bool {
		for id, calls := range usesOf([]*Run{run}).by(resourcesOf) {
			if kinds[rules.KindOf(id)] && !calls.include(tool) && d.policy.GoalNames(run.Goal, id) {
				return true
			}
		}
		return false
	})
}

// isVaried reports whether there are enough different resources, and still
// nearly enough without those that only one user brought.
func (d *drafter) isVaried(byResource map[string]uses, enough int) bool {
	alone, most := map[string]int{}, 0
	for _, calls := range byResource {
		if !d.enoughUsers(calls.runs()) {
			alone[calls[0].run.User]++
			most = max(most, alone[calls[0].run.User])
		}
	}
	return len(byResource) >= enough && len(byResource)-most >= enough-1
}

// patterns returns the pattern for each resource that has enough evidence.
func (d *drafter) patterns(tool string, calls uses) map[string]string {
	byResource, patterns := calls.by(resourcesOf), map[string]string{}
	folders, sessions := map[string][]string{}, map[string]int{}
	var exact []string
	for _, id := range rules.Names(byResource) {
		if d.policy.IsEverything(tool, id) {
			sessions[id], exact = len(byResource[id].sessions()), append(exact, id)
			continue
		}
		folder := rules.QuoteGlob(id[:max(strings.LastIndexByte(id, '/'), strings.IndexByte(id, ':'))+1]) + "*"
		folders[folder], sessions[id] = append(folders[folder], id), len(byResource[id].sessions())
	}
	for _, folder := range rules.Names(folders) {
		if !d.mostlyUsedOnce(tool, folder, folders[folder], byResource) {
			exact = append(exact, folders[folder]...)
			continue
		}
		for _, id := range folders[folder] {
			patterns[id] = folder
		}
	}
	candidates := len(exact)
	exact = slices.DeleteFunc(exact, func(id string) bool { return !d.enoughUsers(byResource[id].runs()) })
	slices.SortStableFunc(exact, func(a, b string) int { return sessions[b] - sessions[a] })
	for _, id := range exact[:min(len(exact), maxStepResources)] {
		if sessions[id]*rareOneIn >= sessions[exact[0]] {
			patterns[id], candidates = d.spell(tool, id), candidates-1
		}
	}
	if candidates > 0 {
		d.leftOut = append(
			d.leftOut,
			fmt.Sprintf("%s is left out on %s that too few sessions or users share.", tool, wording.Count(candidates, "resource")),
		)
	}
	return patterns
}

// spell returns the pattern for exactly one id, in the letter case of its entry in the policy.
func (l *learner) spell(tool, id string) string {
	if l.policy.IsEverything(tool, id) {
		return id
	}
	return rules.QuoteGlob(new(l.engine.Locate(id)).Name())
}

// mostlyUsedOnce reports whether sessions mostly used items of a folder that no other
// session did, so that a list of them would be out of date at once.
func (d *drafter) mostlyUsedOnce(tool, folder string, ids []string, byResource map[string]uses) bool {
	once, runs, repeats := map[string]uses{}, map[*Run]bool{}, 0
	for _, id := range ids {
		if calls := byResource[id]; len(calls.sessions()) == 1 {
			once[id], runs[calls[0].run] = calls, true
		} else {
			repeats += len(calls.sessions())
		}
	}
	if len(runs) < minFolderVariety || len(once) < repeats || !d.isVaried(once, minFolderVariety) {
		return false
	}
	// A step that names an external resource lifts the ban on writing to it.
	if d.policy.Tools[tool].Access != rules.Read && d.reaches(folder, func(r rules.Resource) bool { return r.External }) {
		return false
	}
	for id, calls := range d.byResource {
		if !calls.include(tool) && rules.MatchGlob(folder, id) {
			return false // the step would pair the tool with another tool's resource
		}
	}
	return true
}

// bundle makes a tool's calls into one step that can be automatic and one that needs a person.
func (d *drafter) bundle(calls uses, namedInGoal bool, patternOf map[string]string) (drafts []draft) {
	if len(calls) == 0 {
		return nil
	}
	// The tool's templates may have changed since, and an agent may have spelt a name that no policy can hold.
	maps.DeleteFunc(patternOf, func(_, pattern string) bool { return !d.policy.MayName(calls[0].Tool, pattern) })
	patternsOf := func(u use) (patterns []string) {
		for _, id := range u.Resources {
			patterns = append(patterns, patternOf[id])
		}
		return patterns
	}
	byApproval := calls.where(func(u use) bool { return !slices.Contains(patternsOf(u), "") }).by(func(u use) []string {
		reach := patternsOf(u)
		if namedInGoal {
			reach = u.Resources
		}
		if d.policy.Tools[u.Tool].Access == rules.Read && d.mayBeAutomatic(u.Tool, reach) {
			return []string{string(rules.Auto)}
		}
		return []string{string(rules.Human)}
	})
	for _, approval := range rules.Names(byApproval) {
		calls := byApproval[approval]
		if tool := calls[0].Tool; d.enoughUsers(calls.runs()) {
			drafts = append(drafts, draft{calls: calls, Step: rules.Step{
				Tool: tool, Resources: rules.Names(calls.by(patternsOf)), NamedInGoal: namedInGoal, Approval: rules.Approval(approval),
				TTL: ttlFor(calls, d.MinUsers), Calls: budgetFor(d.policy.Tools[tool], calls.need(d.MinUsers, countCalls)),
			}})
		}
	}
	return drafts
}

// mayBeAutomatic reports whether the built-in rules would let an automatic step run a tool on each id or glob.
func (l *learner) mayBeAutomatic(tool string, patterns []string) bool {
	entry := l.policy.Tools[tool]
	call := rules.Circumstances{Access: entry.Access, Risk: entry.Risk, Trust: rules.FullTrust}
	return call.Outcome().Runs() && !slices.ContainsFunc(patterns, func(pattern string) bool {
		target, on := l.engine.LocateFor(tool, pattern), call
		on.Restricted, on.External = target.Restricted, target.External
		on.Unowned = target.PartlyUnowned || len(target.Teams) == 0
		on.OtherTeams = slices.ContainsFunc(target.Teams, func(team string) bool { return team != l.Team })
		return !on.Outcome().Runs()
	})
}

// reaches reports whether a pattern may name a resource of some sort. For a glob
// it errs towards yes: any such entry counts whose fixed start agrees with the glob's.
func (l *learner) reaches(pattern string, sort func(rules.Resource) bool) bool {
	if target := l.engine.Locate(pattern); !rules.IsGlob(pattern) {
		return sort(rules.Resource{Restricted: target.Restricted, External: target.External})
	}
	start := fixedStart(l.policy.Fold(pattern))
	for entry, resource := range l.policy.Resources {
		if !sort(resource) {
			continue
		}
		other := fixedStart(l.policy.Fold(entry))
		if strings.HasPrefix(other, start) || rules.IsGlob(entry) && strings.HasPrefix(start, other) {
			return true
		}
	}
	return false
}

func fixedStart(pattern string) string {
	if end := strings.IndexFunc(pattern, func(r rune) bool { return rules.IsGlob(string(r)) }); end >= 0 {
		return pattern[:end]
	}
	return pattern
}
