package rules

import (
	"slices"
	"strings"
)

// Some calls reach every resource of a kind, as a search with no repository does. Their
// templates say so, and they then name the id "<kind>:**". For any other tool that id is
// one oddly named resource, so each question about it takes the tool.

const everythingSuffix = ":**"

// Everything returns both the id and the pattern that stand for all the resources of a kind.
func Everything(kind string) string { return kind + everythingSuffix }

// MayNameEverything reports whether some call makes the template name all the resources of its kind.
func (t *Template) MayNameEverything() bool {
	return slices.ContainsFunc(t.Slots, func(slot Slot) bool { return slot.Mark == AllIfAbsent || slot.Mark == AnyIfPresent })
}

// IsEverything reports whether an id, in a call to a tool, stands for all the resources of its kind.
func (p *Policy) IsEverything(tool, id string) bool {
	kind, hasSuffix := strings.CutSuffix(id, everythingSuffix)
	return hasSuffix && slices.ContainsFunc(p.Tools[tool].Resources, func(text string) bool {
		template, err := ParseTemplate(text)
		return err == nil && template.Kind() == kind && template.MayNameEverything()
	})
}

// PatternFor returns the narrowest pattern that covers an id in a call to a tool.
func (p *Policy) PatternFor(tool, id string) string {
	if p.IsEverything(tool, id) {
		return id
	}
	return QuoteGlob(id)
}

// LocateFor is [Engine.Locate] for a resource of a call to a tool. Everything of a
// kind has the owners and the limits of each entry of that kind.
func (e *Engine) LocateFor(tool, id string) Target {
	if !e.Policy.IsEverything(tool, id) {
		return e.Locate(id)
	}
	if target, listed := e.resources().everything()[KindOf(id)]; listed {
		return target
	}
	return Target{ID: id, Everything: true}
}

// describeEverything returns, for each kind that has entries, the target for all of it.
func describeEverything(resources map[string]Resource) map[string]Target {
	targets := map[string]Target{}
	for entry, resource := range resources {
		kind := KindOf(entry)
		target, met := targets[kind]
		if !met {
			target = Target{ID: Everything(kind), Everything: true}
			if _, listed := resources[target.ID]; listed {
				target.Entry = target.ID
			}
		}
		if resource.Team != "" && !target.Teams.Has(resource.Team) {
			target.Teams = NewSet(append(target.Teams, resource.Team)...)
		}
		target.PartlyUnowned = target.PartlyUnowned || resource.Team == "" || target.Entry == ""
		target.takeLabels(resource)
		targets[kind] = target
	}
	return targets
}

// widenTargets describes anew those of a call's targets that stand for everything of a kind.
func (s *situation) widenTargets() {
	for i, id := range s.ids {
		if !s.engine.Policy.IsEverything(s.call.Tool, id) {
			continue
		}
		target := s.engine.LocateFor(s.call.Tool, id)
		if target.PartlyUnowned && len(target.Teams) > 0 {
			// The rules take a resource with any owner for a listed one, so what they do for an unlisted one is added here.
			target.Teams = NewSet(slices.Concat(target.Teams, Set{s.session.Team})...)
			s.facts.AddText(factAdvice, "unlisted_resource")
		}
		s.targets = slices.Clone(s.targets) // they may be the index's own
		s.targets[i] = target
	}
}

// NeedsBareStep reports whether a call to a tool that names no resource may reach any. It is false for a
// tool without templates, and for one that only names addresses and links: a call without them reaches nobody.
func (p *Policy) NeedsBareStep(tool string) bool {
	return slices.ContainsFunc(p.Tools[tool].Resources, p.selects)
}

// selects is false of a template whose resources a call only adds to what it does, as it does addresses and links.
func (p *Policy) selects(template string) bool {
	return p.Kinds[KindOf(template)].Form != EmailForm && !strings.HasSuffix(template, string(LinkedHosts)+"}")
}

// coversBare reports whether the patterns of a step or a grant cover a call that names no
// resource although its tool can: they must list none, or everything that the tool can name.
func (p *Policy) coversBare(tool string, patterns Set, namedInGoal bool) bool {
	if len(patterns) == 0 {
		return true
	}
	return !slices.ContainsFunc(p.Tools[tool].Resources, func(template string) bool {
		return p.selects(template) && (namedInGoal || !slices.Contains(patterns, Everything(KindOf(template))))
	})
}

// isBare computes [Call.Bare]. Most tools must name something, and cost nothing here.
func (e *Engine) isBare(call *Call) bool {
	tool := e.tools[call.Tool]
	if tool == nil || slices.ContainsFunc(tool.templates, func(t compiledTemplate) bool { return !t.MayNameNothing() }) {
		return false
	}
	ids, whole := e.Resources(call)
	return whole && len(ids) == 0 && e.Policy.NeedsBareStep(call.Tool)
}
