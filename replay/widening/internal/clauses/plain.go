package clauses

import (
	"slices"
	"strings"

	"github.com/scopememory/scopememory/replay/internal/policydiff"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/datalog"
)

// Opaque returns a rule that keeps a few calls from standing for all, or nil.
// Where there is none, the rules read no argument, no history and no clock, judge each resource and each
// agent of a call on its own, and tell ids apart only by [View.IDTests].
func (v *View) Opaque() *datalog.Rule {
	for _, rule := range v.Clauses {
		_, oneAgent := subject(rule, AgentFacts)
		id, oneResource := subject(rule, resourceFacts)
		if !oneAgent || !oneResource || slices.ContainsFunc(rule.Literals[1:], func(premise datalog.Literal) bool {
			return premise.Predicate == "argument" || premise.Predicate == "resource_count" || historyFacts.Has(premise.Predicate) ||
				mentions(premise, id.Variable) && !isPlainTest(premise)
		}) {
			return rule
		}
	}
	return nil
}

// subject returns the one agent or resource that a rule is about. It reports false if the
// rule relates several, asks that there be none, or hands its finding to another rule.
func subject(rule *datalog.Rule, facts rules.Set) (term datalog.Term, ok bool) {
	about, present := false, false
	for _, premise := range rule.Literals[1:] {
		if !facts.Has(premise.Predicate) {
			continue
		}
		if about && !sameTerm(term, premise.Terms[0]) {
			return term, false
		}
		term, about, present = premise.Terms[0], true, present || !premise.Negated
	}
	return term, !about || present && restricts(rule.Head.Predicate)
}

// isPlainTest reports whether a premise about an id is a fact, or compares it with constants.
func isPlainTest(premise datalog.Literal) bool {
	if !isBuiltin(premise) {
		return !policydiff.MayFail(premise)
	}
	_, isText := textTest(premise)
	other := premise.Terms[1]
	return isText || premise.Predicate == "=" && other.IsConstant() ||
		premise.Predicate == listMember && other.Function == listOf &&
			!slices.ContainsFunc(other.Args, func(t datalog.Term) bool { return !t.IsConstant() })
}

// IDTest is a way in which a rule tells ids apart: by a text, with anything before or after it if set.
type IDTest struct {
	Text                string
	AnyBefore, AnyAfter bool
}

// Holds reports whether an id passes the test.
func (t IDTest) Holds(id string) bool {
	switch {
	case t.AnyBefore && t.AnyAfter:
		return strings.Contains(id, t.Text)
	case t.AnyBefore:
		return strings.HasSuffix(id, t.Text)
	case t.AnyAfter:
		return strings.HasPrefix(id, t.Text)
	}
	return id == t.Text
}

func textTest(premise datalog.Literal) (test IDTest, ok bool) {
	test.AnyBefore = premise.Predicate == ":string:ends_with" || premise.Predicate == ":string:contains"
	test.AnyAfter = premise.Predicate == ":string:starts_with" || premise.Predicate == ":string:contains"
	ok = (test.AnyBefore || test.AnyAfter) && premise.Terms[1].IsConstant()
	if ok {
		test.Text = premise.Terms[1].Constant.Text
	}
	return test, ok
}

// IDTests returns the tests that the rules may put to a resource's id.
func (v *View) IDTests() []IDTest {
	if !v.Reads(resourceFacts...) {
		return nil
	}
	var tests []IDTest
	for _, value := range v.Constants() {
		if strings.Contains(value.Text, ":") {
			tests = append(tests, IDTest{Text: value.Text})
		}
	}
	for _, rule := range v.Clauses {
		for _, premise := range rule.Literals[1:] {
			if test, ok := textTest(premise); ok {
				tests = append(tests, test)
			}
		}
	}
	return tests
}
