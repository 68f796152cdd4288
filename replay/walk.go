package replay

import (
	"cmp"
	"context"
	"hash/crc32"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/scopememory/scopememory/proofs"
)

const (
	// A walk keeps the state of the recent trees, and of as many before them. It
	// starts with few, and goes up to most if many sessions are under way at once.
	fewRecentTrees  = 512
	mostRecentTrees = 16 << 10
	// treesPerRead is how many trees are read by subject at once.
	treesPerRead = 256
	// batchBytes is how much of the ledger a lane is handed at once.
	batchBytes = 64 << 10
)

// follower follows session trees through their records. T is its state of one tree.
// Each follower is used by one goroutine.
type follower[T any] interface {
	// begin returns the state of a tree that starts with the record.
	begin(root *proofs.Record) *T
	// follow takes a tree's next record. A record that is not fresh was followed before, and only restores state.
	follow(ctx context.Context, tree *T, record *proofs.Record, fresh bool) error
	// broken is told of a record that cannot be followed. The walk goes on if it returns nil.
	broken(seq uint64, err error) error
}

// lane feeds one follower with its share of the trees, in bounded memory. It
// forgets trees that have been quiet for long, which nearly all have ended. One
// that does go on is read again by subject, and followed to its end at once.
type lane[T any] struct {
	history  History
	follower follower[T]
	through  uint64
	// limit bounds the recent trees, and may grow to most. missed counts those that it has lately been too low for.
	limit, most, missed int

	recent, older map[string]*T
	late          map[string]uint64 // forgotten trees to read again, with their first fresh position
	finished      map[string]uint64 // trees followed ahead of the scan, with their last position
}

// newLanes returns a lane for each core.
func newLanes[T any](history History, through uint64, newFollower func() follower[T]) []*lane[T] {
	lanes := make([]*lane[T], runtime.GOMAXPROCS(0))
	for i := range lanes {
		lanes[i] = &lane[T]{
			history: history, follower: newFollower(), through: through, limit: fewRecentTrees/len(lanes) + 1, most: mostRecentTrees / len(lanes),
			recent: map[string]*T{}, late: map[string]uint64{}, finished: map[string]uint64{},
		}
	}
	return lanes
}

// forget drops the older trees, whose place the recent ones take.
func (l *lane[T]) forget(seq uint64) {
	if l.missed > l.limit/16 {
		l.limit = min(2*l.limit, l.most)
	}
	l.older, l.recent, l.missed = l.recent, make(map[string]*T, l.limit), 0
	maps.DeleteFunc(l.finished, func(_ string, last uint64) bool { return last < seq })
}

func (l *lane[T]) take(ctx context.Context, seq uint64, body []byte) error {
	record, err := proofs.Decode(body)
	if err != nil {
		return l.follower.broken(seq, err)
	}
	if record.Event != nil {
		return nil
	}
	tree := l.recent[record.Subject]
	if tree == nil {
		if tree = l.older[record.Subject]; tree == nil && !startsTree(record) {
			return l.postpone(ctx, record)
		}
		if len(l.recent) >= l.limit {
			l.forget(seq)
		}
		if tree == nil {
			l.recent[record.Subject] = l.follower.begin(record)
			return nil
		}
		l.recent[record.Subject] = tree
	}
	return l.follower.follow(ctx, tree, record, true)
}

func startsTree(record *proofs.Record) bool {
	return record.Session != nil && record.Session.ID == record.Subject
}

func (l *lane[T]) postpone(ctx context.Context, record *proofs.Record) error {
	if l.late[record.Subject] != 0 || record.Seq <= l.finished[record.Subject] {
		return nil
	}
	l.missed++
	if l.late[record.Subject] = record.Seq; len(l.late) < treesPerRead {
		return nil
	}
	return l.catchUp(ctx)
}

// catchUp reads the late trees by subject and follows each to its end.
func (l *lane[T]) catchUp(ctx context.Context) error {
	if len(l.late) == 0 {
		return nil
	}
	defer clear(l.late)
	records, err := l.history.Records(ctx, slices.Collect(maps.Keys(l.late))...)
	if err != nil {
		return cmp.Or(ctx.Err(), l.follower.broken(slices.Min(slices.Collect(maps.Values(l.late))), err))
	}
	trees := make(map[string]*T, len(l.late))
	for _, record := range records {
		if record.Seq > l.through || record.Event != nil {
			continue
		}
		l.finished[record.Subject] = record.Seq
		switch tree := trees[record.Subject]; {
		case tree != nil:
			err = l.follower.follow(ctx, tree, record, record.Seq >= l.late[record.Subject])
		case startsTree(record):
			trees[record.Subject] = l.follower.begin(record)
		default:
			_, err = record.Apply(nil)
			err = l.follower.broken(record.Seq, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// batch holds copies of some records' bodies, end to end.
type batch struct {
	bodies []byte
	ends   []int
	seqs   []uint64
}

func (l *lane[T]) drain(ctx context.Context, batches <-chan *batch, spare chan<- *batch) error {
	for b := range batches {
		start := 0
		for i, end := range b.ends {
			if err := l.take(ctx, b.seqs[i], b.bodies[start:end]); err != nil {
				return err
			}
			start = end
		}
		b.bodies, b.ends, b.seqs = b.bodies[:0], b.ends[:0], b.seqs[:0]
		spare <- b
	}
	return l.catchUp(ctx)
}

// dealer hands a record to the lane of its subject.
type dealer func(seq uint64, subject, body []byte) error

// walk runs each lane in a goroutine of its own, on the records that read deals out.
func walk[T any](ctx context.Context, lanes []*lane[T], read func(ctx context.Context, deal dealer) error) error {
	const depth = 4 // batches for each lane
	group, ctx := errgroup.WithContext(ctx)
	queues, spares, filling := make([]chan *batch, len(lanes)), make([]chan *batch, len(lanes)), make([]*batch, len(lanes))
	for i, l := range lanes {
		queues[i], spares[i], filling[i] = make(chan *batch, depth), make(chan *batch, depth), new(batch)
		for range depth - 1 {
			spares[i] <- new(batch)
		}
		group.Go(func() error { return l.drain(ctx, queues[i], spares[i]) })
	}
	group.Go(func() error {
		defer func() {
			for i, queue := range queues {
				if filling[i] != nil {
					queue <- filling[i]
				}
				close(queue)
			}
		}()
		return read(ctx, func(seq uint64, subject, body []byte) error {
			i := int(crc32.ChecksumIEEE(subject)>>8) % len(lanes)
			b := filling[i]
			b.bodies = append(b.bodies, body...)
			if b.ends, b.seqs = append(b.ends, len(b.bodies)), append(b.seqs, seq); len(b.bodies) < batchBytes {
				return nil
			}
			queues[i] <- b
			select {
			case filling[i] = <-spares[i]:
				return nil
			case <-ctx.Done():
				filling[i] = nil
				return ctx.Err()
			}
		})
	})
	return group.Wait()
}
