package report

import (
	"fmt"

	"github.com/scopememory/scopememory/replay"
)

// ShadowSection returns a shadow's findings as a part of a report.
func ShadowSection(r *replay.ShadowReport) Section {
	var ending []string
	if r.Ended != "" {
		ending = []string{r.Ended}
	}
	examples := callList("For example", r.Examples, r.Changed()-len(r.Examples))
	s := section("Shadow", r.Summary(), groupList(r.Groups), missingList(r.Groups), examples, sentences("Why it ended", ending))
	s.Notes = []string{fmt.Sprintf("Live calls were decided under the branch too, from %s to %s.", r.Since, r.Until)}
	if r.Running {
		s.Notes = []string{fmt.Sprintf("Live calls have been decided under the branch too since %s.", r.Since)}
	}
	return s
}
