package recipes

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// Kind says what a proposal does to its recipe.
type Kind string

// The kinds of proposal.
const (
	New       Kind = "new"       // adds a recipe
	Standing  Kind = "standing"  // adds steps for every session of the team, and owners for their resources
	Extend    Kind = "extend"    // adds steps or raises budgets
	Shrink    Kind = "shrink"    // removes steps or lowers budgets
	Promote   Kind = "promote"   // makes steps automatic; it is always reviewed alone
	Deprecate Kind = "deprecate" // stops matching goals to the recipe
)

// Proposal is a change to one recipe, with its evidence.
type Proposal struct {
	Kind        Kind      `json:"kind"`
	Recipe      string    `json:"recipe"`
	Team        string    `json:"team"`
	Description string    `json:"description,omitzero"`
	Goals       rules.Set `json:"goals,omitzero"`
	Credentials rules.Set `json:"credentials,omitzero"`
	// Steps are added, or replace the limits of the step for the same access.
	Steps  []rules.Step `json:"steps"`
	Remove []rules.Step `json:"remove,omitzero"`
	// Owns holds the resources that had no owner, and that a standing proposal gives to the team.
	Owns rules.Set `json:"owns,omitzero"`

	Sessions int      `json:"sessions"`
	Users    int      `json:"users"`
	For      []string `json:"for"`
	Against  []string `json:"against"`
}

// Apply makes the change in a policy from [rules.Policy.Clone].
func (p *Proposal) Apply(policy *rules.Policy) {
	if p.Kind == Standing {
		AddStanding(policy, p.Team, p.Recipe, p.Description, p.Steps)
		return
	}
	recipe := policy.Recipes[p.Recipe]
	if p.Kind == New {
		recipe = rules.Recipe{Team: p.Team, Description: p.Description, Goals: p.Goals}
	}
	recipe.Deprecated = recipe.Deprecated || p.Kind == Deprecate
	recipe.Credentials = rules.NewSet(slices.Concat(recipe.Credentials, p.Credentials)...)
	recipe.Steps = slices.DeleteFunc(slices.Clone(recipe.Steps), func(step rules.Step) bool { return indexOfStep(p.Remove, &step) >= 0 })
	for _, step := range p.Steps {
		if i := indexOfStep(recipe.Steps, &step); i >= 0 {
			recipe.Steps[i] = step
		} else {
			recipe.Steps = append(recipe.Steps, step)
		}
	}
	policy.Recipes[p.Recipe] = recipe
}

// Fits reports whether a policy still has the proposal's recipe, or still has room for it.
func (p *Proposal) Fits(policy *rules.Policy) bool {
	if p.Kind == Standing {
		return StandingName(policy, p.Team, p.Recipe) == p.Recipe
	}
	_, exists := policy.Recipes[p.Recipe]
	return exists != (p.Kind == New)
}

// Title is one line for a commit or a list.
func (p *Proposal) Title() string {
	switch p.Kind {
	case New:
		return "Add recipe " + p.Recipe
	case Standing:
		return "Add standing steps to recipe " + p.Recipe
	case Promote:
		return "Make steps of recipe " + p.Recipe + " automatic"
	}
	return strings.ToUpper(string(p.Kind[:1])) + string(p.Kind[1:]) + " recipe " + p.Recipe
}

// Evidence is what a reviewer reads, as plain text.
func (p *Proposal) Evidence() string {
	text := "For:\n- " + strings.Join(p.For, "\n- ")
	if len(p.Against) > 0 {
		text += "\nAgainst:\n- " + strings.Join(p.Against, "\n- ")
	}
	return text
}

// Fingerprint identifies the access that the proposal is about. More evidence
// leaves it the same, so a change that was proposed or rejected is not put again.
func (p *Proposal) Fingerprint() string {
	keys := []string{string(p.Kind), p.Team}
	if p.Kind != New {
		keys = append(keys, p.Recipe)
	}
	for _, step := range slices.Concat(p.Steps, p.Remove) {
		keys = append(keys, step.Key())
	}
	return fmt.Sprintf("%.3x", sha256.Sum256([]byte(strings.Join(rules.NewSet(keys...), "\n"))))
}

