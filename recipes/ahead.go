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

// Ahead returns the grants to request now, before a call blocks on them. It leaves
// out the steps of the session's own recipe, which run unasked or come with the
// preflight, and any tool that the session has asked for, whatever the answer.
// asked is how many grants earlier predictions requested.
func (p *Prediction) Ahead(e *rules.Engine, tree *rules.Tree, session *rules.Session, asked int, now rules.Time) (grants []rules.Grant) {
	if p.closest < closeEnoughIfConfirmed || p.closest < closeEnough && !p.confirmed {
		return nil
	}
	settled := map[string]bool{}
	for _, request := range tree.Requests {
		for _, grant := range request.Grants {
			settled[grant.Tool] = true
		}
	}
	for _, step := range e.Policy.Recipes[session.Recipe].Steps {
		settled[step.Tool] = true
	}
	for _, guess := range p.Guesses() {
		step := guess.Step
		if guess.Likelihood < worthAsking || asked+len(grants) >= maxAhead {
			break
		}
		// No approval lets a session write to an external resource outside its recipe.
		denied := e.Policy.Tools[step.Tool].Access != rules.Read && slices.ContainsFunc(step.Resources, func(pattern string) bool { return e.Locate(pattern).External })
		if settled[step.Tool] || denied {
			continue
		}
		if grant, possible := e.AskAhead(tree, session, &step, now); possible {
			grants, settled[step.Tool] = append(grants, grant), true
		}
	}
	return grants
}

// Settled reports whether the prediction is its recipe's steps and will stay so, whatever is called.
func (p *Prediction) Settled() bool { return p.model == nil }
