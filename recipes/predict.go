package recipes

import (
	"cmp"
	"slices"
	"sync"

	"github.com/scopememory/scopememory/rules"
)

const (
	// A goal this close to an example is that workflow again, and gets its recipe's steps and no more.
	familiar = 0.97
	// The least likelihood at which a tool is predicted. A needless write costs more than a needless read.
	likelyRead, likelyWrite = 0.04, 0.1
	// A step is predicted if this share of its tool's votes is for its resources.
	likelyResources = 0.1
)

// Predictor guesses sessions' calls from one policy: its recipes, their example
// goals and its catalogue. It is deterministic, and safe for concurrent use.
type Predictor struct {
	policy  *rules.Policy
	matcher *Matcher
	models  map[string]func() *model // by team
}

// NewPredictor is cheap: it reads a team's recipes when a goal first needs them.
func NewPredictor(policy *rules.Policy) *Predictor {
	p := &Predictor{policy: policy, matcher: NewMatcher(policy), models: map[string]func() *model{}}
	for team, examples := range p.matcher.teams {
		p.models[team] = sync.OnceValue(func() *model { return newModel(policy, examples()) })
	}
	return p
}

// Guess is access that a session may come to need.
type Guess struct {
	Step       rules.Step `json:"step"`
	Likelihood float64    `json:"likelihood"`
}

// Prediction is what one session is expected to call. It only grows. It is not safe for concurrent use.
type Prediction struct {
	policy   *rules.Policy
	goal     string
	vector   vector
	mentions map[mention]float64
	model    *model             // nil if the recipe's steps are the whole prediction
	votes    map[string]float64 // by recipe
	// closest is the goal's similarity to its nearest example, and confirmed is set once a call was as predicted.
	closest   float64
	confirmed bool
	// fromPrompt is set if the goal is only a reported prompt, which names nothing for `named_in_goal`.
	fromPrompt bool

	tools   map[string]float64 // the likelihood of each predicted tool
	guesses map[string][]Guess // by tool
	called  map[string]bool
	read    map[string]int // how many resources of each kind the session has read
}

// Predict starts from a goal. The recipe is the one that the user named, or "" to match the goal.
func (p *Predictor) Predict(team, goal, recipe string, now rules.Time) *Prediction {
	policy, score := p.policy, 1.0
	prediction := &Prediction{
		policy: policy, goal: goal, vector: vectorOf(goal),
		tools: map[string]float64{}, guesses: map[string][]Guess{}, called: map[string]bool{}, read: map[string]int{},
	}
	if recipe == "" {
		recipe, score = p.matcher.Match(team, exampleOf(goal), now)
	}
	for _, step := range policy.StepsByTool(policy.Recipes[recipe].Steps) {
		prediction.tools[step.Tool] = score
		prediction.guess(step, score)
	}
	if load := p.models[team]; score < familiar && load != nil && load().knows(prediction.vector) {
		prediction.model, prediction.mentions = load(), load().subjects.mentions(goal)
		prediction.votes, prediction.closest = prediction.model.votes(prediction.vector)
		for name := range prediction.votes {
			if candidate := policy.Recipes[name]; candidate.Expired(now) {
				delete(prediction.votes, name)
			}
		}
		prediction.count()
	}
	return prediction
}

// count predicts the tools that are likely by the present votes, each on the
// resources that its recipes give it and on those that the goal names.
func (p *Prediction) count() {
	total, byTool, bySteps := noVote, map[string]float64{}, map[string][]Guess{}
	for _, name := range rules.Names(p.votes) {
		vote, counted := p.votes[name], map[string]bool{}
		total += vote
		for _, step := range p.policy.StepsByTool(p.policy.Recipes[name].Steps) {
			if !counted[step.Tool] {
				byTool[step.Tool], counted[step.Tool] = byTool[step.Tool]+vote, true
			}
			guess := guessFor(bySteps, step)
			guess.Likelihood += vote
		}
	}
	for i := range p.model.tools {
		id := p.model.tools[i].id
		tool, likelihood := p.policy.Tools[id], p.model.tools[i].likelihood(p.vector, p.mentions, byTool[id]/total)
		if likelihood < likelyRead || tool.Access != rules.Read && likelihood < likelyWrite {
			continue
		}
		p.tools[id] = max(p.tools[id], likelihood)
		for _, guess := range bySteps[id] {
			if share := guess.Likelihood / byTool[id]; share >= likelyResources {
				p.guess(guess.Step, likelihood*share)
			}
		}
		// No recipe vouches for the resources that the goal names, so they are possible and never likely.
		p.guessOn(id, everyKind(tool), true, likelyRead)
	}
}

