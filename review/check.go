package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

// Check is a review with its evidence: what CI shows, and what a merge requires.
type Check struct {
	*Review
	// Tests and Replay are nil for a request, and where there is no merged result.
	Tests  *replay.TestReport `json:"tests,omitzero"`
	Replay *replay.Report     `json:"replay,omitzero"`
}

// Check inspects a branch, and runs the tests and the replay on its merged result.
func (g *Gate) Check(ctx context.Context, branch string, options replay.Options) (*Check, error) {
	r, err := g.Inspect(ctx, branch)
	if err != nil {
		return nil, err
	}
	r.Shadow, err = g.ShadowOf(ctx, r)
	if err != nil {
		return nil, err
	}
	return g.check(ctx, r, options)
}

func (g *Gate) check(ctx context.Context, r *Review, options replay.Options) (check *Check, err error) {
	check = &Check{Review: r}
	if r.Candidate == nil || r.Kind != KindProposal {
		return check, nil
	}
	// These include all of main's, but for those that testObjections lets the branch alter.
	check.Tests = new(replay.RunTests(r.Candidate.Engine, r.Candidate.Policy.Tests, now()))
	check.Replay, err = g.Replay(ctx, r, options)
	return check, err
}

// Failure returns a refusal if the branch could not merge even with all its approvals.
func (c *Check) Failure() error {
	if err := c.Objection(); err != nil || c.Tests == nil || c.Tests.Failed == 0 {
		return err
	}
	var failures []string
	for _, result := range c.Tests.Results {
		if result.Failure != "" {
			failures = append(failures, fmt.Sprintf("\n  %s: %s", result.Name, result.Failure))
		}
	}
	return rules.Refusef("%s cannot merge: %s would fail on the merged result:%s\n%s",
		c.Branch, wording.Count(c.Tests.Failed, "test"), strings.Join(failures, ""), c.TestAdvice(c.Tests))
}

// Blocker returns a refusal unless the branch can merge now.
func (c *Check) Blocker() error {
	if err := c.Failure(); err != nil {
		return err
	}
	if c.Missing != "" {
		void := ""
		for _, approval := range c.Void {
			void += fmt.Sprintf("\n  the approval by %s is void: %s", approval.User, approval.Why)
		}
		return rules.Refusef("%s needs %s%s", c.Branch, c.Missing, void)
	}
	if c.Replay != nil && c.Replay.Indeterminate > 0 && !acceptIndeterminate(c.Approvals) {
		return rules.Refusef(
			"replay cannot decide %s under %s; see `smctl replay %[2]s`, then `smctl approve %[2]s --accept-indeterminate`",
			wording.Count(c.Replay.Indeterminate, "recorded call"),
			c.Branch,
		)
	}
	return nil
}

func acceptIndeterminate(approvals []Approval) bool {
	return slices.ContainsFunc(approvals, func(a Approval) bool { return a.AcceptsIndeterminate })
}
