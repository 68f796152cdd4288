// Package advice holds all that only proposes: learning, prediction, memory, the graph,
// retrieval and the judge. Nothing that decides a call imports it.
package advice

import (
	"context"
	"time"

	"github.com/scopememory/scopememory/internal/advice/graph"
	"github.com/scopememory/scopememory/internal/advice/learning"
	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/internal/advice/retrieval"
	"github.com/scopememory/scopememory/internal/core/broker"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// Advisers are a repository's sources of advice. Graph and Finder work in this process, unless a daemon gives them a server.
type Advisers struct {
	// Memory reads a team's records only when it is first asked for them.
	Memory  *memory.Service
	Graph   *graph.Service
	Finder  *retrieval.Finder
	Learner *learning.Learner
}

// New returns a repository's advisers. Memory takes no text that holds a secret which the broker knows.
func New(repo *repository.Repository, secrets *broker.Broker) *Advisers {
	remembered := memory.New(memoryRepository{Repository: repo, broker: secrets})
	repo.Ledger.Listen(remembered.Observe)
	return &Advisers{
		Memory:  remembered,
		Graph:   &graph.Service{Source: graphSource{repo: repo, memory: remembered}},
		Finder:  &retrieval.Finder{Matcher: repo.Sessions.Matcher},
		Learner: &learning.Learner{Gate: repo.Gate, Memory: remembered},
	}
}

// Advise adds to a prediction what retrieval and the team's memory suggest.
func (a *Advisers) Advise(ctx context.Context, policy *rules.Policy, team, goal string, prediction *recipes.Prediction) error {
	a.Finder.Advise(ctx, policy, team, goal, rules.TimeOf(time.Now()), prediction)
	return a.Memory.Advise(ctx, team, goal, prediction)
}
