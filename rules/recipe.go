package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

// Key identifies the step's budget within a session. Moving the step, or
// changing its limits, leaves it the same.
func (s *Step) Key() string {
	sum := sha256.Sum256(
		[]byte(s.Tool + "\n" + string(s.Approval) + "\n" + strconv.FormatBool(s.NamedInGoal) + "\n" + strings.Join(s.Resources, "\n")),
	)
	return hex.EncodeToString(sum[:5])
}

// SameBudget reports whether two steps have the same [Step.Key], without hashing.
func SameBudget(a, b Step) bool {
	return a.Tool == b.Tool && a.Approval == b.Approval && a.NamedInGoal == b.NamedInGoal && slices.Equal(a.Resources, b.Resources)
}

// SameStep reports whether two steps have the same budget and the same limits.
func SameStep(a, b Step) bool { return SameBudget(a, b) && a.TTL == b.TTL && a.Calls == b.Calls }

// StepNames reports whether a step names a folded resource id, in a session with the goal.
func (p *Policy) StepNames(step *Step, goal, id string) bool {
	return p.names(step.Tool, step.Resources, step.NamedInGoal, goal, id)
}

// StepCovers reports whether a step for a call's tool covers all its folded ids, which may be none.
func (p *Policy) StepCovers(step *Step, goal string, ids []string) bool {
	if len(ids) == 0 {
		return p.coversBare(step.Tool, step.Resources, step.NamedInGoal)
	}
	return !slices.ContainsFunc(ids, func(id string) bool { return !p.StepNames(step, goal, id) })
}

// names reports whether the patterns of a step or a grant for a tool name a folded id.
func (p *Policy) names(tool string, patterns Set, namedInGoal bool, goal, id string) bool {
	if p.IsEverything(tool, id) {
		return !namedInGoal && slices.Contains(patterns, id)
	}
	matches := slices.ContainsFunc(patterns, func(pattern string) bool { return MatchGlob(p.Fold(pattern), id) })
	return matches && (!namedInGoal || GoalNames(goal, id))
}

type compiledRecipe struct {
	steps map[string][]compiledStep // by tool
	Recipe
}

type compiledStep struct {
	key        string
	ids, globs []string // the step's resources, folded
	Step
}

func compileRecipe(p *Policy, recipe Recipe) *compiledRecipe {
	compiled := &compiledRecipe{Recipe: recipe, steps: map[string][]compiledStep{}}
	for _, step := range recipe.Steps {
		added := compiledStep{key: step.Key(), Step: step, ids: make([]string, 0, len(step.Resources))}
		for _, pattern := range step.Resources {
			if IsGlob(pattern) {
				added.globs = append(added.globs, p.Fold(pattern))
			} else {
				added.ids = append(added.ids, p.Fold(pattern))
			}
		}
		compiled.steps[step.Tool] = append(compiled.steps[step.Tool], added)
	}
	return compiled
}

// names is [Policy.StepNames].
func (s *compiledStep) names(goal string, target *Target) bool {
	id := target.ID
	if target.Everything {
		return !s.NamedInGoal && slices.Contains(s.globs, id)
	}
	named := slices.Contains(s.ids, id) || slices.ContainsFunc(s.globs, func(glob string) bool { return MatchGlob(glob, id) })
	return named && (!s.NamedInGoal || GoalNames(goal, id))
}

// covers is [Policy.StepCovers] for a call as it was recorded.
func (s *compiledStep) covers(p *Policy, goal string, call *Call, targets []Target) bool {
	if call.Bare && !p.coversBare(s.Tool, s.Resources, s.NamedInGoal) {
		return false
	}
	return !slices.ContainsFunc(targets, func(target Target) bool { return !s.names(goal, &target) })
}

// recipeOf returns the session's recipe, or nil if it has none that still applies.
func (e *Engine) recipeOf(s *Session, now Time) *compiledRecipe {
	if recipe := e.recipes[s.Recipe]; recipe != nil && recipe.Team == s.Team && !recipe.Expired(now) {
		return recipe
	}
	return nil
}
