package recipes

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// What keeps predictions from flooding approvers.
const (
	worthAsking = 1.0 / 3 // the least likelihood of a step that a person is asked about
	maxAhead    = 5       // predicted grants in one session tree
	// Some example must be this close to the goal: less so once a call has borne the prediction out.
	closeEnough, closeEnoughIfConfirmed = 0.4, 0.3
)

// MayAsk reports whether the prediction has firm enough grounds to trouble a person.
func (p *Prediction) MayAsk() bool {
	return p.closest >= closeEnough || p.confirmed && p.closest >= closeEnoughIfConfirmed
}

// Ahead returns the grants to request now, before a call blocks on them. It leaves
// out the steps of the session's own recipe, which run unasked or come with the
// preflight, what a standing step covers, and any tool that the session has asked for, whatever the answer.
func (p *Prediction) Ahead(e *rules.Engine, tree *rules.Tree, session *rules.Session, now rules.Time) (grants []rules.Grant) {
	if !p.MayAsk() || e.Policy.Observes(session.Team, now) {
		return nil
	}
	settled, asked := map[string]bool{}, 0
	for _, step := range e.Policy.StepsByTool(e.Policy.Recipes[session.Recipe].Steps) {
		settled[step.Tool] = true
	}
	for _, request := range tree.Requests {
		for _, grant := range request.Grants {
			// A prediction may have joined the preflight's request.
			asked += oneIf(!settled[grant.Tool] && (request.Origin == rules.FromPrediction || request.Origin == rules.FromPreflight))
			settled[grant.Tool] = true
		}
	}
	for _, guess := range p.Guesses() {
		step := guess.Step
		if guess.Likelihood < worthAsking || asked+len(grants) >= maxAhead {
			break
		}
		tool := e.Policy.Tools[step.Tool]
		external := slices.ContainsFunc(step.Resources, func(pattern string) bool { return e.Locate(pattern).External })
		call := rules.Circumstances{Access: tool.Access, Risk: tool.Risk, Trust: rules.FullTrust, External: external, NoStep: true}
		denied := call.Outcome() == rules.Deny
		if settled[step.Tool] || denied || p.fromPrompt && step.NamedInGoal || isStanding(e, session, &step, now) {
			continue
		}
		if grant, possible := e.AskAhead(tree, session, &step, now); possible {
			grants, settled[step.Tool] = append(grants, grant), true
		}
	}
	return grants
}

// isStanding reports whether one of a session's standing steps names all that a guessed step does.
// Nobody knows the arguments yet: a call that is outside the step's limits asks for itself.
func isStanding(e *rules.Engine, session *rules.Session, guess *rules.Step, now rules.Time) bool {
	var ids []string
	for _, pattern := range e.Policy.FoldAll(guess.Resources) {
		ids = append(ids, rules.UnquoteGlob(pattern))
	}
	return slices.ContainsFunc(e.RecipesFor(session, now), func(name string) bool {
		recipe := e.Policy.Recipes[name]
		return recipe.Standing && anyCovers(e.Policy, recipe.Steps, session.Goal, guess.Tool, ids)
	})
}
