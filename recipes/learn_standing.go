package recipes

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// proposeStanding proposes standing steps for each place of open-ended work, and returns the sessions
// without the calls in those places. Every session of the team is searched for what people refused.
func (l *learner) proposeStanding(evidence, team []*Run) []*Run {
	open, finder := l.openEnded(evidence)
	calls := usesOf(open).where(func(u use) bool {
		return !u.Automatic && l.isInPlace(*u.RunCall) &&
			!slices.ContainsFunc(u.Resources, func(id string) bool { return !l.isOrdinary(id) })
	})
	settled, names := map[*RunCall]bool{}, map[string]bool{}
	for _, found := range finder.places(calls) {
		d := &placeDrafter{drafter: l.drafter(found.calls.runs()), place: found, team: team}
		proposal := d.propose(names)
		if len(proposal.Steps) == 0 {
			l.lesson.Notes = append(l.lesson.Notes, d.leftOut...)
			continue
		}
		after := l.policy.Clone()
		proposal.Apply(after)
		if _, err := rules.ValidateChange(after, l.engine, l.policy); err != nil {
			l.lesson.Notes = append(
				l.lesson.Notes,
				fmt.Sprintf("No standing step is proposed for %s: %v.", listSome([]string{found.pattern}), err),
			)
			continue
		}
		l.lesson.Proposals, names[proposal.Recipe] = append(l.lesson.Proposals, proposal), true
		for _, u := range found.calls {
			settled[u.RunCall] = true
		}
	}
	return withoutCalls(evidence, func(u use) bool { return settled[u.RunCall] })
}

// withoutCalls returns some sessions without certain calls. It drops a session that has no others, and changes none.
func withoutCalls(runs []*Run, drop func(use) bool) (kept []*Run) {
	for _, run := range runs {
		others := usesOf([]*Run{run}).where(func(u use) bool { return !drop(u) })
		if len(others) < len(run.Calls) {
			run = new(*run)
			run.Calls = nil
			for _, u := range others {
				run.Calls = append(run.Calls, *u.RunCall)
			}
		}
		if len(others) > 0 {
			kept = append(kept, run)
		}
	}
	return kept
}

// withoutStanding returns some sessions without the calls that the team's standing steps settle.
func (l *learner) withoutStanding(runs []*Run) []*Run {
	steps := l.standingSteps()
	return withoutCalls(runs, func(u use) bool {
		covered := slices.ContainsFunc(steps, func(step rules.Step) bool { return l.within(&step)(u) })
		return covered && l.mayBeAutomatic(u.Tool, u.Resources)
	})
}

// standingSteps returns the steps that every session of the team has.
func (l *learner) standingSteps() (steps []rules.Step) {
	for _, recipe := range l.policy.Recipes {
		if recipe.Standing && recipe.Team == l.Team && len(recipe.Agents) == 0 && !recipe.Expired(l.Now) {
			steps = append(steps, recipe.Steps...)
		}
	}
	return steps
}

// placeDrafter turns the calls in one place into standing steps.
type placeDrafter struct {
	*drafter
	place
	team []*Run
}

