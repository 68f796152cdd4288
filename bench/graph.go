package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/scopememory/scopememory/internal/advice/graph"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/workload"
	"github.com/scopememory/scopememory/rules"
)

func init() { register("graph", benchGraph) }

// benchGraph times the embedded context graph of a real repository.
func benchGraph(ctx context.Context, env *environment) (_ []row, err error) {
	const queries = 1000
	r, err := newRepository(ctx, env.Dir, env.Workload.Policy, workload.Reviewer)
	if err == nil {
		err = r.addHistory(ctx, env.Workload)
	}
	if err != nil {
		return nil, err
	}
	opened, err := testkit.Open(ctx, string(r))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()

	users, resources := rules.Names(env.Workload.Policy.Users), rules.Names(env.Workload.Policy.Resources)
	random, hops := rand.New(rand.NewPCG(1, 1)), 0
	ask := func(times int) (time.Duration, error) {
		start := time.Now()
		for range times {
			query := graph.Query{
				From:  "user:" + users[random.IntN(len(users))],
				To:    "resource:" + resources[random.IntN(len(resources))],
				Depth: 1,
				Limit: 1,
			}
			answer, err := opened.Graph.Ask(ctx, query)
			hops += len(answer.Edges)
			if err != nil {
				return 0, err
			}
		}
		return time.Since(start) / time.Duration(times), nil
	}
	first, err := ask(1)
	if err != nil {
		return nil, err
	}
	each, err := ask(queries)
	return []row{
		{Work: "Graph: first query, which builds it", Ours: took(first)},
		{Work: "Graph: shortest path", Ours: took(each), Note: fmt.Sprintf("%.1f hops on average.", float64(hops)/(queries+1))},
	}, err
}
