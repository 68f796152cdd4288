package web

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/scopememory/scopememory/internal/ledger"
	"github.com/scopememory/scopememory/rules"
)

const (
	keptResults = 128
	// patience is how long a page waits for a result before it is shown without it.
	patience = 200 * time.Millisecond
	// hurryTime is how long work goes at full speed after a page has lacked it. An open page asks more often.
	hurryTime = 5 * time.Second

	// Work rests for a multiple of its duration before it is done again: less if a page shows it.
	restWatched, restUnwatched = 20, 1000
	leastRestUnwatched         = time.Minute
)

// background does work that grows with history, one job at a time, and keeps the results.
type background[K comparable, V any] struct {
	console *Console
	running sync.Mutex
	// hurryUntil is in Unix nanoseconds.
	hurryUntil atomic.Int64

	mu   sync.Mutex
	jobs *lru.Cache[K, *job[V]]
}

// task is some work, and what its result depends on.
type task[K comparable, V any] struct {
	key K
	// A result on another basis is wrong, and is dropped. One of an earlier version
	// only lacks the latest records, and is shown until it has been worked out again.
	basis   any
	version uint64
	// work calls pause every few milliseconds.
	work func(ctx context.Context, pause func()) (V, error)
}

type job[V any] struct {
	finding[V]
	basis    any
	version  uint64
	err      error
	took     time.Duration
	finished time.Time
	// done and cancel are nil unless it is under way.
	done   chan struct{}
	cancel context.CancelFunc
}

// finding is the latest result of some work. Until it is Ready, the page says that the work goes on.
type finding[V any] struct {
	Value V
	Ready bool
	// Stale is set if records have come since At, which the value lacks.
	Stale bool
	At    rules.Time
}

func newBackground[K comparable, V any](c *Console) *background[K, V] {
	return &background[K, V]{console: c, jobs: newLRU[K, *job[V]](keptResults)}
}

// get returns a task's latest result for a page, which waits only if there is none.
func (b *background[K, V]) get(v *Visit, t task[K, V]) (finding[V], error) {
	j, done := b.start(t, func(j *job[V]) time.Duration {
		if !j.Ready {
			return 0
		}
		return restWatched * j.took
	})
	if found, _ := b.result(j, t); !found.Ready && done != nil {
		b.hurryUntil.Store(time.Now().Add(hurryTime).UnixNano())
		select {
		case <-done:
		case <-time.After(patience - time.Since(v.began)):
		}
	}
	return b.result(j, t)
}

// expect starts a task that no page has asked for yet.
func (b *background[K, V]) expect(t task[K, V]) (*job[V], <-chan struct{}) {
	return b.start(t, func(j *job[V]) time.Duration { return max(restUnwatched*j.took, leastRestUnwatched) })
}

// prepare is expect, and waits for the result.
func (b *background[K, V]) prepare(t task[K, V]) error {
	j, done := b.expect(t)
	if done != nil {
		<-done
	}
	_, err := b.result(j, t)
	return err
}

func (b *background[K, V]) result(j *job[V], t task[K, V]) (finding[V], error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := j.finding
	found.Stale = j.Ready && j.version < t.version
	return found, j.err
}

// start runs a task, unless its result is up to date or it has yet to rest. It returns a channel if it is under way.
func (b *background[K, V]) start(t task[K, V], rest func(*job[V]) time.Duration) (*job[V], <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j, found := b.jobs.Get(t.key)
	if !found || j.basis != t.basis {
		if found && j.cancel != nil {
			j.cancel()
		}
		j = &job[V]{basis: t.basis}
		b.jobs.Add(t.key, j)
	}
	if j.done != nil || j.Ready && j.version >= t.version || time.Since(j.finished) < rest(j) {
		return j, j.done
	}
	ctx, cancel := context.WithCancel(b.console.ctx)
	j.done, j.cancel = make(chan struct{}), cancel
	b.console.Go(func(context.Context) { b.run(ctx, j, t) })
	return j, j.done
}

func (b *background[K, V]) run(ctx context.Context, j *job[V], t task[K, V]) {
	b.running.Lock()
	defer b.running.Unlock()
	began, p := time.Now(), newPacer(b.console.App.Ledger)
	value, err := t.work(ctx, func() {
		if time.Now().UnixNano() > b.hurryUntil.Load() {
			p.pause(ctx)
		}
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	if ctx.Err() == nil { // otherwise nobody wants it any more
		j.finding, j.err = finding[V]{Value: value, Ready: err == nil, At: rules.TimeOf(began)}, err
		j.version, j.took, j.finished = t.version, time.Since(began)-p.slept, time.Now()
	}
	j.cancel()
	close(j.done)
	j.done, j.cancel = nil, nil
}

// While records arrive, work that nobody waits for sleeps giveWay times as long as it runs.
const giveWay, longestPause = 9, time.Second

// pacer makes work give way to calls.
type pacer struct {
	ledger *ledger.Writer
	seq    uint64
	woke   time.Time
	slept  time.Duration
}

func newPacer(w *ledger.Writer) *pacer { return &pacer{ledger: w, seq: w.Head().Seq, woke: time.Now()} }

func (p *pacer) pause(ctx context.Context) {
	if seq := p.ledger.Head().Seq; seq != p.seq {
		sleep := min(giveWay*time.Since(p.woke), longestPause)
		select {
		case <-ctx.Done():
		case <-time.After(sleep):
		}
		p.seq, p.slept = seq, p.slept+sleep
	}
	p.woke = time.Now()
}
