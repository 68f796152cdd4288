// Package watch tells a person about waiting calls: with an inbox in their terminal, which
// [Run] shows and in which one key answers, and with the bell and a desktop notice, which [Announce] gives.
package watch

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/control"
	"github.com/scopememory/scopememory/internal/ops/inbox"
	"github.com/scopememory/scopememory/internal/ops/local"
	"github.com/scopememory/scopememory/rules"
)

const (
	reconnectDelay = 250 * time.Millisecond
	// maxFailures is how often in a row a daemon may turn the operation down. One that is stopping does so once.
	maxFailures = 3
)

// Follow hands over the events of a person's inbox until the context ends or handle fails.
// It waits for a daemon that is not running, and starts afresh with each one.
func Follow(ctx context.Context, repo *local.Client, handle func(inbox.Event) error) error {
	return follow(ctx, *repo, inbox.Watch, ops.None{}, handle)
}

func follow[Request any](
	ctx context.Context,
	repo local.Client,
	operation ops.Operation[Request, ops.None],
	request Request,
	handle func(inbox.Event) error,
) error {
	repo.DaemonOnly, repo.Waiting = true, nil
	failures, toldOffline := 0, false
	for {
		reader := &eventReader{handle: handle}
		repo.Output = reader
		_, err := operation.Do(ctx, &repo, request)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // that is how it is meant to end
		case reader.failure != nil:
			return reader.failure
		case reader.connected:
			failures, toldOffline = 0, false
		case !errors.Is(err, control.ErrNoDaemon):
			failures++
			if failures == maxFailures || errors.Is(err, rules.ErrRefused) {
				return err
			}
		}
		if !toldOffline {
			toldOffline = true
			if err := handle(inbox.Event{Kind: inbox.Offline}); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reconnectDelay):
		}
	}
}

// eventReader takes an operation's output, in which each write is one event.
type eventReader struct {
	handle    func(inbox.Event) error
	connected bool
	failure   error
}

func (r *eventReader) Write(line []byte) (int, error) {
	var event inbox.Event
	r.connected = true
	r.failure = json.Unmarshal(line, &event)
	if r.failure == nil {
		r.failure = r.handle(event)
	}
	return len(line), r.failure
}
