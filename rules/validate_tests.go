package rules

import (
	"fmt"
	"slices"
	"strings"
)

func (v *validator) checkTests() {
	for _, name := range Names(v.Tests) {
		path, test := at{"tests", name}, v.Tests[name]
		if name == "" || len(name) > 2*MaxNameBytes {
			v.fail(path, "a test's name has 1 to %d bytes", 2*MaxNameBytes)
		}
		v.checkTestSession(path, &test.Session)
		if !slices.ContainsFunc(test.Steps, func(step TestStep) bool { return step.Call != "" }) {
			v.fail(path, "the test checks nothing; add a step with `call` and `expect`")
		}
		for i := range test.Steps {
			v.checkTestStep(path.in("steps", fmt.Sprint(i)), &test.Steps[i])
		}
		v.checkTestOrder(path, test.Steps)
	}
}

func (v *validator) checkTestSession(path at, session *TestSession) {
	checkKnown(v, "user", session.User, v.Users, path, "session", "user")
	checkKnown(v, "team", session.Team, v.Teams, path, "session", "team")
	checkKnown(v, "agent", session.Agent, v.Agents, path, "session", "agent")
	if session.Recipe != "" {
		checkKnown(v, "recipe", session.Recipe, v.Recipes, path, "session", "recipe")
	}
}

func (v *validator) checkTestStep(path at, step *TestStep) {
	actions := 0
	for _, present := range []bool{
		step.Call != "", step.Preflight, step.Approve != "", len(step.Approvers) > 0,
		step.Wait != 0, step.At != 0, step.StartsSession(), step.Resume != 0,
	} {
		if present {
			actions++
		}
	}
	switch {
	case actions != 1:
		v.fail(path, "a step has exactly one of call, preflight, approve, approvers, wait, at, session and resume")
	case step.Call != "" && !slices.Contains(step.Expect.choices(), string(step.Expect)):
		v.fail(path, "the call checks nothing; add `expect` with one of %s", strings.Join(step.Expect.choices(), ", "))
	case step.Call == "" && (step.Expect != "" || step.Reason != "" || step.Arguments != ""):
		v.fail(path, "expect, reason and arguments go with `call` only")
	case step.Result != "" && !step.Expect.Runs():
		v.fail(path, "result goes only with a `call` that is expected to run")
	case step.Approve != "":
		checkKnown(v, "user", step.Approve, v.Users, path, "approve")
	case step.StartsSession():
		v.checkTestSession(path, &step.Session)
	}
	for _, user := range step.Approvers {
		checkKnown(v, "user", user, v.Users, path, "approvers")
	}
}

// checkTestOrder checks that the clock never goes back, and that a session starts before it is resumed.
func (v *validator) checkTestOrder(test at, steps []TestStep) {
	var clock Time
	sessions := 1
	for i := range steps {
		path, step := test.in("steps", fmt.Sprint(i)), &steps[i]
		switch {
		case step.At != 0 && steps[0].At == 0:
			v.fail(path, "the test starts whenever it is run, so this time may have passed; start the test with `at` too")
		case step.At != 0 && i > 0 && step.At < clock:
			v.fail(path, "the clock never goes back, and it is %s by this step", clock)
		case step.At != 0:
			clock = step.At
		case step.StartsSession():
			sessions++
		case step.Resume < 0 || step.Resume > sessions:
			v.fail(path, "resume takes the number of a session that has started, from 1 to %d", sessions)
		}
		clock = clock.Add(step.Wait)
	}
}
