// Package recipes matches goals to recipes, predicts calls and learns recipes
// from history. All of it only proposes: nothing here causes a grant.
package recipes

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/scopememory/scopememory/rules"
)

// Threshold is the least similarity at which a goal matches a recipe.
const Threshold = 0.5

// Matcher binds goals to the recipes of one policy. It is safe for concurrent use.
type Matcher struct {
	policy   *rules.Policy
	examples map[string][]example // by team
}

type example struct {
	recipe string
	words  rules.Set
}

// NewMatcher indexes a policy's recipes.
func NewMatcher(p *rules.Policy) *Matcher {
	m := &Matcher{policy: p, examples: map[string][]example{}}
	for _, name := range rules.Names(p.Recipes) {
		if recipe := p.Recipes[name]; !recipe.Deprecated {
			for _, goal := range recipe.Goals {
				m.examples[recipe.Team] = append(m.examples[recipe.Team], example{name, words(goal)})
			}
		}
	}
	return m
}

// Match returns the team's recipe that fits a goal best, or "" if none reaches
// the Threshold. A recipe's score depends on that recipe and the goal alone.
func (m *Matcher) Match(team, goal string, now rules.Time) (recipe string, score float64) {
	asked := words(goal)
	for _, e := range m.examples[team] {
		shared := 0
		for _, word := range e.words {
			if asked.Has(word) {
				shared++
			}
		}
		similarity := float64(shared) / math.Sqrt(float64(len(asked)*len(e.words)))
		if candidate := m.policy.Recipes[e.recipe]; similarity >= Threshold && similarity > score && !candidate.Expired(now) {
			recipe, score = e.recipe, similarity
		}
	}
	return recipe, score
}

// Bind gives a root session its recipe, unless the user named one.
func (m *Matcher) Bind(session *rules.Session) {
	if !session.RecipeNamed {
		session.Recipe, _ = m.Match(session.Team, session.Goal, session.Started)
	}
}

var stopWords = strings.Fields("a an and are as at be by can could for from i in is it me my of on or our please that the their them this to we with you your")

func words(text string) rules.Set {
	all := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return rules.NewSet(slices.DeleteFunc(all, func(word string) bool { return slices.Contains(stopWords, word) })...)
}
