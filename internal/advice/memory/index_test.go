package memory

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestSearchAgreesWithScoringEveryDocument(t *testing.T) {
	padding := make([]string, 2*usualTerms)
	for i := range padding {
		padding[i] = "padding" + strconv.Itoa(i)
	}
	rapid.Check(t, func(t *rapid.T) {
		words := func(most int) *rapid.Generator[[]string] {
			return rapid.SliceOfNDistinct(rapid.Map(rapid.IntRange(0, 150), strconv.Itoa), 0, most, rapid.ID)
		}
		var x index
		documents := make([][]string, rapid.IntRange(0, 8*blockSize).Draw(t, "documents"))
		for i := range documents {
			documents[i] = words(5).Draw(t, "document")
			extra := padding[:rapid.SampledFrom([]int{0, 0, 0, usualTerms, len(padding)}).Draw(t, "padding")]
			x.add(slices.Concat(documents[i], documents[i], extra), []string{facet("third", strconv.Itoa(i%3))})
		}
		query, limit, narrowed := words(6).Draw(t, "query"), rapid.IntRange(1, 12).Draw(t, "limit"), rapid.Bool().Draw(t, "narrowed")
		keep := func(i int) bool { return i%7 != 0 }

		var want []hit
		for i, document := range slices.Backward(documents) {
			h := hit{document: i}
			for _, term := range query {
				if slices.Contains(document, term) {
					h.points += x.rarity(x.terms[term].count) * int(x.weights[i])
				}
			}
			if h.points > 0 && keep(i) && (!narrowed || i%3 == 1) {
				want = append(want, h)
			}
		}
		slices.SortStableFunc(want, func(a, b hit) int { return b.points - a.points })
		var facets []string
		if narrowed {
			facets = []string{facet("third", "1")}
		}
		got := x.search(query, facets, limit, keep)
		want = want[:min(len(want), limit)]
		if !slices.EqualFunc(got, want, func(a, b hit) bool { return a.document == b.document && a.points == b.points }) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
