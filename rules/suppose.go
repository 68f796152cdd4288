package rules

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// DecideOn decides a call as if its arguments named the resources, whether or
// not any arguments could. It is for reasoning about a policy, never for serving it.
func (e *Engine) DecideOn(tree *Tree, session *Session, call *Call, ids []string, now Time) Decision {
	s, _ := situations.Get().(*situation)
	s.engine, s.tree, s.session, s.call, s.now = e, tree, session, call, now
	s.supposed = e.Policy.FoldAll(ids)
	s.gather()
	decision := s.conclude(e.program.Solve(&s.facts))
	s.supposed = nil
	situations.Put(s)
	return decision
}

func (s *situation) suppose() {
	s.ids = append(s.ids[:0], NewSet(s.supposed...)...)
	s.targets = make([]Target, len(s.ids))
	for i, id := range s.ids {
		s.targets[i] = s.engine.resources.locate(id)
	}
}

// WithRulesOf returns an engine that decides this one's tables by another's rules.
func (e *Engine) WithRulesOf(other *Engine) *Engine {
	mixed, policy := *e, *e.Policy
	policy.Rules = other.Policy.Rules
	mixed.Policy, mixed.program = &policy, other.program
	return &mixed
}

// sortedEntries orders an index's keys on first use, which deciding never needs.
type sortedEntries struct {
	once          sync.Once
	ids, prefixes []string
}

// EntriesNear returns the keys under `resources`, folded, that may describe an id
// that a folded pattern names: every exact id that it names, and every glob that
// may overlap it. The ids are in order.
func (e *Engine) EntriesNear(pattern string) (ids, globs []string) {
	x, prefix := e.resources, pattern
	add := func(prefix string) {
		for _, glob := range x.globs[prefix] {
			globs = append(globs, glob.pattern)
		}
	}
	if IsGlob(pattern) {
		x.sorted.once.Do(func() {
			x.sorted.ids, x.sorted.prefixes = slices.Sorted(maps.Keys(x.exact)), slices.Sorted(maps.Keys(x.globs))
		})
		prefix = globPrefix(pattern)
		for _, id := range startingWith(x.sorted.ids, prefix) {
			if MatchGlob(pattern, id) {
				ids = append(ids, id)
			}
		}
		for _, longer := range startingWith(x.sorted.prefixes, prefix) {
			add(longer)
		}
	} else if _, listed := x.exact[pattern]; listed {
		ids = []string{pattern}
	}
	for _, length := range x.lengths {
		if length <= len(prefix) {
			add(prefix[:length])
		}
	}
	return ids, NewSet(globs...)
}

func startingWith(sorted []string, prefix string) []string {
	from, _ := slices.BinarySearch(sorted, prefix)
	to := from
	for to < len(sorted) && strings.HasPrefix(sorted[to], prefix) {
		to++
	}
	return sorted[from:to]
}
