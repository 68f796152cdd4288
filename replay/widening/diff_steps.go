package widening

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// steps pairs each step with the one that has its budget, or else with another for its tool.
func (e *entryDiff) steps(was, is []rules.Step, team string) {
	sameTool := func(a, b rules.Step) bool { return a.Tool == b.Tool }
	sameToolAndAccess := func(a, b rules.Step) bool { return a.Tool == b.Tool && a.Access == b.Access }
	left, earlier := slices.Clone(was), make([]*rules.Step, len(is))
	for _, pairs := range []func(a, b rules.Step) bool{rules.SameBudget, sameToolAndAccess, sameTool} {
		for i, step := range is {
			if at := slices.IndexFunc(left, func(other rules.Step) bool { return pairs(step, other) }); at >= 0 && earlier[i] == nil {
				earlier[i] = new(left[at])
				left = slices.Delete(left, at, at+1)
			}
		}
	}
	first := len(e.findings)
	say := func(effect Effect, step rules.Step, parts ...string) *finding {
		return e.sayOfStep(effect, team, step, parts...)
	}
	for i, step := range is {
		if earlier[i] == nil {
			say(Widens, step, "may now call", stepAccess(step), limits(step.Calls, step.TTL))
		} else {
			describeEdit(*earlier[i], step, say)
		}
	}
	for _, step := range left {
		say(Narrows, step, "no longer has the step that calls", stepAccess(step))
	}
	e.stepOrder(was, is, team, len(e.findings) == first)
}

// sayOfStep records a change to a step of the entry's recipe.
func (e *entryDiff) sayOfStep(effect Effect, team string, step rules.Step, parts ...string) *finding {
	f := e.say(effect, append([]string{e.name}, parts...)...)
	// A change to a glob's access or resources also changes which of the glob's tools it names.
	for _, tool := range e.is.ToolsOf(&rules.Step{Tool: step.Tool}) {
		f.affects(callFilter{recipe: e.name, team: team, tool: tool, patterns: step.Resources, loosens: true, budgets: true})
	}
	tools := e.is.ToolsOf(&step)
	risky := slices.DeleteFunc(slices.Clone(tools), func(id string) bool {
		tool, known := e.is.Tools[id]
		return !known || rules.Circumstances{Risk: tool.Risk, Trust: rules.FullTrust}.Outcome().Runs()
	})
	at := strings.LastIndex(f.Text, withoutApproval)
	switch {
	case at < 0 || len(risky) == 0 || step.Approval != rules.Auto:
	case len(risky) == len(tools):
		f.shown = f.Text[:at] + " by an auto step" + f.Text[at+len(withoutApproval):] + ", but each call waits for a person, as the risk is high"
	default:
		f.shown = f.Text + ", but each call to " + firstFew(risky) + " waits for a person, as the risk is high"
	}
	return f
}

const withoutApproval = " without approval"

// stepOrder searches a tool's steps when they change places, as the first that fits sets a grant's limits.
func (e *entryDiff) stepOrder(was, is []rules.Step, team string, otherwiseSame bool) {
	common := func(steps, others []rules.Step) []rules.Step {
		return slices.DeleteFunc(slices.Clone(steps), func(step rules.Step) bool {
			return !slices.ContainsFunc(others, func(other rules.Step) bool { return rules.SameBudget(step, other) })
		})
	}
	if otherwiseSame && !slices.EqualFunc(was, is, rules.SameBudget) ||
		!slices.EqualFunc(common(was, is), common(is, was), rules.SameBudget) {
		e.say(Neutral, e.name, "has its steps in another order").affects(callFilter{recipe: e.name, team: team, loosens: true})
	}
}

