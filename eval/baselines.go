package main

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// The baselines share no code with package recipes, so that they stay a fair check on it.

var wordPattern = regexp.MustCompile(`\w\w+`)

type feature struct {
	word   string
	weight float64
}

// tfidf returns the function that turns a goal into a unit vector over the sessions' words.
func tfidf(train []session) func(goal string) []feature {
	words := func(goal string) []string { return wordPattern.FindAllString(strings.ToLower(goal), -1) }
	spread := map[string]float64{}
	for _, s := range train {
		for _, word := range rules.NewSet(words(s.Goal)...) {
			spread[word]++
		}
	}
	return func(goal string) (vector []feature) {
		weights, squares := map[string]float64{}, 0.0
		for _, word := range words(goal) {
			if spread[word] > 0 {
				weights[word] += 1 + math.Log(float64(1+len(train))/(1+spread[word]))
			}
		}
		for _, word := range rules.Names(weights) {
			vector, squares = append(vector, feature{word, weights[word]}), squares+weights[word]*weights[word]
		}
		for i := range vector {
			vector[i].weight /= math.Sqrt(squares)
		}
		return vector
	}
}

func dot(vector []feature, weights map[string]float64) (sum float64) {
	for _, f := range vector {
		sum += f.weight * weights[f.word]
	}
	return sum
}

// toolsByGoal returns the tools that any session with each goal called.
func toolsByGoal(sessions []session) map[string]rules.Set {
	tools := map[string]rules.Set{}
	for _, s := range sessions {
		own := tools[s.Goal]
		for _, call := range s.Calls {
			own = append(own, call.id())
		}
		tools[s.Goal] = rules.NewSet(own...)
	}
	return tools
}

// nearestNeighbours predicts every tool that was called for the five closest goals.
func nearestNeighbours(train, test []session) (predictions []prediction) {
	vectorOf, tools, vectors := tfidf(train), toolsByGoal(train), map[string][]feature{}
	for goal := range tools {
		vectors[goal] = vectorOf(goal)
	}
	for _, s := range test {
		asked, similarity, goals := map[string]float64{}, map[string]float64{}, rules.Names(tools)
		for _, f := range vectorOf(s.Goal) {
			asked[f.word] = f.weight
		}
		for _, goal := range goals {
			similarity[goal] = dot(vectors[goal], asked)
		}
		slices.SortStableFunc(goals, func(a, b string) int { return cmp.Compare(similarity[b], similarity[a]) })
		var predicted []string
		for _, goal := range goals[:min(len(goals), 5)] {
			predicted = append(predicted, tools[goal]...)
		}
		predictions = append(predictions, prediction{Tools: rules.NewSet(predicted...)})
	}
	return predictions
}

// logistic fits one regularised model for each tool, and predicts those with a chance of one in twenty.
func logistic(train, test []session) []prediction {
	const epochs, rate, decay, threshold = 100, 0.5, 0.02, 0.05
	vectorOf, labels := tfidf(train), toolsByGoal(train)
	withBias := func(goal string) []feature { return append(vectorOf(goal), feature{"", 1}) }
	chance := func(vector []feature, weights map[string]float64) float64 {
		return 1 / (1 + math.Exp(-dot(vector, weights)))
	}
	goals, vectors := rules.Names(labels), map[string][]feature{}
	var tools []string
	for _, goal := range goals {
		vectors[goal], tools = withBias(goal), append(tools, labels[goal]...)
	}
	predictions := make([]prediction, len(test))
	for _, tool := range rules.NewSet(tools...) {
		weights := map[string]float64{}
		for range epochs {
			for word := range weights {
				weights[word] *= 1 - decay
			}
			for _, goal := range goals {
				miss := -chance(vectors[goal], weights)
				if labels[goal].Has(tool) {
					miss++
				}
				for _, f := range vectors[goal] {
					weights[f.word] += rate * miss * f.weight
				}
			}
		}
		for i, s := range test {
			if chance(withBias(s.Goal), weights) >= threshold {
				predictions[i].Tools = append(predictions[i].Tools, tool)
			}
		}
	}
	return predictions
}

// exactPairs predicts a call if its tool, and each of its resources with that tool, was seen in a session of the same group.
func (s *suite) exactPairs(learn, test []session, groupOf func(session) string) (predictions []prediction) {
	type pair struct{ group, tool, resource string }
	pairsOf := func(session session, c call) (pairs []pair, whole bool) {
		read := s.engine.Read(c.id(), c.Args, nil)
		resources, whole := s.engine.Resources(&read)
		for _, resource := range append(resources, "") {
			pairs = append(pairs, pair{group: groupOf(session), tool: c.Tool, resource: resource})
		}
		return pairs, whole
	}
	seen := map[pair]bool{}
	for _, session := range learn {
		for _, call := range session.Calls {
			pairs, _ := pairsOf(session, call)
			for _, pair := range pairs {
				seen[pair] = true
			}
		}
	}
	for _, session := range test {
		var p prediction
		for _, call := range session.Calls {
			pairs, whole := pairsOf(session, call)
			p.Calls = append(p.Calls, predictedCall{whole && !slices.ContainsFunc(pairs, func(pair pair) bool { return !seen[pair] })})
		}
		predictions = append(predictions, p)
	}
	return predictions
}
