package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/internal/testkit"
)

func init() { register("recall", benchRecall) }

// benchRecall times searches of one team's memory, and of another's that is ten times as large.
// It calls the service itself: HTTP would add the same time to both, and flatter the ratio.
func benchRecall(ctx context.Context, env *environment) (rows []row, err error) {
	r, err := newRepository(ctx, env.Dir, examples.Policy())
	if err != nil {
		return nil, err
	}
	small, large := memory.Actor{Team: "finance"}, memory.Actor{Team: "sales"}
	count, text := max(int(10_000*env.Factor), 100), newProse(env.Seed)
	opened, err := testkit.Open(ctx, string(r))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		remember(ctx, opened, small, text.sentences(count, 10, 40)),
		remember(ctx, opened, large, text.sentences(10*count, 10, 40)),
		opened.Close(),
	); err != nil {
		return nil, err
	}
	if opened, err = testkit.Open(ctx, string(r)); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	start := time.Now()
	if err := opened.Memory.Load(ctx, large.Team); err != nil {
		return nil, err
	}
	loaded := row{
		Work: fmt.Sprintf("Recall, in the background: indexing %d episodes after a start", 10*count),
		Ours: took(time.Since(start)),
	}

	queries := text.sentences(2000, 2, 6)
	var best [2]figure
	for round := 0; round < 7 && err == nil; round++ { // in turns, so that a slow spell of the machine falls on both
		for i, actor := range []memory.Actor{small, large} {
			each := cpuPerCall(len(queries), func() {
				for j := 0; j < len(queries) && err == nil; j++ {
					_, err = opened.Memory.Recall(ctx, actor, memory.Query{Query: queries[j]})
				}
			})
			if round == 0 || each.value < best[i].value {
				best[i] = each
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return []row{
		{
			Work:     fmt.Sprintf("Recall: %d episodes", 10*count),
			Ours:     best[1],
			Peer:     best[0],
			PeerName: fmt.Sprintf("over %d", count),
			AtMost:   3,
		},
		loaded,
	}, nil
}

// remember writes from many callers at once, so that the ledger commits in batches.
func remember(ctx context.Context, a *testkit.Opened, actor memory.Actor, texts []string) error {
	failures := make([]error, 200)
	var group sync.WaitGroup
	for writer := range failures {
		group.Go(func() {
			for i := writer; i < len(texts) && failures[writer] == nil; i += len(failures) {
				_, failures[writer] = a.Memory.Remember(ctx, actor, memory.NewEpisode{Observation: memory.Observation{Text: texts[i]}})
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

// prose draws words from a vocabulary of 50,000 by Zipf's law, as in natural text.
type prose struct {
	random *rand.Rand
	ranks  *rand.Zipf
}

func newProse(seed uint64) prose {
	random := rand.New(rand.NewPCG(seed, 0))
	return prose{random, rand.NewZipf(random, 1.05, 3, 50_000)}
}

func (p prose) sentences(count, shortest, longest int) []string {
	sentences := make([]string, count)
	for i := range sentences {
		words := make([]string, shortest+p.random.IntN(longest-shortest+1))
		for j := range words {
			words[j] = fmt.Sprintf("word%d", p.ranks.Uint64())
		}
		sentences[i] = strings.Join(words, " ")
	}
	return sentences
}
