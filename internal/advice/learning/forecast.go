package learning

import (
	"context"
	"errors"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// Past these limits a forecast forgets: it misses a call, or starts a session's
// prediction again from its goal. No decision depends on it.
const (
	maxBacklog  = 4096
	maxSessions = 10_000
)

// Adviser adds to a prediction from outside the recipes.
type Adviser func(ctx context.Context, policy *rules.Policy, team, goal string, prediction *recipes.Prediction) error

// forecast holds the predictions of the sessions that are running.
type forecast struct {
	grants    *grants.Service
	advise    Adviser
	sessions  *lru.Cache[string, *recipes.Prediction] // by root session
	policy    *rules.Policy
	predictor *recipes.Predictor
}

// Forecast starts to listen to the ledger, and returns the job that follows it until
// its context ends. After a session's preflight, each of its calls and each reported prompt, the job asks
// people for what the session is likely to need beyond its recipe. No call waits for it.
func Forecast(service *grants.Service, prompts *Prompts, advise Adviser, log *slog.Logger) (job func(context.Context), err error) {
	sessions, err := lru.New[string, *recipes.Prediction](maxSessions)
	if err != nil {
		return nil, err
	}
	f, backlog := &forecast{grants: service, advise: advise, sessions: sessions}, make(chan *proofs.Record, maxBacklog)
	prompts.heard = make(chan prompt, maxBacklog)
	warn := func(ctx context.Context, session string, err error) {
		if err != nil && ctx.Err() == nil && !errors.Is(err, rules.ErrRefused) {
			log.Warn("a prediction failed", "session", session, "error", err)
		}
	}
	stop := service.Ledger.Listen(func(record *proofs.Record) {
		if record.Preflight != nil || record.Decision != nil && record.Decision.Verdict.Outcome.Rank() > rules.Refused {
			select {
			case backlog <- record:
			default:
			}
		}
	})
	return func(ctx context.Context) {
		defer stop()
		for {
			select {
			case <-ctx.Done():
				return
			case record := <-backlog:
				warn(ctx, record.Subject, f.follow(ctx, record))
			case heard := <-prompts.heard:
				warn(ctx, heard.session, f.followPrompt(ctx, heard))
			}
		}
	}, nil
}

func (f *forecast) follow(ctx context.Context, record *proofs.Record) (err error) {
	prediction, known := f.sessions.Get(record.Subject)
	if !known {
		if prediction, err = f.start(ctx, record.Subject); err != nil {
			return err
		}
		f.sessions.Add(record.Subject, prediction)
	}
	var session string
	changed := !known
	decision := record.Decision
	if decision == nil {
		session = record.Preflight.Session
	} else {
		session = decision.Session
	}
	if decision != nil && decision.Verdict.Outcome.Runs() {
		learned := prediction.Observe(decision.Call.Tool, decision.Verdict.Resources)
		changed = changed || learned
	}
	if !changed || !prediction.MayAsk() {
		return nil
	}
	return f.askAhead(ctx, session, prediction)
}

// followPrompt starts a session's prediction again. A prompt may be private, so no adviser sees it: one could be another service.
func (f *forecast) followPrompt(ctx context.Context, heard prompt) error {
	engine, session, err := f.look(ctx, heard.session)
	if err != nil {
		return err
	}
	prediction := f.predictorFor(engine.Policy).PredictPrompt(session.Team, heard.text, rules.TimeOf(time.Now()))
	if !prediction.MayAsk() { // "go on" is the same task
		return nil
	}
	f.sessions.Add(rules.RootOf(heard.session), prediction)
	return f.askAhead(ctx, heard.session, prediction)
}

func (f *forecast) askAhead(ctx context.Context, session string, prediction *recipes.Prediction) error {
	_, err := f.grants.Request(ctx, session, rules.FromPrediction, "", func(current *grants.SessionState) ([]rules.Grant, error) {
		return prediction.Ahead(current.Engine, current.State.Tree, current.Session, current.Now), nil
	})
	return err
}

// look copies what a prediction needs, so that the work is done outside the view, which holds up calls.
func (f *forecast) look(ctx context.Context, id string) (engine *rules.Engine, session rules.Session, err error) {
	err = f.grants.View(ctx, id, func(current *grants.SessionState) error {
		engine, session = current.Engine, *current.Session
		return nil
	})
	return engine, session, err
}

func (f *forecast) predictorFor(p *rules.Policy) *recipes.Predictor {
	if f.policy == nil || !rules.SameMap(p.Recipes, f.policy.Recipes) || !rules.SameMap(p.Tools, f.policy.Tools) ||
		!rules.SameMap(p.Kinds, f.policy.Kinds) {
		f.policy, f.predictor = p, recipes.NewPredictor(p)
	}
	return f.predictor
}

// start predicts from the goal.
func (f *forecast) start(ctx context.Context, root string) (*recipes.Prediction, error) {
	engine, session, err := f.look(ctx, root)
	if err != nil {
		return nil, err
	}
	if session.Imported {
		return new(recipes.Prediction), nil // it is over, and there is nothing to foresee
	}
	if !session.RecipeNamed {
		session.Recipe = ""
	}
	prediction := f.predictorFor(engine.Policy).Predict(session.Team, session.Goal, session.Recipe, session.Started)
	return prediction, f.advise(ctx, engine.Policy, session.Team, session.Goal, prediction)
}
