package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/workload"
	"github.com/scopememory/scopememory/rules"
)

func init() { register("soak", benchSoak) }

const (
	diskTarget = 300 // bytes a decision
	flatTarget = 1.25
	// escalationEvery thins out the calls that open a branch, to more than people could ever answer.
	escalationEvery = 100
)

// benchSoak puts the workload's calls through a running daemon, and leaves the collecting to it.
func benchSoak(ctx context.Context, env *environment) (rows []row, err error) {
	if _, err := newRepository(ctx, env.Dir, env.Workload.Policy); err != nil {
		return nil, err
	}
	d, err := daemon.Start(ctx, daemon.Options{Dir: env.Dir, Listen: "127.0.0.1:0"})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, d.Stop()) }()
	empty, err := settledDisk(testkit.Of(d))
	if err != nil {
		return nil, err
	}
	s := &soak{app: testkit.Of(d)}
	group, ctx := errgroup.WithContext(ctx)
	var lanes [workload.Lanes]chan workload.Call
	for i := range lanes {
		lanes[i] = make(chan workload.Call, workload.Lanes)
		group.Go(func() error { return s.play(ctx, lanes[i]) })
	}
	// The workload is drawn on again after its last call, since the escalations that are left out do not count.
	var peaks [2]float64 // of resident memory, in each half of the calls
	start, goal, sent := time.Now(), uint64(env.Workload.Scale.Calls), 0
	for decided := uint64(0); decided < goal && ctx.Err() == nil; {
		for call := range env.Workload.Calls() {
			decided = d.Repo.Ledger.Head().Decisions
			if decided >= goal || ctx.Err() != nil {
				break
			}
			sent++
			if sent%256 == 0 {
				half := decided * 2 / goal
				peaks[half] = max(peaks[half], residentMiB())
			}
			select {
			case lanes[call.Lane] <- call:
			case <-ctx.Done():
			}
		}
	}
	for _, lane := range lanes {
		close(lane)
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	elapsed, decisions := time.Since(start), float64(d.Repo.Ledger.Head().Decisions)
	full, err := settledDisk(testkit.Of(d))
	slices.Sort(s.waits)
	return []row{
		{
			Work:     "Soak: disk for each decision",
			Ours:     amount(float64(full-empty)/decisions, "bytes"),
			Peer:     amount(diskTarget, "bytes"),
			PeerName: "allowed",
			AtMost:   1,
			Note:     fmt.Sprintf("%.0f decisions with their sessions and requests, after the daemon's own collection", decisions),
		},
		{
			Work:     "Soak: peak memory in the second half",
			Ours:     amount(peaks[1], "MiB"),
			Peer:     amount(peaks[0], "MiB"),
			PeerName: "in the first",
			AtMost:   flatTarget,
		},
		{
			Work: "Soak: decisions",
			Ours: amount(decisions/elapsed.Seconds(), "a second"),
			Note: "64 sessions at a time, in process, with collections",
		},
		{Work: "Soak: 99th percentile of a call", Ours: took(s.waits[len(s.waits)*99/100])},
		{Work: "Soak: slowest call", Ours: took(s.slowest)},
	}, err
}

type soak struct {
	app *testkit.Opened

	mu      sync.Mutex
	calls   int
	waits   []time.Duration // of one call in a hundred
	slowest time.Duration
}

// play makes the calls of one lane's sessions, one after another.
func (s *soak) play(ctx context.Context, calls <-chan workload.Call) (err error) {
	var session *rules.Session
	escalations := 0
	for call := range calls {
		if call.First || session == nil {
			if session != nil {
				err = s.app.Grants.SetStatus(ctx, session.ID, rules.Ended, "")
			}
			from, startErr := call.Session, error(nil)
			session, startErr = s.app.Grants.Start(
				ctx,
				rules.Delegation{User: from.User, Team: from.Team, Agent: from.Agent(), Goal: from.Goal, Recipe: from.Recipe},
			)
			if err != nil || startErr != nil && !errors.Is(startErr, rules.ErrRefused) {
				return errors.Join(err, startErr)
			}
			if startErr != nil { // such as a disabled user's
				session = nil
				continue
			}
		}
		attempt := grants.Attempt{Tool: call.Tool, Arguments: call.Arguments}
		if peeked, _ := s.app.Grants.Peek(ctx, session.ID, attempt); peeked.Outcome == rules.Escalate {
			escalations++
			if escalations%escalationEvery != 0 {
				continue
			}
		}
		start := time.Now()
		if _, err := s.app.Grants.Authorize(ctx, session.ID, attempt); err != nil {
			return err
		}
		s.note(time.Since(start))
	}
	return nil
}

func (s *soak) note(wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slowest = max(s.slowest, wait)
	if s.calls%100 == 0 {
		s.waits = append(s.waits, wait)
	}
	s.calls++
}

// settledDisk waits for the daemon to collect what it would when idle.
func settledDisk(a *testkit.Opened) (int64, error) {
	time.Sleep(3 * time.Second)
	if _, err := a.Store.Collect(context.Background(), repository.CollectIdle); err != nil { // which waits for one that is under way
		return 0, err
	}
	return a.Store.DiskUse()
}

func residentMiB() float64 {
	var size, resident int
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &size, &resident) // without /proc the ratio is not a number, which shows as missed
	return float64(resident*os.Getpagesize()) / (1 << 20)
}