// everyKind returns the globs for all the resources that a tool can name.
func everyKind(tool rules.Tool) rules.Set {
	globs := make([]string, len(tool.Resources))
	for i, template := range tool.Resources {
		globs[i] = rules.KindOf(template) + ":**"
	}
	return rules.NewSet(globs...)
}

// guessFor returns the guess for the same access as a step, adding it if need be.
func guessFor(guesses map[string][]Guess, step rules.Step) *Guess {
	own := guesses[step.Tool]
	i := slices.IndexFunc(own, func(g Guess) bool {
		return g.Step.NamedInGoal == step.NamedInGoal && g.Step.Arguments == step.Arguments &&
			slices.Equal(g.Step.Resources, step.Resources)
	})
	if i < 0 {
		i, own = len(own), append(own, Guess{Step: step})
		guesses[step.Tool] = own
	}
	return &own[i]
}

func (p *Prediction) guess(step rules.Step, likelihood float64) {
	guess := guessFor(p.guesses, step)
	guess.Likelihood = max(guess.Likelihood, likelihood)
}

// guessOn guesses access that no recipe describes, so it gets the least limits.
func (p *Prediction) guessOn(tool string, resources rules.Set, namedInGoal bool, likelihood float64) {
	p.guess(rules.Step{
		Tool:        tool,
		Resources:   resources,
		NamedInGoal: namedInGoal && len(resources) > 0,
		Approval:    rules.Human,
		TTL:         rules.DefaultTTL,
		Calls:       1,
	}, likelihood)
}

// Observe predicts again after a call. Recipes that have its tool gain weight,
// and what was read may be what a predicted tool acts on next. A write that was
// not predicted teaches nothing: it may be the work of an injected instruction.
// It reports whether the prediction may have changed.
func (p *Prediction) Observe(tool string, resources rules.Set) (changed bool) {
	if p.model == nil {
		return false
	}
	isRead, predicted := p.policy.Tools[tool].Access == rules.Read, p.Covers(tool, resources)
	if !isRead && !predicted {
		return false
	}
	changed = !p.called[tool] || predicted && !p.confirmed
	p.confirmed = p.confirmed || predicted
	if !p.called[tool] {
		p.called[tool] = true
		for name := range p.votes {
			if !slices.ContainsFunc(p.policy.Recipes[name].Steps, func(step rules.Step) bool { return p.policy.NamesTool(&step, tool) }) {
				p.votes[name] *= missedTool
			}
		}
		p.count()
	}
	if isRead {
		p.tools[tool] = max(p.tools[tool], likelyRead)
		for _, id := range resources {
			if !p.policy.IsEverything(tool, id) {
				changed = p.carry(id) || changed
			}
		}
	}
	return changed
}

// carry guesses that the predicted tools will act on a resource that was read.
// Each further resource of its kind is a poorer guess, until they are not worth one.
func (p *Prediction) carry(id string) (guessed bool) {
	const maxCarried = 20
	kind := rules.KindOf(id)
	if p.read[kind] >= maxCarried {
		return false
	}
	for tool, likelihood := range p.tools {
		if everyKind(p.policy.Tools[tool]).Has(kind+":**") && !p.Covers(tool, rules.Set{id}) {
			p.guessOn(tool, rules.Set{rules.QuoteGlob(id)}, false, likelihood/float64(2+p.read[kind]))
			guessed = true
		}
	}
	p.read[kind] += oneIf(guessed)
	return guessed
}

// Tools returns the ids of the predicted tools.
func (p *Prediction) Tools() rules.Set { return rules.Names(p.tools) }

// Covers reports whether a tool is predicted, and each of the resources for that tool.
func (p *Prediction) Covers(tool string, resources rules.Set) bool {
	_, predicted := p.tools[tool]
	return predicted && !slices.ContainsFunc(resources, func(id string) bool {
		return !slices.ContainsFunc(p.guesses[tool], func(g Guess) bool { return p.policy.StepNames(&g.Step, p.goal, id) })
	})
}

// Guesses returns the predicted steps, the likeliest first.
func (p *Prediction) Guesses() (all []Guess) {
	for _, tool := range rules.Names(p.guesses) {
		all = append(all, p.guesses[tool]...)
	}
	slices.SortStableFunc(all, func(a, b Guess) int { return cmp.Compare(b.Likelihood, a.Likelihood) })
	return all
}
