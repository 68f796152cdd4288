package widening

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// diffSecretFiles describes each entry that newly names a secret file itself, and returns those powers.
// The search for calls cannot show them: to it, a wider glob covered the file already.
func (d *differ) diffSecretFiles() (powers []Power) {
	opened := func(section, name, team, text string) {
		entry := &entryDiff{differ: d, section: section, name: name}
		made := entry.say(Widens, text).sets(true, settingSecretFile, text).setting
		powers = append(powers, Power{Kind: PowerSecretFile, Team: team, Text: text, restsOn: []setting{*made}})
	}
	for _, entry := range d.newEntries {
		if rules.OpensFile(entry) {
			opened("resources", entry, d.is.Resources[entry].Team, "calls may now name the secret file "+entry)
		}
	}
	for _, name := range d.changed("recipes") {
		was, is := d.was.Recipes[name], d.is.Recipes[name]
		moreSessions := was.Team != is.Team || is.Standing != was.Standing ||
			len(was.Agents) > 0 && (len(is.Agents) == 0 || !was.Agents.HasAll(is.Agents))
		wasSteps := d.was.StepsByTool(was.Steps)
		for _, step := range d.is.StepsByTool(is.Steps) {
			for _, id := range step.Resources {
				if rules.OpensFile(id) && (moreSessions || !opensAsFar(wasSteps, step, id)) {
					opened("recipes", name, is.Team, name+" may now call "+step.Tool+" on the secret file "+id)
				}
			}
		}
	}
	return powers
}

// opensAsFar reports whether one of some steps names a file itself, on terms no stricter than a step's.
func opensAsFar(steps []rules.Step, step rules.Step, id string) bool {
	return slices.ContainsFunc(steps, func(old rules.Step) bool {
		return old.Tool == step.Tool && old.Resources.Has(id) && old.Calls >= step.Calls && old.TTL >= step.TTL &&
			(old.Approval == rules.Auto || step.Approval == rules.Human) && (!old.NamedInGoal || step.NamedInGoal) &&
			(old.Arguments == "" || old.Arguments == step.Arguments) && !admitsMoreOrigins(&step, &old) && (!old.AskedInGoal || step.AskedInGoal)
	})
}
