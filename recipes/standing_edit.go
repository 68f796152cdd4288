package recipes

import (
	"slices"
	"strings"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// The limits of a proposed standing step. It serves open-ended work, so past sessions say little about the next one's size.
const (
	standingCalls = 5000
	standingTTL   = rules.Duration(time.Hour)
)

// StandingStep returns the automatic step that is proposed for a tool on some resources.
func StandingStep(tool string, resources rules.Set, arguments rules.JSON) rules.Step {
	return rules.Step{Tool: tool, Resources: resources, Arguments: arguments, Approval: rules.Auto, TTL: standingTTL, Calls: standingCalls}
}

// StandingName returns a name, from a stem, that is free or belongs to a recipe for all of a team's sessions.
func StandingName(p *rules.Policy, team, stem string) string {
	for name := stem; ; name += "-2" {
		recipe, taken := p.Recipes[name]
		if !taken || recipe.Standing && recipe.Team == team && len(recipe.Agents) == 0 && recipe.Expires == 0 {
			return name
		}
	}
}

// AddStanding edits a policy from [rules.Policy.Clone] so that some steps run unasked in every session of a team.
// The recipe gets the steps and their credentials, and the team owns what nobody did. The description is for a new recipe.
func AddStanding(policy *rules.Policy, team, name, description string, steps []rules.Step) {
	recipe, exists := policy.Recipes[name]
	if !exists {
		recipe = rules.Recipe{Team: team, Standing: true, Description: description}
	}
	recipe.Steps = slices.Clone(recipe.Steps)
	for _, step := range steps {
		if indexOfStep(recipe.Steps, &step) < 0 {
			recipe.Steps = append(recipe.Steps, step)
		}
		for _, credential := range policy.Credentials {
			if credential.Team == team && credential.Server == rules.ServerOf(step.Tool) {
				recipe.Credentials = rules.NewSet(slices.Concat(recipe.Credentials, rules.Set{credential.Class})...)
			}
		}
		for _, pattern := range step.Resources {
			if !policy.Describes(rules.UnquoteGlob(pattern)) && !overridesEntry(policy, pattern, team) {
				policy.Resources[pattern] = rules.Resource{Team: team}
			}
		}
	}
	policy.Recipes[name] = recipe
}

// overridesEntry reports whether a team's new entry for a folder could describe a file before a glob like
// file:/**/*.pem does, and so take away its label or its owner.
func overridesEntry(policy *rules.Policy, pattern, team string) bool {
	start := fixedStart(policy.Fold(pattern))
	for entry, resource := range policy.Resources {
		other := fixedStart(policy.Fold(entry))
		isAbove := rules.IsGlob(entry) && rules.IsGlob(pattern) && strings.HasPrefix(start, other) && other != start
		isForeign := resource.Team != "" && resource.Team != team
		if isAbove && (isForeign || resource.Restricted || resource.External || resource.Private || resource.Public) {
			return true
		}
	}
	return false
}