func (d *placeDrafter) propose(taken map[string]bool) Proposal {
	drafts := slices.DeleteFunc(slices.Concat(d.readSteps(), d.writeSteps()), func(step draft) bool {
		objection := d.objection(&step)
		if objection != "" {
			d.leaveOut(step.Tool, objection)
		}
		return objection != ""
	})
	p := Proposal{Kind: Standing, Recipe: d.name(taken), Team: d.Team, Sessions: len(d.runs), Users: countUsers(d.runs)}
	p.Description = "Learned from open-ended work in " + listSome([]string{d.id}) + "."
	p.For = []string{fmt.Sprintf("%s, with differently worded tasks: %s.", describeRuns(d.runs), listSome(idsOf(d.runs)))}
	if prompts := countPrompts(d.runs); prompts > 0 {
		p.For = append(
			p.For,
			fmt.Sprintf("Their hosts reported %s, which nobody signed. Each counts as a task.", wording.Count(prompts, "prompt")),
		)
	}
	p.Against = []string{
		fmt.Sprintf("Every session of team %s gets these steps, whatever its goal. No person will see the calls first.", d.Team),
	}
	for _, step := range drafts {
		p.Steps, p.For = append(p.Steps, step.Step), append(p.For, step.evidence())
		p.Against = append(p.Against, step.observedCaution()...)
		for _, pattern := range step.Resources {
			if !d.policy.Describes(rules.UnquoteGlob(pattern)) {
				p.Owns = rules.NewSet(append(p.Owns, pattern)...)
			}
		}
	}
	if d.reaches(d.pattern, func(r rules.Resource) bool { return r.Restricted }) {
		p.Against = append(p.Against, "It may hold restricted resources. Calls on those will still wait.")
	}
	p.Against = slices.Concat(p.Against, d.failureNotes(), d.leftOut)
	return p
}

func (d *placeDrafter) leaveOut(tool, why string) {
	d.leftOut = append(d.leftOut, fmt.Sprintf("%s is left out on %s: %s.", tool, listSome([]string{d.pattern}), why))
}

var notInName = regexp.MustCompile(`[^\pL\pN]+`)

// name is the same for the same place, so that later evidence adds to the recipe.
func (d *placeDrafter) name(taken map[string]bool) string {
	const longest = 40
	kind, name, _ := strings.Cut(d.id, ":")
	label := strings.Trim(notInName.ReplaceAllString(strings.ToLower(path.Base(name)), "-"), "-")
	stem := wording.Clip(d.Team, longest) + "-in-" + wording.Clip(cmp.Or(label, kind), longest)
	for taken[StandingName(d.policy, d.Team, stem)] {
		stem += "-2"
	}
	return StandingName(d.policy, d.Team, stem)
}

// readSteps drafts one step for each server. If several of its tools read, it is for all that do: the next task will need another.
func (d *placeDrafter) readSteps() (drafts []draft) {
	reads := d.calls.where(func(u use) bool { return d.policy.Tools[u.Tool].Access == rules.Read && d.mayBeAutomatic(u.Tool, nil) })
	byServer := reads.by(func(u use) []string { return []string{rules.ServerOf(u.Tool)} })
	for _, server := range rules.Names(byServer) {
		calls := byServer[server]
		byTool := calls.by(toolOf)
		tools := rules.Names(byTool)
		if d.MinUsers > 1 { // one user cannot add to the reach
			tools = slices.DeleteFunc(tools, func(tool string) bool { return !d.enoughUsers(byTool[tool].runs()) })
		}
		step := StandingStep(server+".*", rules.Set{d.pattern}, "")
		if len(tools) == 1 {
			step.Tool, calls = tools[0], byTool[tools[0]]
		} else {
			step.Access = rules.Read
		}
		if len(tools) > 0 {
			drafts = append(drafts, draft{Step: step, calls: calls})
		}
	}
	return drafts
}

// writeSteps drafts a step for each tool that writes, and each setting of its switches.
func (d *placeDrafter) writeSteps() (drafts []draft) {
	byTool := d.calls.by(toolOf)
	for _, tool := range rules.Names(byTool) {
		entry, known := d.policy.Tools[tool]
		switch {
		case !known:
		case !d.mayBeAutomatic(tool, nil):
			d.leaveOut(tool, "a person must see each of its calls")
		case entry.Access != rules.Read:
			drafts = append(drafts, d.switchSteps(tool, byTool[tool])...)
		}
	}
	return drafts
}

