package recipes

import (
	"cmp"
	"math"
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// vector is a text as weighted terms, sorted and of unit length. Sums over it
// run in one order, so a score is the same on every run.
type vector []term

type term struct {
	stem   string
	weight float64
}

// vectorOf depends on nothing but the text.
func vectorOf(text string) vector {
	var v vector
	for _, w := range words(text) {
		if w.isValue {
			v = append(v, term{w.stem, valueWeight})
			continue
		}
		v = append(v, term{w.stem, 1})
		if action := actions()[w.stem]; action != "" {
			v = append(v, term{action, 1})
		}
	}
	slices.SortFunc(v, func(a, b term) int { return cmp.Or(cmp.Compare(a.stem, b.stem), cmp.Compare(b.weight, a.weight)) })
	return slices.CompactFunc(v, func(a, b term) bool { return a.stem == b.stem }).normalized()
}

// normalized scales the vector in place. Here and below, converting a product
// stops a fused multiply-add, which rounds differently on some processors.
func (v vector) normalized() vector {
	squares := 0.0
	for _, t := range v {
		squares += float64(t.weight * t.weight)
	}
	for i := range v {
		v[i].weight /= math.Sqrt(squares)
	}
	return v
}

func (v vector) has(stem string) bool {
	return slices.ContainsFunc(v, func(t term) bool { return t.stem == stem })
}

// actions returns what the text's verbs do.
func (v vector) actions() (actions rules.Set) {
	for _, t := range v {
		if isAction(t.stem) {
			actions = append(actions, t.stem)
		}
	}
	return actions
}

// index compares a vector with many others, at the cost of the terms that they share.
type index struct {
	postings map[string][]posting
	size     int
}

type posting struct {
	position int
	weight   float64
}

// add gives the vector the next position.
func (x *index) add(v vector) {
	if x.postings == nil {
		x.postings = map[string][]posting{}
	}
	for _, t := range v {
		x.postings[t.stem] = append(x.postings[t.stem], posting{x.size, t.weight})
	}
	x.size++
}

// similarities returns the vector's similarity to the one at each position, from 0 to 1.
func (x *index) similarities(v vector) []float64 {
	sums := make([]float64, x.size)
	for _, t := range v {
		for _, p := range x.postings[t.stem] {
			sums[p.position] += float64(t.weight * p.weight)
		}
	}
	return sums
}

// best returns the positions of the highest scores above a floor, highest first, and at most limit of them.
func best(scores []float64, floor float64, limit int) []int {
	var top []int
	for position, score := range scores {
		if score <= floor || len(top) == limit && score <= scores[top[limit-1]] {
			continue
		}
		at := len(top)
		for at > 0 && scores[top[at-1]] < score {
			at--
		}
		top = slices.Insert(top, at, position)
		top = top[:min(len(top), limit)]
	}
	return top
}
