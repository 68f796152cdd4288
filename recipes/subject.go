package recipes

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

const (
	// objectReach is how many words after a verb may name what it acts on.
	objectReach = 5
	// smoothing is added to a word's count of examples, so that a rare word proves little.
	smoothing = 2.0
)

// subjects knows what a team's words are about: that "meeting" goes with tools
// that have "event" in their names, say. With a verb beside it, such a word
// points to a tool even if no recipe has paired the two.
type subjects map[string][]term // from a goal's stem to those of tools' names, each weighted from 0 to 1

// learnSubjects weighs a pair by how much more often the word's examples use such a tool than examples do at large.
func learnSubjects(p *rules.Policy, e *exampleSet, spread map[string]int, nouns map[string]rules.Set) subjects {
	overall, together := map[string]float64{}, map[string]map[string]float64{}
	for i, name := range e.recipes {
		var used []string
		for _, step := range p.StepsByTool(p.Recipes[name].Steps) {
			used = append(used, nouns[step.Tool]...)
		}
		for _, noun := range rules.NewSet(used...) {
			overall[noun]++
			for _, t := range e.vectors[i] {
				if together[t.stem] == nil {
					together[t.stem] = map[string]float64{}
				}
				together[t.stem][noun]++
			}
		}
	}
	s := subjects{}
	for stem, counts := range together {
		for noun, count := range counts {
			usual := overall[noun] / float64(e.size+1)
			if lift := (count/(float64(spread[stem])+smoothing) - usual) / (1 - usual); lift > 0 {
				s[stem] = append(s[stem], term{noun, lift})
			}
		}
	}
	return s
}

// nounsOf returns the stems of a tool's name that are not verbs.
func nounsOf(name vector) (nouns rules.Set) {
	for _, t := range name {
		if !isAction(t.stem) && actions()[t.stem] == "" {
			nouns = append(nouns, t.stem)
		}
	}
	return nouns
}

// mention is an action that a goal applies to a noun from tools' names.
type mention struct{ action, noun string }

// mentions returns how strongly a goal speaks of doing each action to each noun.
func (s subjects) mentions(goal string) map[mention]float64 {
	strength := map[mention]float64{}
	all := slices.DeleteFunc(words(goal), func(w word) bool { return w.isValue })
	for i, w := range all {
		if actions()[w.stem] != "" {
			continue
		}
		var verbs []string
		for _, before := range all[max(i-objectReach, 0):i] {
			if action := actions()[before.stem]; action != "" {
				verbs = append(verbs, action)
			}
		}
		for _, t := range append(slices.Clip(s[w.stem]), term{w.stem, 1}) {
			for _, action := range verbs {
				strength[mention{action, t.stem}] = max(strength[mention{action, t.stem}], t.weight)
			}
		}
	}
	return strength
}

// mentioned returns how strongly a goal applies the verb in a tool's name to one of its nouns.
func (t *modelTool) mentioned(mentions map[mention]float64) (strength float64) {
	for _, action := range t.name.actions() {
		for _, noun := range t.nouns {
			strength = max(strength, mentions[mention{action, noun}])
		}
	}
	return strength
}