// add puts a step in the proposal, with the credential that it needs to run unattended.
func (p *Proposal) add(l *learner, step rules.Step) {
	p.Steps = append(p.Steps, step)
	name := l.engine.CredentialFor(l.Team, step.Tool)
	if class := l.policy.Credentials[name].Class; name != "" && step.Approval == rules.Auto &&
		!l.policy.Recipes[p.Recipe].Credentials.Has(class) {
		p.Credentials = rules.NewSet(append(p.Credentials, class)...)
	}
}

// proposal gathers drafted steps, and the evidence for and against them.
func (d *drafter) proposal(kind Kind, name string, drafts []draft) Proposal {
	p := Proposal{Kind: kind, Recipe: name, Team: d.Team, Sessions: len(d.runs), Users: countUsers(d.runs)}
	p.For = []string{fmt.Sprintf("%s: %s.", describeRuns(d.runs), listSome(idsOf(d.runs)))}
	for _, step := range drafts {
		p.add(d.learner, step.Step)
		p.For = append(p.For, step.evidence())
		p.Against = slices.Concat(p.Against, step.observedCaution(), d.cautions(&step))
	}
	p.Against = slices.Concat(p.Against, d.failureNotes(), d.leftOut)
	return p
}

func idsOf(runs []*Run) []string {
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
	}
	return ids
}

// evidence says how much use is behind a step.
func (d *draft) evidence() string {
	return fmt.Sprintf("%s: %s in %s.", DescribeAccess(&d.Step), wording.Count(len(d.calls), "call"), describeRuns(d.calls.runs()))
}

// observedCaution returns a line about the step's calls that ran only because the team observes, or none.
func (d *draft) observedCaution() []string {
	observed := d.calls.where(func(u use) bool { return u.Observed })
	if len(observed) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: %d of its %s ran while the team was observing, and nobody approved them.",
		d.Tool, len(observed), wording.Count(len(d.calls), "call"))}
}

// cautions lists what a reviewer should weigh before accepting a step.
func (d *drafter) cautions(step *draft) (cautions []string) {
	caution := func(applies bool, format string, args ...any) {
		if applies {
			cautions = append(cautions, step.Tool+": "+fmt.Sprintf(format, args...))
		}
	}
	tool, unused := d.policy.Tools[step.Tool], len(d.runs)-len(step.calls.sessions())
	reaches := func(sort func(rules.Resource) bool) bool {
		return slices.ContainsFunc(step.Resources, func(pattern string) bool { return d.reaches(pattern, sort) })
	}
	caution(2*unused > len(d.runs), "%d of the %d sessions did without it.", unused, len(d.runs))
	caution(!step.NamedInGoal && slices.ContainsFunc(step.Resources, func(pattern string) bool { return strings.HasSuffix(pattern, "*") }),
		"its resources differed in most sessions, so the step also names some that were never used.")
	caution(
		tool.Access != rules.Read && reaches(func(r rules.Resource) bool { return r.External }),
		"it can write to an external resource, which is denied without this step.",
	)
	caution(reaches(func(r rules.Resource) bool { return r.Restricted }), "it can reach a restricted resource.")
	caution(!d.policy.Teams[d.Team].Scopes.Has(tool.Scope), "team %s lacks the scope %s, so the calls will be denied.", d.Team, tool.Scope)
	caution(
		anyRequest(d.runs, step.Tool, func(_ *Run, r *RequestUse) bool { return r.Status == rules.RequestRejected }),
		"an approver has rejected a request for it.",
	)
	return cautions
}

// failureNotes tells of the refused calls and failed sessions that were not learned from.
func (d *drafter) failureNotes() (notes []string) {
	var refused []string
	failed, goals := 0, map[string]bool{}
	for _, run := range d.runs {
		refused = append(refused, run.Refused...)
		goals[run.Goal] = true
	}
	for goal := range goals {
		failed += len(d.failed[exampleOf(goal)])
	}
	if failed > 0 {
		notes = append(notes, fmt.Sprintf("%s with the same goals failed, or had to be revoked.", wording.Count(failed, "other session")))
	}
	if len(refused) > 0 {
		notes = append(
			notes,
			fmt.Sprintf("%s refused or failed, and not learned from: %s.",
				wording.Count(len(refused), "call"), listSome(rules.NewSet(refused...))),
		)
	}
	return notes
}
