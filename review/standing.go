package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// StandingPrefix starts the name of the proposal that an approval for always opens.
const StandingPrefix = "always/"

// ProposeStanding opens the proposal by which what was just approved for a session would run unasked in
// every session of its team. The review is the one that [Gate.Approve] returned for the ruling.
func (g *Gate) ProposeStanding(ctx context.Context, r *Review, ruling Ruling, author identity.Actor) (Proposed, error) {
	return g.Propose(ctx, Proposal{
		Branch:  StandingPrefix + r.Request.ID,
		Message: fmt.Sprintf("Always allow %s for team %s", strings.Join(toolsOf(r.Grants), ", "), r.Session.Team),
		Restart: true,
		Edit: func(main *rules.Policy) (*rules.Policy, error) {
			return withStandingSteps(main, r.Session.Team, r.Grants, ruling.Resource), nil
		},
	}, author)
}

func toolsOf(grants []rules.Grant) rules.Set {
	var tools []string
	for _, grant := range grants {
		tools = append(tools, grant.Tool)
	}
	return rules.NewSet(tools...)
}

// withStandingSteps returns a policy in which a team's standing recipe has a step for each grant, and the team owns what nobody did.
func withStandingSteps(main *rules.Policy, team string, grants []rules.Grant, wider string) *rules.Policy {
	steps := make([]rules.Step, len(grants))
	for i := range grants {
		steps[i] = standingStep(&grants[i], wider)
	}
	policy := main.Clone()
	recipes.AddStanding(policy, team, recipes.StandingName(main, team, team+"-always"), "What approvers allowed for always.", steps)
	return policy
}

func standingStep(grant *rules.Grant, wider string) rules.Step {
	resources := slices.Clone(grant.Resources)
	if wider != "" {
		resources = slices.DeleteFunc(resources, func(asked string) bool { return rules.MatchGlob(wider, rules.UnquoteGlob(asked)) })
		resources = append(resources, wider)
	}
	step := recipes.StandingStep(grant.Tool, rules.NewSet(resources...), grant.Limits)
	step.NamedInGoal = grant.NamedInGoal
	return step
}

// checkStanding refuses a ruling for always if its calls would go on waiting under the step that it proposes.
func checkStanding(r *Review, given []rules.Grant, wider string) error {
	engine, err := rules.ValidateChange(withStandingSteps(r.Main.Policy, r.Session.Team, given, wider), r.Main.Engine, r.Main.Policy)
	if err != nil {
		return rules.Refusef("no standing step can hold this (%v); approve it for the session", err)
	}
	session := *r.Session
	session.ID, session.Parent = rules.RootOf(session.ID), ""
	for _, asked := range r.Grants {
		if !slices.ContainsFunc(given, func(grant rules.Grant) bool { return grant.ID == asked.ID }) {
			continue
		}
		var ids, because []string
		for _, pattern := range asked.Resources {
			ids = append(ids, rules.UnquoteGlob(pattern))
		}
		call := engine.Read(asked.Tool, r.Arguments[asked.ID], nil)
		call.Fault = nil // only an exact grant has its arguments
		for _, reason := range engine.DecideOn(rules.NewTree(session), &session, &call, ids, now()).Reasons {
			if reason != "outside_recipe" && reason != "human_step" { // which those arguments alone can cause
				because = append(because, proofs.Meaning(reason))
			}
		}
		if len(because) > 0 {
			return rules.Refusef("a standing step would not let %s run unasked, since %s; approve it for the session",
				asked.Tool, strings.Join(because, ", and "))
		}
	}
	return nil
}
