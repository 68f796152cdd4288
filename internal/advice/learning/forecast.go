package learning

import (
	"context"
	"errors"
	"log/slog"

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
// its context ends. After a session's preflight and each of its calls, the job asks
// people for what the session is likely to need beyond its recipe. No call waits for it.
func Forecast(service *grants.Service, advise Adviser, log *slog.Logger) (job func(context.Context), err error) {
	sessions, err := lru.New[string, *recipes.Prediction](maxSessions)
	if err != nil {
		return nil, err
	}
	f, backlog := &forecast{grants: service, advise: advise, sessions: sessions}, make(chan *proofs.Record, maxBacklog)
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
				if err := f.follow(ctx, record); err != nil && ctx.Err() == nil && !errors.Is(err, rules.ErrRefused) {
					log.Warn("a prediction failed", "session", record.Subject, "error", err)
				}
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
	_, err = f.grants.Request(ctx, session, rules.FromPrediction, "", func(current *grants.SessionState) ([]rules.Grant, error) {
		return prediction.Ahead(current.Engine, current.State.Tree, current.Session, current.Now), nil
	})
	return err
}

// start predicts from the goal. The work is done outside the view, which holds up calls.
func (f *forecast) start(ctx context.Context, root string) (*recipes.Prediction, error) {
	var (
		engine  *rules.Engine
		session rules.Session
	)
	err := f.grants.View(ctx, root, func(current *grants.SessionState) error {
		engine, session = current.Engine, *current.Session
		return nil
	})
	if err != nil {
		return nil, err
	}
	if session.Imported {
		return new(recipes.Prediction), nil // it is over, and there is nothing to foresee
	}
	if p := engine.Policy; f.policy == nil || !rules.SameMap(p.Recipes, f.policy.Recipes) || !rules.SameMap(p.Tools, f.policy.Tools) ||
		!rules.SameMap(p.Kinds, f.policy.Kinds) {
		f.policy, f.predictor = p, recipes.NewPredictor(p)
	}
	if !session.RecipeNamed {
		session.Recipe = ""
	}
	prediction := f.predictor.Predict(session.Team, session.Goal, session.Recipe, session.Started)
	return prediction, f.advise(ctx, engine.Policy, session.Team, session.Goal, prediction)
}
