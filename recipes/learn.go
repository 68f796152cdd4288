package recipes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// The least evidence for a new workflow, unless [Options] say otherwise.
const (
	DefaultMinUsers    = 2
	DefaultMinSessions = 2
)

// Options say whose history is learned from, and how much evidence a proposal needs.
type Options struct {
	Team string
	// MinUsers is how many different users must stand behind each step, resource
	// and limit. It is 0 for sessions from a file, which have no users.
	MinUsers int
	// MinSessions is how many sessions a workflow needs. Zero means DefaultMinSessions,
	// or one for a file so short that no session in it is rare.
	MinSessions int
	// Home is a home folder that may lie in an unusual place. No standing step is learned for all of it.
	Home string
	Now  rules.Time
}

// MinUsersFor returns the default of MinUsers for a ledger: several, unless the policy has only one person.
func MinUsersFor(p *rules.Policy) int {
	if len(p.Users) == 1 {
		return 1
	}
	return DefaultMinUsers
}

// Lesson is what history suggests.
type Lesson struct {
	Proposals []Proposal `json:"proposals"`
	// Sessions is how many of the team's sessions were read.
	Sessions int `json:"sessions"`
	// Notes say which of them could not be used, and why.
	Notes []string `json:"notes"`
}

type learner struct {
	Options
	engine  *rules.Engine
	policy  *rules.Policy
	matcher *Matcher
	lesson  Lesson
	// failed holds the sessions that count only against a proposal, by their goal.
	failed map[string][]*Run
}

// Learn proposes new recipes for a team, and changes to those that it has. The
// same policy and sessions always give the same lesson.
func Learn(e *rules.Engine, runs []*Run, options Options) Lesson {
	l := &learner{Options: options, engine: e, policy: e.Policy, matcher: NewMatcher(e.Policy), failed: map[string][]*Run{}}
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *Run) bool { return run.Team != l.Team })
	l.lesson.Sessions = len(runs)
	evidence, byRecipe := l.evidence(runs), map[string][]*Run{}
	if l.MinSessions == 0 && l.MinUsers == 0 && len(evidence) <= rareOneIn {
		l.MinSessions = 1
	}
	l.MinSessions = cmp.Or(l.MinSessions, DefaultMinSessions)
	unsettled := l.proposeAsked(l.proposeStanding(l.withoutStanding(evidence), runs), runs)
	for _, run := range l.withGoals(unsettled) {
		name := l.recipeFor(run)
		byRecipe[name] = append(byRecipe[name], run)
	}
	l.proposeNew(cluster(tasksOf(l.policy, byRecipe[""])))
	for _, name := range rules.Names(l.policy.Recipes) {
		if l.isLive(name) {
			l.extend(name, byRecipe[name])
			l.maintain(name, runs)
		}
	}
	l.noteTools(runs)
	return l.lesson
}

// evidence returns the sessions that may justify access.
func (l *learner) evidence(runs []*Run) (kept []*Run) {
	var imported, failed, departed, idle int
	for _, run := range runs {
		switch {
		case run.Imported:
			imported++
		case run.Failed:
			goal := exampleOf(run.Goal)
			l.failed[goal], failed = append(l.failed[goal], run), failed+1
		case !l.isMember(run.User):
			departed++
		case len(run.Calls) == 0:
			idle++
		default:
			kept = append(kept, run)
		}
	}
	l.note(imported, "imported, and nothing ran here; learn from their file with --traces")
	l.note(failed, "failed, or revoked or paused")
	l.note(departed, "the user is now disabled or outside the team")
	l.note(idle, "no call ran")
	return kept
}

// withGoals returns the sessions that a recipe could be matched to.
func (l *learner) withGoals(runs []*Run) []*Run {
	kept := slices.DeleteFunc(slices.Clone(runs), func(run *Run) bool { return len(words(exampleOf(run.Goal))) == 0 })
	if wordless := len(runs) - len(kept); wordless > 0 {
		note := wording.Count(wordless, "session") + " not used for goal recipes: the goal has no words to match."
		l.lesson.Notes = append(l.lesson.Notes, note)
	}
	return kept
}

// isMember reports whether a session's user, if it has one, is still in the team.
func (l *learner) isMember(user string) bool {
	return user == "" || l.policy.Active(user) && l.policy.Users[user].Teams.Has(l.Team)
}

func (l *learner) note(sessions int, why string) {
	if sessions > 0 {
		l.lesson.Notes = append(l.lesson.Notes, fmt.Sprintf("%s not used: %s.", wording.Count(sessions, "session"), why))
	}
}