func describeEdit(was, is rules.Step, say func(Effect, rules.Step, ...string) *finding) {
	gained, lost := is, was
	gained.Resources, lost.Resources = without(is.Resources, was.Resources), without(was.Resources, is.Resources)
	if len(gained.Resources) > 0 {
		say(Widens, gained, "may now call", stepAccess(gained), limits(is.Calls, is.TTL))
	}
	if len(lost.Resources) > 0 {
		say(Narrows, lost, "no longer names", listed(lost.Resources), "for", is.Tool)
	}
	on := onResources(is.Resources)
	if was.Approval != is.Approval {
		say(
			widensIf(is.Approval == rules.Auto),
			is,
			either(is.Approval == rules.Auto, "may now call", "now needs approval to call"),
			is.Tool,
			on,
			either(is.Approval == rules.Auto, "without approval", ""),
		)
	}
	if was.Access != is.Access {
		say(widensIf(was.Access != ""), is, "now names", toolsOf(is), on, "in place of", toolsOf(was)).otherwise = Narrows
	}
	if was.Arguments != is.Arguments {
		text := either(is.Arguments == "", "no longer limits the arguments of "+is.Tool, "now limits the arguments of "+is.Tool)
		to, earlier := either(is.Arguments == "", "", "to "+string(is.Arguments)), "(the limits were "+string(was.Arguments)+")"
		say(widensIf(was.Arguments != ""), is, text, on, to, either(was.Arguments == "", "", earlier)).
			otherwise = either(is.Arguments == "", Neutral, Narrows)
	}
	if was.NamedInGoal != is.NamedInGoal {
		say(widensIf(was.NamedInGoal), is, "is", nowOrNoLonger(is.NamedInGoal), "limited to what the goal names when it calls", is.Tool, on)
	}
	if !slices.Equal(was.From, is.From) {
		from := func(step rules.Step) string { return either(len(step.From) == 0, "anywhere", sourcesOf(step.From)) }
		say(
			widensIf(admitsMoreOrigins(&is, &was)),
			is,
			"may now call",
			is.Tool,
			on,
			"with targets from",
			from(is),
			"(it was from "+from(was)+")",
		)
	}
	if was.AskedInGoal != is.AskedInGoal {
		say(widensIf(was.AskedInGoal), is, nowOrNoLonger(is.AskedInGoal), "needs the goal to ask for it when it calls", is.Tool, on)
	}
	if more := is.Calls > was.Calls; was.Calls != is.Calls {
		say(
			widensIf(more),
			is,
			"may now make",
			wording.Count(is.Calls, "call"),
			"to",
			is.Tool,
			on,
			"("+upOrDown(more),
			strconv.Itoa(was.Calls)+")",
		)
	}
	if longer := is.TTL > was.TTL; was.TTL != is.TTL {
		say(widensIf(longer), is, "now gets grants of", is.TTL.String(), "for", is.Tool, on, "("+upOrDown(longer), was.TTL.String()+")")
	}
}

func callsOn(tool string, patterns rules.Set, namedInGoal bool) string {
	return tool + either(len(patterns) == 0, "", " "+onResources(patterns)) + either(namedInGoal, ", as named in the goal,", "")
}

// toolsOf names a step's tool, or describes those of its glob.
func toolsOf(step rules.Step) string {
	if !step.NamesManyTools() {
		return step.Tool
	}
	return "every " + either(step.Access == "", "", string(step.Access)+" ") + "tool of " + step.Tool
}

func withinLimits(arguments rules.JSON) string {
	return either(arguments == "", "", " with arguments within "+string(arguments))
}

func stepAccess(step rules.Step) string {
	calls := callsOn(toolsOf(step), step.Resources, step.NamedInGoal) + withinLimits(step.Arguments)
	if step.ReadsOrigins() {
		calls += ", if " + strings.Join(originConditions(&step), " and ") + ","
	}
	return calls + either(step.Approval == rules.Auto, withoutApproval, " with approval")
}

func limits(calls int, ttl rules.Duration) string {
	return fmt.Sprintf("(%s, %s)", wording.Count(calls, "call"), ttl)
}
