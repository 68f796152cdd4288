package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules/datalog"
)

// Engine is a policy made ready to decide. It is immutable and safe for concurrent use.
type Engine struct {
	Policy *Policy

	program   *program
	tools     map[string]*compiledTool
	recipes   map[string]*compiledRecipe
	resources *resourceIndex
	teams     map[string]*compiledTeam
}

type compiledTeam struct {
	scopes      map[string]bool
	credentials map[string]heldCredential // by server
}

type heldCredential struct{ name, class string }

type compiledRecipe struct {
	Recipe
	steps map[string][]compiledStep // by tool
}

type compiledStep struct {
	Step
	key      string
	patterns []string // folded
}

// Snapshot is the policy, with its approved grants, at one commit.
type Snapshot struct {
	Commit string
	*Engine
	// Grants holds the approved grants by the id of their root session, in order of their own ids.
	Grants map[string][]Grant
}

// Compile prepares a policy to decide. It checks only what deciding needs; see
// [Validate]. What did not change since previous, which may be nil, is shared
// with it, the shape cache included.
func Compile(p *Policy, previous *Engine) (*Engine, error) {
	e := &Engine{Policy: p, teams: compileTeams(p, previous)}
	if previous == nil || !maps.Equal(p.Kinds, previous.Policy.Kinds) {
		previous = &Engine{Policy: &Policy{}}
	}
	var err error
	if e.program = previous.program; e.program == nil || !maps.Equal(p.Rules, previous.Policy.Rules) {
		if e.program, err = compileProgram(p); err != nil {
			return nil, err
		}
	}
	if e.resources = previous.resources; e.resources == nil || !SameMap(p.Resources, previous.Policy.Resources) {
		e.resources = indexResources(p)
	}
	if e.recipes = previous.recipes; !SameMap(p.Recipes, previous.Policy.Recipes) {
		e.recipes = make(map[string]*compiledRecipe, len(p.Recipes))
		for name, recipe := range p.Recipes {
			e.recipes[name] = compileRecipe(p, recipe)
		}
	}
	e.tools = make(map[string]*compiledTool, len(p.Tools))
	for id, tool := range p.Tools {
		if old := previous.tools[id]; old != nil && old.Equal(tool) {
			e.tools[id] = old
		} else if e.tools[id], err = compileTool(tool); err != nil {
			return nil, fmt.Errorf("tool %s: %w", id, err)
		}
	}
	return e, nil
}

func compileTeams(p *Policy, previous *Engine) map[string]*compiledTeam {
	if previous != nil && SameMap(p.Teams, previous.Policy.Teams) && SameMap(p.Credentials, previous.Policy.Credentials) {
		return previous.teams
	}
	teams := make(map[string]*compiledTeam, len(p.Teams))
	for name, team := range p.Teams {
		teams[name] = &compiledTeam{make(map[string]bool, len(team.Scopes)), map[string]heldCredential{}}
		for _, scope := range team.Scopes {
			teams[name].scopes[scope] = true
		}
	}
	for name, credential := range p.Credentials {
		if team := teams[credential.Team]; team != nil {
			team.credentials[credential.Server] = heldCredential{name, credential.Class}
		}
	}
	return teams
}

// team returns a team, which has nothing if it is unknown.
func (e *Engine) team(name string) compiledTeam {
	if team := e.teams[name]; team != nil {
		return *team
	}
	return compiledTeam{}
}

// SameMap reports whether two maps are one map. Snapshots share the maps that a
// commit leaves alone, so this finds them without a look at their entries.
func SameMap[V any](a, b map[string]V) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

// Equal reports whether two entries are the same.
func (t Tool) Equal(other Tool) bool {
	return t.Scope == other.Scope && t.Access == other.Access && t.Risk == other.Risk && t.Capability == other.Capability &&
		t.Description == other.Description && t.InputSchema == other.InputSchema &&
		slices.Equal(t.Resources, other.Resources) && slices.Equal(t.Record, other.Record)
}

// Key identifies the step's budget within a session. Moving the step, or
// changing its limits, leaves it the same.
func (s *Step) Key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%t\n%s", s.Tool, s.Approval, s.NamedInGoal, strings.Join(s.Resources, "\n")))
	return hex.EncodeToString(sum[:5])
}

// SameBudget reports whether two steps have the same [Step.Key], without hashing.
func SameBudget(a, b Step) bool {
	return a.Tool == b.Tool && a.Approval == b.Approval && a.NamedInGoal == b.NamedInGoal && slices.Equal(a.Resources, b.Resources)
}

// SameStep reports whether two steps have the same budget and the same limits.
func SameStep(a, b Step) bool { return SameBudget(a, b) && a.TTL == b.TTL && a.Calls == b.Calls }

func compileRecipe(p *Policy, recipe Recipe) *compiledRecipe {
	compiled := &compiledRecipe{Recipe: recipe, steps: map[string][]compiledStep{}}
	for _, step := range recipe.Steps {
		compiled.steps[step.Tool] = append(compiled.steps[step.Tool], compiledStep{step, step.Key(), p.FoldAll(step.Resources)})
	}
	return compiled
}

// FoldAll returns each of some ids or patterns as [Policy.Fold] does.
func (p *Policy) FoldAll(patterns []string) []string {
	folded := make([]string, len(patterns))
	for i, pattern := range patterns {
		folded[i] = p.Fold(pattern)
	}
	return folded
}

// names reports whether a list of folded patterns names a resource.
func names(patterns []string, namedInGoal bool, goal, id string) bool {
	for _, pattern := range patterns {
		if MatchGlob(pattern, id) {
			return !namedInGoal || GoalNames(goal, id)
		}
	}
	return false
}

// recipeOf returns the session's recipe, or nil if it has none that still applies.
func (e *Engine) recipeOf(s *Session, now Time) *compiledRecipe {
	if recipe := e.recipes[s.Recipe]; recipe != nil && recipe.Team == s.Team && !recipe.Expired(now) {
		return recipe
	}
	return nil
}

// CredentialFor returns the name of the credential that a team's calls to a tool need, or "".
func (e *Engine) CredentialFor(team, tool string) string {
	return e.team(team).credentials[ServerOf(tool)].name
}

// Rules lists the clauses of the policy's rules, in the order that [Decision.Rules] counts them.
func (e *Engine) Rules() []datalog.Rule { return e.program.rules }
