package recipes

import (
	"fmt"
	"slices"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestLearnProposesAStepByOrigins(t *testing.T) {
	policy := testPolicy()
	policy.Tools["mail.send"] = rules.Tool{
		Scope:     "linear:write",
		Access:    rules.Write,
		Risk:      rules.Medium,
		Resources: rules.Set{"mailbox:{to}"},
	}
	engine, err := rules.Validate(policy, nil)
	if err != nil {
		t.Fatal(err)
	}
	send := func(to string, origin rules.Provenance, asked bool) RunCall {
		origins := &rules.CallOrigins{Targets: []rules.TargetOrigin{{Resource: "mailbox:" + to, Origin: origin}}, AskedInGoal: asked}
		return RunCall{Tool: "mail.send", Resources: rules.Set{"mailbox:" + to}, Origins: origins, HasSwitches: true}
	}
	for name, test := range map[string]struct {
		change   func(*Run)
		proposed bool
	}{
		"varied fields": {change: func(*Run) {}, proposed: true},
		"from text":     {change: func(run *Run) { run.Calls[0] = send(run.ID, rules.FromText, true) }},
		"not asked for": {change: func(run *Run) { run.Calls[0] = send(run.ID, rules.FromField, false) }},
		"one address":   {change: func(run *Run) { run.Calls[0] = send("ann", rules.FromField, true) }},
		"one user":      {change: func(run *Run) { run.User = people[0] }},
		"once refused":  {change: func(run *Run) { run.Rejected = []RunCall{send("eve", rules.FromField, true)} }},
	} {
		var runs []*Run
		for i := range 6 {
			run := &Run{ID: fmt.Sprint("s", i), User: people[i%2], Team: "sales", Goal: "Reply to the latest mail"}
			run.Calls = []RunCall{send(run.ID, rules.FromField, true)}
			test.change(run)
			runs = append(runs, run)
		}
		var steps []rules.Step
		for _, proposal := range Learn(engine, runs, Options{Team: "sales", MinUsers: 2}).Proposals {
			steps = append(steps, proposal.Steps...)
		}
		if slices.ContainsFunc(steps, func(step rules.Step) bool { return step.AskedInGoal }) != test.proposed {
			t.Errorf("%s: the steps are %+v", name, steps)
		}
		if test.proposed && (len(steps) != 1 || !slices.Equal(steps[0].From, trustedOrigins) || steps[0].Resources[0] != "mailbox:**") {
			t.Errorf("%s: want one step for any mailbox from the goal or a field, got %+v", name, steps)
		}
	}
}
