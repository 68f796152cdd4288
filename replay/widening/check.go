package widening

import (
	"cmp"
	"slices"

	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/replay/widening/internal/clauses"
	"github.com/scopememory/scopememory/rules"
)

// The widening check rests on three things. A call gets further only through a
// change that touches it, so each change is followed among its own calls, its
// lead. Those calls fall into classes that the rules cannot tell apart, so one of
// each is decided under both policies. And where custom rules do tell them apart,
// the built-in rules are asked alone, since a custom rule that has not been
// loosened can only take access away.

// Limits on one check. Effort counts supposed calls; a real one costs more.
const (
	maxEffort      = 4_000_000
	maxLeadEffort  = 1_000_000
	spareEffort    = 20_000 // for a lead, once the answer is yes anyway
	encoreEffort   = 300    // for further kinds of gain, once a lead has shown one
	realCallEffort = 100
	// Past this many examples, only a section that has none yet is searched.
	maxExamples = 25
)

// checker looks for new access.
type checker struct {
	*differ
	cast
	now                   rules.Time
	wasRules, isRules     *clauses.Program
	tools                 map[string]*toolView
	regions               map[string]*regionList
	budgetsSeen           map[budgetKey]bool
	stockWas, stockNow    *rules.Engine
	wasMatcher, isMatcher *recipes.Matcher
}

func newChecker(d *differ, now rules.Time) *checker {
	return &checker{
		differ:      d,
		cast:        cast{earlier: d.was, later: d.is},
		now:         now,
		wasRules:    clauses.Of(d.before.Engine),
		isRules:     clauses.Of(d.after.Engine),
		tools:       map[string]*toolView{},
		regions:     map[string]*regionList{},
		budgetsSeen: map[budgetKey]bool{},
	}
}

// standard reports whether what the check knows about the built-in rules holds for both policies.
func (c *checker) standard() bool { return c.wasRules.Standard && c.isRules.Standard }

// checkCalls follows each change's leads, and settles its effect on tool calls.
func (r *Report) checkCalls() {
	c, effort := r.checker, maxEffort
	shown := map[string]bool{} // the sections that have an example
	// Changes that seem to widen go first, so that examples are credited to them.
	for _, seemsWider := range []bool{true, false} {
		for i, f := range c.findings {
			if len(f.leads) == 0 || f.seemsWider() != seemsWider || len(r.Examples) >= maxExamples && shown[f.Section] {
				continue
			}
			settled := len(r.Examples) > 0
			s := &search{checker: c, effort: min(effort, either(settled, spareEffort, maxLeadEffort)), onlyByRules: settled && !seemsWider}
			effort -= s.effort
			for i := range f.leads {
				s.follow(&f.leads[i])
			}
			effort += max(s.effort, 0)
			r.settle(&r.Changes[i], f, s)
			shown[f.Section] = shown[f.Section] || len(s.examples) > 0
		}
	}
}

func (f *finding) seemsWider() bool { return f.Effect == Widens || f.Effect == UnknownEffect }

// settle records what the search for one change found.
func (r *Report) settle(change *Change, f *finding, s *search) {
	switch {
	case len(s.examples) > 0:
		change.Effect = Widens
	case s.doubt != "":
		change.Effect = UnknownEffect
		if !slices.Contains(r.Doubts, s.doubt) {
			r.Doubts = append(r.Doubts, s.doubt)
		}
	case s.effort < 0 && len(r.Examples) == 0:
		change.Effect = UnknownEffect
		r.Doubts = append(r.Doubts, "too many calls to try for this change; propose it in smaller parts: "+f.Text)
	case s.effort >= 0:
		change.Effect = cmp.Or(f.otherwise, either(f.Effect == Widens, Neutral, f.Effect))
	}
	for _, example := range s.examples {
		example.Section, example.Name = f.Section, f.Name
		if !slices.ContainsFunc(r.Examples, func(other Example) bool { return other.Text == example.Text }) {
			r.Examples = append(r.Examples, example)
		}
	}
}
