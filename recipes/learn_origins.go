package recipes

import (
	"fmt"
	"slices"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// minAskedVariety is how many different resources a tool's writes need before their origin stands for a list of them.
const minAskedVariety = 3

// trustedOrigins is the `from` of a learned step.
var trustedOrigins = rules.NewSet(string(rules.FromGoal), string(rules.FromField))

// meetsOrigins reports whether a call met a step's `from` and `asked_in_goal`.
func (c *RunCall) meetsOrigins(step *rules.Step) bool {
	if c.Origins == nil {
		return !step.ReadsOrigins()
	}
	isOther := func(target rules.TargetOrigin) bool {
		return len(step.From) > 0 && !step.From.Has(string(target.Origin))
	}
	return (c.Origins.AskedInGoal || !step.AskedInGoal) && !slices.ContainsFunc(c.Origins.Targets, isOther)
}

// isAsked reports whether the goal asked for a call, and each of its targets came from the goal or a field.
func (c *RunCall) isAsked() bool {
	return len(c.Resources) > 0 && c.meetsOrigins(&rules.Step{From: trustedOrigins, AskedInGoal: true})
}

// proposeAsked proposes standing steps for the writes that goals asked for, where their targets changed
// from session to session. It returns the sessions without those calls, so that no list of the targets is learned.
func (l *learner) proposeAsked(evidence, team []*Run) []*Run {
	byTool := usesOf(evidence).where(func(u use) bool {
		return !u.Automatic && u.isAsked() && l.policy.Tools[u.Tool].Access == rules.Write && l.mayBeAutomatic(u.Tool, nil) &&
			!l.isForced(u) && !slices.ContainsFunc(u.Resources, func(id string) bool { return l.isAbsolutePath(id) || !l.isOrdinary(id) })
	}).by(toolOf)
	p := Proposal{
		Kind: Standing, Recipe: StandingName(l.policy, l.Team, wording.Clip(l.Team, 40)+"-asked-writes"), Team: l.Team,
		Description: "Learned from writes that goals asked for, on targets from the goal or a field.",
	}
	var settled uses
	for _, tool := range rules.Names(byTool) {
		step, isSupported := l.askedStep(byTool[tool], team)
		if !isSupported {
			continue
		}
		settled = append(settled, step.calls...)
		p.Steps = append(p.Steps, step.Step)
		p.For = append(p.For, fmt.Sprintf("%s: %s on %s in %s. The goal asked for each, and every target came from it or from a field.",
			tool, wording.Count(len(step.calls), "call"), wording.Count(len(step.calls.by(resourcesOf)), "different resource"),
			describeRuns(step.calls.runs())))
		p.Against = append(p.Against, step.observedCaution()...)
		for _, pattern := range step.Resources {
			if !l.policy.Describes(pattern) {
				p.Owns = rules.NewSet(append(p.Owns, pattern)...)
			}
		}
	}
	if len(p.Steps) == 0 {
		return evidence
	}
	after := l.policy.Clone()
	p.Apply(after)
	if _, err := rules.ValidateChange(after, l.engine, l.policy); err != nil {
		l.lesson.Notes = append(l.lesson.Notes, fmt.Sprintf("No step is proposed for writes that goals asked for: %v.", err))
		return evidence
	}
	p.Sessions, p.Users = len(settled.runs()), countUsers(settled.runs())
	p.Against = append(p.Against, "No person will see these calls first. An outsider can be a field too, such as the sender of a message.")
	l.lesson.Proposals = append(l.lesson.Proposals, p)
	isSettled := map[*RunCall]bool{}
	for _, u := range settled {
		isSettled[u.RunCall] = true
	}
	return withoutCalls(evidence, func(u use) bool { return isSettled[u.RunCall] })
}

// askedStep drafts the step for one tool's calls, with its switches at their defaults, and reports whether the evidence supports it.
func (l *learner) askedStep(calls uses, team []*Run) (step draft, isSupported bool) {
	tool := calls[0].Tool
	switches, err := l.engine.HoldSwitches(&rules.Call{Tool: tool, HasSwitches: true})
	calls = calls.where(func(u use) bool { return l.engine.FitsArguments(switches, u.recorded()) })
	if err != nil || !l.enoughForStanding(calls.runs()) || !l.drafter(nil).isVaried(calls.by(resourcesOf), minAskedVariety) {
		return draft{}, false
	}
	var patterns []string
	for kind := range calls.by(kindsOf) {
		patterns = append(patterns, rules.Everything(kind))
	}
	step = draft{Step: StandingStep(tool, rules.NewSet(patterns...), switches), calls: calls}
	step.From, step.AskedInGoal = trustedOrigins, true
	step.Calls = budgetFor(l.policy.Tools[tool], calls.need(l.MinUsers, countCalls))
	// A step that names an external resource lifts the ban on writing to it.
	liftsBan := slices.ContainsFunc(patterns, func(pattern string) bool {
		return l.reaches(pattern, func(r rules.Resource) bool { return r.External })
	})
	leftToPeople := slices.ContainsFunc(l.standingSteps(), func(other rules.Step) bool {
		return other.Approval == rules.Human && l.policy.NamesTool(&other, tool)
	})
	wasRefused := slices.ContainsFunc(team, func(run *Run) bool {
		return slices.ContainsFunc(run.Rejected, func(call RunCall) bool { return call.Tool == tool && call.isAsked() })
	})
	if wasRefused {
		note := fmt.Sprintf("No step by origins is proposed for %s: a person refused a call that it would let run.", tool)
		l.lesson.Notes = append(l.lesson.Notes, note)
	}
	return step, !liftsBan && !leftToPeople && !wasRefused
}