func (d *placeDrafter) switchSteps(tool string, calls uses) (drafts []draft) {
	bySwitches := calls.by(func(u use) []string {
		held, err := d.engine.HoldSwitches(u.recorded())
		if err != nil || d.isForced(u) && !u.SwitchesHeld {
			return nil
		}
		return []string{string(held)}
	})
	unheld := len(calls)
	for _, held := range rules.Names(bySwitches) {
		alike := bySwitches[held]
		unheld -= len(alike)
		limits := d.withRecordedLimits(rules.JSON(held), alike)
		drafts = append(drafts, draft{Step: StandingStep(tool, rules.Set{d.writtenPart(alike)}, limits), calls: alike})
	}
	if unheld > 0 {
		d.leftOut = append(
			d.leftOut,
			fmt.Sprintf("%s: %s not learned from, for switches that were not recorded or that no person allowed for a session.",
				tool, wording.Count(unheld, "call")),
		)
	}
	return drafts
}

// writtenPart returns the pattern for some writes. It is the whole place, unless they all
// went to a folder in which nothing was read: "read A, write B" does not allow writing A.
func (d *placeDrafter) writtenPart(writes uses) string {
	if !strings.HasSuffix(d.pattern, "/**") {
		return d.pattern
	}
	folder, ids := d.id, writes.by(resourcesOf)
	for children := childrenOf(folder, writes); len(children) == 1 && ids[children[0]] == nil; children = childrenOf(folder, writes) {
		folder = children[0]
	}
	part := rules.QuoteGlob(folder) + "/**"
	isRead := slices.ContainsFunc(d.all, func(u use) bool {
		return d.policy.Tools[u.Tool].Access == rules.Read &&
			slices.ContainsFunc(u.Resources, func(id string) bool { return rules.MatchGlob(part, id) })
	})
	if isRead {
		return d.pattern
	}
	return part
}

// objection returns why a step is not proposed, or "".
func (d *placeDrafter) objection(step *draft) string {
	if runs := step.calls.runs(); !d.enoughForStanding(runs) {
		return strings.TrimSpace("only " + describeRuns(runs) + " used it " + string(step.Arguments))
	}
	for _, other := range d.standingSteps() {
		if other.Approval == rules.Human && d.overlap(&step.Step, &other) {
			return "a standing step asks a person for it there"
		}
	}
	for _, run := range d.team {
		for i := range run.Rejected {
			if refused := (use{run: run, RunCall: &run.Rejected[i]}); d.wouldAllow(step, refused) {
				return fmt.Sprintf(
					"a person refused it on %s; restrict what must stay closed, and learn again",
					listSome(refused.Resources),
				)
			}
		}
	}
	return ""
}

// overlap reports whether two steps may be for the same call.
func (d *placeDrafter) overlap(step, other *rules.Step) bool {
	start := fixedStart(d.policy.Fold(step.Resources[0]))
	return slices.ContainsFunc(d.policy.ToolsOf(step), d.policy.ToolsOf(other).Has) &&
		slices.ContainsFunc(other.Resources, func(pattern string) bool {
			otherStart := fixedStart(d.policy.Fold(pattern))
			return strings.HasPrefix(otherStart, start) || rules.MatchGlob(d.policy.Fold(pattern), d.id)
		})
}

// wouldAllow reports whether a step would run a call that a person refused, and that nobody has approved since.
func (d *placeDrafter) wouldAllow(step *draft, refused use) bool {
	if !covers(d.policy, &step.Step, "", refused.Tool, refused.Resources) ||
		slices.ContainsFunc(refused.Resources, func(id string) bool { return !d.isOrdinary(id) }) {
		return false
	}
	held, err := d.engine.HoldSwitches(refused.recorded())
	if own, _ := d.engine.HoldSwitches(step.calls[0].recorded()); err == nil && held != own { // the step's calls were grouped by it
		return false
	}
	return !slices.ContainsFunc(step.calls, func(u use) bool {
		return !u.Observed && u.At > refused.At && u.Tool == refused.Tool && slices.Equal(u.Resources, refused.Resources)
	})
}

func countPrompts(runs []*Run) (prompts int) {
	for _, run := range runs {
		prompts += run.Prompts
	}
	return prompts
}
