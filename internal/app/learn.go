package app

import (
	"context"
	"errors"
	"time"

	"github.com/scopememory/scopememory/internal/gateway/auth"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/internal/learning"
	"github.com/scopememory/scopememory/internal/retrieval"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// The operations that learn and predict.
var (
	Learn       = defineSigned("learn", (*App).learn)
	Predict     = define("predict", (*App).predict)
	PredictGoal = define("predict goal", (*App).predictGoal)
	// ListFeedback returns what agents said of their access, oldest first.
	ListFeedback = define("feedback", (*App).listFeedback)
)

// Learner returns what proposes recipes in this repository.
func (a *App) Learner() *learning.Learner {
	learner := &learning.Learner{Gate: a.Gate, Memory: a.Memory}
	if a.Judge != nil {
		learner.Describe = a.Judge.Describe
	}
	return learner
}

func (a *App) learn(ctx context.Context, call *Call, job learning.Job) (learning.Result, error) {
	main, err := a.Main(ctx)
	if err != nil {
		return learning.Result{}, err
	}
	// What the ledger teaches is nobody's work, so without a key it is proposed as a
	// schedule would. A file is the work of whoever wrote it.
	author := call.Actor
	if _, err := author.Identify(main.Policy); errors.Is(err, identity.ErrNoKey) && job.Recorded == nil && a.Keys != nil {
		author = a.Keys.Daemon()
	}
	return a.Learner().Learn(ctx, job, author, rules.TimeOf(time.Now()))
}

// PredictRequest asks what a team's recipes at a commit foresee, of a goal or of recorded sessions.
type PredictRequest struct {
	Team, Ref, Goal string
	Recorded        learning.Recorded
}

func (a *App) predictionBase(ctx context.Context, r *PredictRequest) (*rules.Snapshot, error) {
	snapshot, err := a.At(ctx, r.Ref)
	if err != nil {
		return nil, err
	}
	return snapshot, snapshot.Policy.CheckTeam(r.Team)
}

func (a *App) predict(ctx context.Context, _ *Call, r PredictRequest) ([]learning.Predicted, error) {
	snapshot, err := a.predictionBase(ctx, &r)
	if err != nil {
		return nil, err
	}
	return r.Recorded.Predict(snapshot.Engine, r.Team, rules.TimeOf(time.Now())), nil
}

// Foreseen is what a goal is expected to need.
type Foreseen struct {
	// Recipe is the one that a session with the goal would be bound to, and Score its similarity.
	Recipe string          `json:"recipe"`
	Score  float64         `json:"score"`
	Tools  rules.Set       `json:"tools"`
	Steps  []recipes.Guess `json:"steps"`
	// Similar holds recipes that the user might name instead.
	Similar retrieval.Answer `json:"similar"`
}

func (a *App) predictGoal(ctx context.Context, _ *Call, r PredictRequest) (Foreseen, error) {
	snapshot, err := a.predictionBase(ctx, &r)
	if err != nil {
		return Foreseen{}, err
	}
	now := rules.TimeOf(time.Now())
	prediction := recipes.NewPredictor(snapshot.Policy).Predict(r.Team, r.Goal, "", now)
	if err := a.Advise(ctx, snapshot.Policy, r.Team, r.Goal, prediction); err != nil {
		return Foreseen{}, err
	}
	recipe, score := recipes.NewMatcher(snapshot.Policy).Match(r.Team, r.Goal, now)
	return Foreseen{recipe, score, prediction.Tools(), prediction.Guesses(), a.Finder.Find(ctx, snapshot.Policy, r.Team, r.Goal, now)}, nil
}

// Advise adds to a prediction what retrieval and the team's memory suggest.
func (a *App) Advise(ctx context.Context, policy *rules.Policy, team, goal string, prediction *recipes.Prediction) error {
	a.Finder.Advise(ctx, policy, team, goal, rules.TimeOf(time.Now()), prediction)
	return a.Memory.Advise(ctx, team, goal, prediction)
}

func (a *App) listFeedback(ctx context.Context, _ *Call, _ None) ([]auth.Feedback, error) {
	records, err := a.Store.Events(ctx, auth.FeedbackEvent)
	feedback := make([]auth.Feedback, len(records))
	for i, record := range records {
		err = errors.Join(err, record.Event.Decode(&feedback[i]))
	}
	return feedback, err
}
