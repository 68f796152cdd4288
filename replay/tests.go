// Package replay judges a policy without serving it: it runs the policy's tests,
// verifies history, and replays it under a change. Package widening judges a change without history.
//
// Start with [RunTests], which needs only a policy. [Run] decides recorded calls again under a
// candidate policy, and [Verify] checks a whole ledger.
package replay

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/scopememory/scopememory/origins"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// TestReport is the result of a policy's own tests.
type TestReport struct {
	Passed  int          `json:"passed"`
	Failed  int          `json:"failed"`
	Results []TestResult `json:"results"`
}

// TestResult is the result of one test, which stops at its first wrong decision.
type TestResult struct {
	Name string `json:"name"`
	// Failure is empty if the test passed.
	Failure string `json:"failure,omitzero"`
	// Step is the position of the step that failed, from 0.
	Step int `json:"step,omitzero"`
	// File and Line are that step's place, where the policy came from files.
	File string `json:"file,omitzero"`
	Line int    `json:"line,omitzero"`
}

// Locate gives each failure its place in the policy's files.
func (r *TestReport) Locate(source *rules.Source) {
	for i := range r.Results {
		if result := &r.Results[i]; result.Failure != "" {
			result.File, result.Line = source.Place("tests", result.Name, "steps", fmt.Sprint(result.Step))
		}
	}
}

// RunTests runs the tests, in order of name, under a policy. Each starts at now, unless it says when.
func RunTests(engine *rules.Engine, tests map[string]rules.Test, now rules.Time) TestReport {
	var report TestReport
	matcher := recipes.NewMatcher(engine.Policy)
	for _, name := range rules.Names(tests) {
		test := tests[name]
		run := testRun{engine: engine, matcher: matcher, now: now, memories: map[*rules.Tree]*origins.Memory{}}
		if len(test.Steps) > 0 && test.Steps[0].At != 0 {
			run.now = test.Steps[0].At
		}
		run.start(&test.Session)
		result := TestResult{Name: name}
		for i := range test.Steps {
			result.Failure = run.step(&test.Steps[i])
			if result.Failure != "" {
				result.Step = i
				break
			}
		}
		report.Results = append(report.Results, result)
		if result.Failure == "" {
			report.Passed++
		} else {
			report.Failed++
		}
	}
	return report
}

type testRun struct {
	engine  *rules.Engine
	matcher *recipes.Matcher
	// trees share the usage of limits. Steps are taken in tree.
	trees []*rules.Tree
	tree  *rules.Tree
	usage rules.Usage
	// memories hold what each tree has read.
	memories map[*rules.Tree]*origins.Memory
	now      rules.Time
}

func (r *testRun) start(stated *rules.TestSession) {
	delegation := rules.Delegation{
		User: stated.User, Team: stated.Team, Agent: stated.Agent, Goal: stated.Goal, Recipe: stated.Recipe, Scopes: stated.Scopes,
	}
	id := "test"
	if len(r.trees) > 0 {
		id += strconv.Itoa(len(r.trees) + 1)
	}
	session := delegation.Session(r.engine.Policy, id, r.now)
	r.matcher.Bind(&session)
	r.tree = rules.NewTree(session)
	r.tree.Usage = &r.usage
	r.trees = append(r.trees, r.tree)
	r.memories[r.tree] = origins.NewMemory()
}

// step returns what went wrong, or "".
func (r *testRun) step(step *rules.TestStep) string {
	switch {
	case step.Call != "":
		return r.call(step)
	case step.Preflight:
		if grants := r.engine.Preflight(r.tree, r.tree.Root(), r.now); len(grants) > 0 {
			request, err := r.tree.NewRequest(r.tree.Root(), grants, rules.FromPreflight, r.now)
			if err != nil {
				return err.Error()
			}
			r.tree.Open(request)
		}
	case step.Approve != "":
		r.approve(step.Approve)
	case len(step.Approvers) > 0:
		r.approve(step.Approvers...)
	case step.StartsSession():
		r.start(&step.Session)
	case step.Resume < 0 || step.Resume > len(r.trees):
		return fmt.Sprintf("there is no session %d to resume", step.Resume)
	case step.Resume != 0:
		r.tree = r.trees[step.Resume-1]
	case step.At != 0:
		r.now = step.At
	default:
		r.now = r.now.Add(step.Wait)
	}
	return ""
}

func (r *testRun) call(step *rules.TestStep) string {
	session := r.tree.Root()
	call := r.engine.Read(step.Call, []byte(step.Arguments), nil)
	resources, _ := r.engine.Resources(&call) // the decision reports a fault
	arguments := origins.ReadArguments([]byte(step.Arguments))
	traced := origins.Call{Goal: session.Goal, Tool: call.Tool, Resources: resources, Arguments: arguments}
	call.Origins = r.memories[r.tree].Trace(r.engine.Policy, traced)
	next := r.engine.Step(r.tree, session, &call, r.now)
	decision := next.Decision
	if decision.Outcome != step.Expect || step.Reason != "" && !decision.Reasons.Has(step.Reason) {
		return fmt.Sprintf("expected %s, got %s. %s", describe(step.Expect, step.Reason),
			describe(decision.Outcome, decision.Reasons...), proofs.Summarize(session, call.Tool, &decision))
	}
	r.tree.Apply(&call, &next, r.now)
	if decision.Outcome.Runs() {
		r.noteResult(step, resources, arguments)
	}
	return ""
}

// noteResult has the session read what a step says its tool returned, as the gateway would.
func (r *testRun) noteResult(step *rules.TestStep, resources rules.Set, arguments *origins.Arguments) {
	policy, memory := r.engine.Policy, r.memories[r.tree]
	if policy.Tools[step.Call].Access != rules.Read {
		memory.Wrote(arguments)
	}
	memory.Read(origins.ResultOf(policy, step.Call, resources, []byte(step.Arguments), asToolResult(step.Result)))
}

// asToolResult returns a record or a list as MCP's structured content, and anything else as a block of text.
func asToolResult(stated rules.JSON) []byte {
	if strings.HasPrefix(string(stated), "{") || strings.HasPrefix(string(stated), "[") {
		return fmt.Appendf(nil, `{"structuredContent":%s}`, stated)
	}
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, cmp.Or(stated, `""`))
}

// approve merges the session's open requests that the users together are entitled to approve.
func (r *testRun) approve(users ...string) {
	for i := range r.tree.Requests {
		request := &r.tree.Requests[i]
		if request.StatusAt(r.now) == rules.RequestOpen && len(r.engine.Policy.Unapproved(request.Grants, users)) == 0 {
			r.tree.Close(request.ID, rules.RequestApproved, "", r.now)
			r.tree.Approved = append(r.tree.Approved, request.Grants...)
		}
	}
}

func describe(outcome rules.Outcome, reasons ...string) string {
	if because := strings.Join(reasons, ", "); because != "" {
		return fmt.Sprintf("%s (%s)", outcome, because)
	}
	return string(outcome)
}
