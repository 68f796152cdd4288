package web

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

const (
	keptResults  = 128
	keptSessions = 2048
	// patience is how long a page waits for slow work before it is shown without it.
	patience = 200 * time.Millisecond
	// rest is how many times its own duration slow work rests before it is done again.
	rest = 20
)

// caches hold what is too costly to work out for each view of a page that refreshes itself.
type caches struct {
	recipeNames *lru.Cache[*rules.Engine, []string]
	sessions    *lru.Cache[string, *rules.Session]
	reviews     *lru.Cache[reviewKey, *review.Review]
	precedents  *background[string, []precedent]
	evidence    *background[evidenceKey, evidence]
	histories   *background[historyKey, recipeHistory]
	figures     *background[string, chartsView]
}

func newCaches() caches {
	return caches{
		recipeNames: newLRU[*rules.Engine, []string](1),
		sessions:    newLRU[string, *rules.Session](keptSessions),
		reviews:     newLRU[reviewKey, *review.Review](keptResults),
		precedents:  newBackground[string, []precedent](),
		evidence:    newBackground[evidenceKey, evidence](),
		histories:   newBackground[historyKey, recipeHistory](),
		figures:     newBackground[string, chartsView](),
	}
}

func newLRU[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // it fails only for a size below 1
	return cache
}

// reviewKey is all that a review depends on, but for the clock and the state of a request.
type reviewKey struct {
	branch, head, main string
	lastVote           uint64
}

// inspect returns the review of a branch at a head. It is shared, and must not be changed.
func (v *Visit) inspect(branch, head string) (*review.Review, error) {
	key := reviewKey{branch, head, v.Main.Commit, v.console.lastVote.Load()}
	if r, found := v.console.reviews.Get(key); found {
		return r, nil
	}
	r, err := v.app.Gate.Inspect(v.ctx, branch)
	if err == nil {
		v.console.reviews.Add(key, r)
	}
	return r, err
}

// background does work that grows with history, one job at a time, apart from the page that asks.
type background[K comparable, V any] struct {
	running sync.Mutex

	mu   sync.Mutex
	jobs *lru.Cache[K, *job[V]]
}

type job[V any] struct {
	finding[V]
	version  any
	took     time.Duration
	finished time.Time
	busy     bool
}

// finding is the latest result of some work. Until it is Ready, the page says that the work goes on.
type finding[V any] struct {
	Value V
	Ready bool
	err   error
}

func newBackground[K comparable, V any]() *background[K, V] {
	return &background[K, V]{jobs: newLRU[K, *job[V]](keptResults)}
}

// get starts the work if its result is missing or is of another version, and returns the latest result.
func (b *background[K, V]) get(v *Visit, key K, version any, work func(context.Context) (V, error)) (finding[V], error) {
	j, done := b.start(v.console, key, version, work)
	if done != nil {
		select {
		case <-done:
		case <-time.After(patience - time.Since(v.began)):
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return j.finding, j.err
}

// start returns a channel if there is work that is worth waiting for.
func (b *background[K, V]) start(c *Console, key K, version any, work func(context.Context) (V, error)) (*job[V], <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j, found := b.jobs.Get(key)
	if !found {
		j = new(job[V])
		b.jobs.Add(key, j)
	}
	slow := j.took > patience
	if j.busy || j.Ready && (j.version == version || slow && time.Since(j.finished) < rest*j.took) {
		return j, nil
	}
	j.busy = true
	done := make(chan struct{})
	c.Go(func(ctx context.Context) {
		defer close(done)
		b.running.Lock()
		defer b.running.Unlock()
		began := time.Now()
		value, err := work(ctx)
		b.mu.Lock()
		defer b.mu.Unlock()
		*j = job[V]{finding: finding[V]{value, err == nil, err}, version: version, took: time.Since(began), finished: time.Now()}
	})
	if slow {
		return j, nil
	}
	return j, done
}
