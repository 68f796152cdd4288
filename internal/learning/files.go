package learning

import (
	"strings"

	"github.com/scopememory/scopememory/internal/traces"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// Reader reads sessions from files as one team's, under one policy.
type Reader struct {
	engine       *rules.Engine
	predictor    *recipes.Predictor
	team, server string
}

// NewReader returns a reader. The server is that of the tools whose file names none.
func NewReader(e *rules.Engine, team, server string) (*Reader, error) {
	return &Reader{e, recipes.NewPredictor(e.Policy), team, server}, e.Policy.CheckTeam(team)
}

// Run reduces a session to its goal, tools and resources. No other argument is kept.
func (r *Reader) Run(session *traces.Session) *recipes.Run {
	run := &recipes.Run{ID: strings.ToValidUTF8(session.ID, ""), Team: r.team, Goal: secrets.Redact(strings.ToValidUTF8(session.Goal, "")), Failed: session.Failed}
	for _, recorded := range session.Calls {
		var at rules.Time
		if !recorded.At.IsZero() {
			at = rules.TimeOf(recorded.At)
		}
		run.Observe(r.engine, new(r.engine.Read(recorded.ToolID(r.server), recorded.Arguments, nil)), at, recorded.Failed)
	}
	return run
}

// Predicted says what was foreseen of one session.
type Predicted struct {
	ID string `json:"id"`
	// Tools come from the goal alone.
	Tools rules.Set       `json:"tools"`
	Calls []PredictedCall `json:"calls"`
}

// PredictedCall says whether a call's tool and all its resources were predicted, from the goal and the calls before it.
type PredictedCall struct {
	Tool      string `json:"tool"`
	Predicted bool   `json:"predicted"`
}

// Predict goes through a session call by call. It reads nothing but the goal and the calls.
func (r *Reader) Predict(session *traces.Session, now rules.Time) Predicted {
	prediction := r.predictor.Predict(r.team, session.Goal, "", now)
	predicted := Predicted{ID: strings.ToValidUTF8(session.ID, ""), Tools: prediction.Tools()}
	for _, recorded := range session.Calls {
		call := r.engine.Read(recorded.ToolID(r.server), recorded.Arguments, nil)
		resources, whole := r.engine.Resources(&call)
		predicted.Calls = append(predicted.Calls, PredictedCall{call.Tool, whole && prediction.Covers(call.Tool, resources)})
		if whole {
			prediction.Observe(call.Tool, resources)
		}
	}
	return predicted
}
