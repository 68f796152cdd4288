// Package retrieval finds the accepted recipes that resemble a goal, in this process or
// in Qdrant. What it finds is a suggestion: it binds no session and changes no decision.
package retrieval

import (
	"context"
	"slices"

	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// maxSimilar bounds an answer.
const maxSimilar = 5

// Embeddings widen a prediction by the nearest recipe, if that is this near, and at this
// share of its score: models score on scales of their own, so their word counts for less.
const nearEnough, trust = 0.6, 0.5

// Answer is the recipes that resemble a goal, the nearest first.
type Answer struct {
	Recipes []recipes.Similar `json:"recipes"`
	// Source is "embedded" or "qdrant". Fallback says why Qdrant did not answer.
	Source   string `json:"source"`
	Fallback string `json:"fallback,omitzero"`
}

// Finder is safe for concurrent use.
type Finder struct {
	Matcher func(*rules.Policy) *recipes.Matcher
	// Qdrant may be nil.
	Qdrant *Qdrant
}

// Find returns those of a team's recipes in force that resemble a goal.
func (f *Finder) Find(ctx context.Context, policy *rules.Policy, team, goal string, now rules.Time) (answer Answer) {
	if f.Qdrant != nil {
		found, err := f.Qdrant.search(ctx, policy, team, goal, now)
		if err == nil {
			return Answer{Recipes: inForce(found, policy, team, now), Source: "qdrant"}
		}
		answer.Fallback = err.Error()
	}
	answer.Recipes, answer.Source = inForce(f.Matcher(policy).Similar(team, goal), policy, team, now), "embedded"
	return answer
}

func inForce(found []recipes.Similar, policy *rules.Policy, team string, now rules.Time) []recipes.Similar {
	found = slices.DeleteFunc(found, func(s recipes.Similar) bool {
		recipe, accepted := policy.Recipes[s.Recipe]
		return !accepted || recipe.Team != team || recipe.Deprecated || recipe.Expired(now) || s.Score <= 0
	})
	return found[:min(len(found), maxSimilar)]
}

// Advise adds to a prediction what embeddings find. Without them there is nothing to
// add, since the predictor has compared the words already.
func (f *Finder) Advise(ctx context.Context, policy *rules.Policy, team, goal string, now rules.Time, prediction *recipes.Prediction) {
	if f.Qdrant == nil || f.Qdrant.embeddings == nil {
		return
	}
	if answer := f.Find(ctx, policy, team, goal, now); answer.Fallback == "" && len(answer.Recipes) > 0 &&
		answer.Recipes[0].Score >= nearEnough {
		recipe := policy.Recipes[answer.Recipes[0].Recipe]
		prediction.Resembles(&recipe, trust*answer.Recipes[0].Score)
	}
}
