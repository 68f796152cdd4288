package rules

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestResourcesAreWrittenAsTheLibraryWould(t *testing.T) {
	pieces := append(strings.Split(`a x 1 _ - / * . @ + : # ' , { é`, " "), " ", "\n", "file:", strings.Repeat("n", 61))
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, "pieces"), "")
	})
	id := rapid.OneOf(text, rapid.Map(text, func(name string) string { return "file:" + name }))
	resource := rapid.Custom(func(t *rapid.T) Resource {
		return Resource{Team: text.Draw(t, "team"), External: rapid.Bool().Draw(t, "external")}
	})
	rapid.Check(t, func(t *rapid.T) {
		var e exporter
		resources := rapid.MapOfN(id, resource, 1, 30).Draw(t, "resources")
		if got, want := encodeResources(&e, resources), encodeEntries(&e, Names(resources), resources); e.err != nil ||
			string(got) != string(want) {
			t.Fatalf("got\n%s\nwant\n%s%v", got, want, e.err)
		}
	})
}
