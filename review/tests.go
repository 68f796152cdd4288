package review

import (
	"fmt"
	"slices"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

// alteredTests returns the tests of main that a branch alters or removes while it also changes something else.
func (m *approvalCheck) alteredTests() (names []string) {
	if m.changes.Only(dolt.TestsTable) {
		return nil
	}
	for _, change := range m.changes {
		if change.Table() == dolt.TestsTable && change.Old != nil {
			names = append(names, change.Entry())
		}
	}
	return names
}

// testObjections keeps a change from dropping the test that objects to it. Only a change
// that just narrows may touch a test, and only one that could not stay as it is.
func (r *Review) testObjections() (found []string) {
	altered := r.approvalCheck.alteredTests()
	if len(altered) == 0 {
		return nil
	}
	narrows := r.Diff.OnlyNarrows()
	for _, name := range altered {
		switch {
		case !narrows:
			found = append(found, fmt.Sprintf("the change does not only narrow access, so removing or altering a test (%s) goes alone; "+
				"merge that first, or propose the part that narrows by itself", name))
		case r.survives(name):
			found = append(found, fmt.Sprintf("the change does not break the test %s, so removing or altering it goes alone; "+
				"leave it as main has it", name))
		}
	}
	return found
}

// survives reports whether a test, as main has it, would be valid and pass on the merged result.
func (r *Review) survives(name string) bool {
	kept := *r.Candidate.Policy
	kept.Tests = map[string]rules.Test{name: r.Main.Policy.Tests[name]}
	if replay.RunTests(r.Candidate.Engine, kept.Tests, now()).Failed > 0 {
		return false
	}
	_, err := rules.ValidateChange(&kept, r.Candidate.Engine, r.Candidate.Policy)
	return err == nil
}

// TestAdvice says how to go on when tests fail on a proposal's merged result. It is empty if none do, and quotes nobody.
func (r *Review) TestAdvice(tests *replay.TestReport) string {
	if tests == nil || tests.Failed == 0 {
		return ""
	}
	if r.Diff.OnlyNarrows() {
		return "This change widens nothing, so it may update or remove the tests that fail: edit them, and apply it again"
	}
	failsOnMain := func(result replay.TestResult) bool {
		test, onMain := r.Main.Policy.Tests[result.Name]
		return result.Failure != "" && onMain && replay.RunTests(r.Main.Engine, map[string]rules.Test{result.Name: test}, now()).Failed > 0
	}
	if slices.ContainsFunc(tests.Results, failsOnMain) {
		return "A test fails on main too: first merge a branch that only updates or removes the tests that fail there"
	}
	return "If a test is out of date, first merge a branch that only removes it, then this change with the new test"
}