// noteTools names the tools that a file calls and the policy lacks, which is what a new user meets first.
func (l *learner) noteTools(runs []*Run) {
	unknown := map[string]bool{}
	for _, run := range runs {
		for _, tool := range run.Refused {
			if _, known := l.policy.Tools[tool]; !known && run.User == "" {
				unknown[tool] = true
			}
		}
	}
	if len(unknown) > 0 {
		l.lesson.Notes = append(
			l.lesson.Notes,
			fmt.Sprintf("%s not in the catalogue (%s); check --server, or add them with `smctl tools import`.",
				wording.Count(len(unknown), "tool"), listSome(rules.Names(unknown))),
		)
	}
}

func (l *learner) isLive(name string) bool {
	recipe, found := l.policy.Recipes[name]
	return found && recipe.Team == l.Team && !recipe.Deprecated && !recipe.Expired(l.Now)
}

func (l *learner) enoughUsers(runs []*Run) bool {
	return l.MinUsers == 0 || countUsers(runs) >= l.MinUsers
}

func (l *learner) enough(runs []*Run, sessions int) bool {
	return len(runs) >= max(sessions, 1) && l.enoughUsers(runs)
}

// recipeFor returns the recipe that a session belongs to, or "". One that
// already explains all its calls comes before one that is closer in wording.
func (l *learner) recipeFor(run *Run) string {
	if l.isLive(run.Recipe) {
		return run.Recipe
	}
	examples := l.matcher.examples(l.Team)
	for _, position := range best(examples.similarities(vectorOf(run.Goal)), likeWithSameWrites, 100) {
		name := examples.recipes[position]
		steps := l.policy.Recipes[name].Steps
		if l.isLive(name) &&
			!slices.ContainsFunc(run.Calls, func(c RunCall) bool { return !anyCovers(l.policy, steps, run.Goal, c.Tool, c.Resources) }) {
			return name
		}
	}
	name, _ := l.matcher.Match(l.Team, run.Goal, l.Now)
	return name
}

// proposeNew opens a proposal for each workflow with enough evidence, the busiest first.
func (l *learner) proposeNew(workflows []*workflow) {
	slices.SortStableFunc(workflows, func(a, b *workflow) int { return cmp.Compare(len(b.runs()), len(a.runs())) })
	namer, thin := newNamer(l.policy, workflows), 0
	for _, w := range workflows {
		runs := w.runs()
		var drafts []draft
		d := l.drafter(runs)
		if l.enough(runs, l.MinSessions) {
			drafts = d.steps(nil)
		}
		if len(drafts) == 0 {
			thin += len(runs)
			continue
		}
		proposal := d.proposal(New, namer.name(w, drafts), drafts)
		proposal.Goals, proposal.Description = w.goals(), describeSteps(drafts)
		l.lesson.Proposals = append(l.lesson.Proposals, proposal)
	}
	why := fmt.Sprintf("a workflow needs %s (--min-sessions)", wording.Count(l.MinSessions, "session"))
	if l.MinUsers > 1 {
		why += fmt.Sprintf(", with calls that people approved for %d different users", l.MinUsers)
	}
	l.note(thin, why)
}

// extend proposes the steps and budgets that a recipe's sessions needed and did not have.
func (l *learner) extend(name string, runs []*Run) {
	if !l.enough(runs, l.MinSessions) {
		return
	}
	recipe, d := l.policy.Recipes[name], l.drafter(runs)
	drafts := slices.DeleteFunc(d.steps(recipe.Steps), func(step draft) bool { return len(step.calls.sessions()) < l.MinSessions })
	drafts = append(drafts, d.raised(recipe.Steps)...)
	if len(drafts) > 0 {
		l.lesson.Proposals = append(l.lesson.Proposals, d.proposal(Extend, name, drafts))
	}
}

// raised returns the steps whose budgets sessions outran with a person's
// approval. Automatic writes are left alone: more of those is a promotion.
func (d *drafter) raised(steps []rules.Step) (drafts []draft) {
	for _, step := range steps {
		tool := d.policy.Tools[step.Tool]
		if step.Approval == rules.Auto && tool.Access != rules.Read {
			continue
		}
		var calls uses
		budget := 0
		for _, other := range steps {
			if other.Tool == step.Tool {
				budget += other.Calls
			}
		}
		for _, session := range d.all.where(d.within(&step)).sessions() {
			if slices.ContainsFunc(session, func(u use) bool { return !u.Automatic }) {
				calls = append(calls, session...)
			}
		}
		if needed := calls.need(d.MinUsers, countCalls); needed > int64(budget) && len(calls.sessions()) >= d.MinSessions {
			step.Calls = budgetFor(tool, needed)
			drafts = append(drafts, draft{step, calls})
		}
	}
	return drafts
}

// within returns the test for the calls that a step names.
func (l *learner) within(step *rules.Step) func(use) bool {
	return func(u use) bool {
		return covers(l.policy, step, u.run.Goal, u.Tool, u.Resources) && l.engine.FitsArguments(step.Arguments, u.recorded()) &&
			u.meetsOrigins(step)
	}
}
