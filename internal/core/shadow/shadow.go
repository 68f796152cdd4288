// Package shadow decides a daemon's live calls under proposals too. It follows the ledger
// a moment behind, so no call waits for it, and it writes nothing but its findings.
package shadow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/protected"
)

const (
	// interval is how often the shadows read the ledger.
	interval = 500 * time.Millisecond
	// maxShadows bounds the proposals that are shadowed at once.
	maxShadows = 4
	// The pause between two records of a shadow's findings doubles from the first to the longest.
	firstPause   = 10 * time.Second
	longestPause = 10 * time.Minute
	// patience is how long a reader of findings waits for the shadows to catch up.
	patience = 2 * time.Second
)

// Runner runs a daemon's shadows. It is a [review.Shadows], and safe for concurrent use.
type Runner struct {
	gate *review.Gate
	held heldArguments

	// following is held while the shadows read the ledger, which can take as long as a replay.
	following sync.Mutex
	// behind wakes [Runner.Run] early.
	behind chan chan<- struct{}

	mu      sync.Mutex // guards the list, and each shadow's findings
	running []*shadow
}

type shadow struct {
	branch string
	main   *rules.Engine
	replay *replay.Shadow

	findings replay.ShadowReport
	// recordedCalls is how many calls the last record of the findings had, and nextRecord when another may follow.
	recordedCalls int
	nextRecord    time.Time
	pause         time.Duration
}

// NewRunner returns a runner with no shadow. The key is that of the digests of arguments.
func NewRunner(gate *review.Gate, digestKey []byte) *Runner {
	return &Runner{
		gate: gate, held: heldArguments{digestKey: digestKey, calls: map[uint64]heldCall{}}, behind: make(chan chan<- struct{}),
	}
}

// Hold keeps the arguments of a call that is being recorded, if there is a shadow.
func (r *Runner) Hold(record *proofs.Record, arguments []byte, machine *protected.Machine) {
	r.held.hold(record, arguments, machine)
}

// Start shadows a proposal from now on.
func (r *Runner) Start(ctx context.Context, proposal *review.Review) error {
	r.catchUp(ctx) // which ends the shadow of an earlier head
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.running, func(s *shadow) bool { return s.findings.Head == proposal.Head }) {
		return nil
	}
	if len(r.running) >= maxShadows {
		return rules.Refusef("%d proposals are shadowed already; first run `smctl shadow %s --stop`", maxShadows, r.running[0].branch)
	}
	r.held.wanted.Store(true)
	ledger := r.gate.Ledger
	r.running = append(r.running, &shadow{
		branch: proposal.Branch, main: proposal.Main.Engine, pause: firstPause, nextRecord: time.Now().Add(firstPause),
		replay:   replay.NewShadow(r.gate.Store, proposal.Main, proposal.Candidate, ledger.Head().Seq, r.held.read),
		findings: replay.ShadowReport{Head: proposal.Head, Base: proposal.Base, Since: ledger.Now(), Until: ledger.Now(), Running: true},
	})
	return nil
}

// Stop ends the shadow of a branch, once it has decided every call so far.
func (r *Runner) Stop(ctx context.Context, branch string) (err error) {
	r.following.Lock()
	defer r.following.Unlock()
	for _, s := range r.shadows() {
		if s.branch == branch {
			ended := r.advance(context.WithoutCancel(ctx), s, r.gate.Ledger.Head().Seq)
			err = errors.Join(err, r.end(ctx, s, cmp.Or(ended, "it was stopped")))
		}
	}
	return err
}

// Findings returns those of a head that is shadowed now, or nil.
func (r *Runner) Findings(ctx context.Context, head string) *replay.ShadowReport {
	if r.lastFindings(head) == nil {
		return nil
	}
	r.catchUp(ctx)
	return r.lastFindings(head)
}

func (r *Runner) lastFindings(head string) *replay.ShadowReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.running {
		if s.findings.Head == head {
			return new(s.findings)
		}
	}
	return nil
}

func (r *Runner) shadows() []*shadow {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.running)
}

// catchUp waits, but not for long, until the shadows have decided every call so far.
func (r *Runner) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := make(chan struct{})
	select {
	case r.behind <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// Run follows the ledger until the context ends, and then records the findings. It reports what it could not record.
func (r *Runner) Run(ctx context.Context, report func(error)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.follow(ctx, report)
		case done := <-r.behind:
			r.follow(ctx, report)
			close(done)
		case <-ctx.Done():
			r.endAll(context.WithoutCancel(ctx), report)
			return
		}
	}
}

func (r *Runner) follow(ctx context.Context, report func(error)) {
	r.following.Lock()
	defer r.following.Unlock()
	if !r.held.wanted.Load() {
		r.held.drop(math.MaxUint64)
		return
	}
	through := r.gate.Ledger.Head().Seq
	for _, s := range r.shadows() {
		var err error
		switch ended := cmp.Or(r.advance(ctx, s, through), r.outdated(ctx, s)); {
		case ctx.Err() != nil:
			return
		case ended != "":
			err = r.end(ctx, s, ended)
		case s.findings.Calls > s.recordedCalls && time.Now().After(s.nextRecord):
			err = r.record(ctx, s)
		}
		if err != nil {
			report(err)
		}
	}
	r.held.drop(through)
}

// advance has a shadow decide the calls through a position. It returns why the shadow cannot go on, or "".
func (r *Runner) advance(ctx context.Context, s *shadow, through uint64) (ended string) {
	if err := s.replay.Follow(ctx, through); err != nil {
		return fmt.Sprintf("it failed: %.300v", err)
	}
	found, now := s.replay.Findings(), r.gate.Ledger.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	found.Head, found.Base, found.Since, found.Until, found.Running = s.findings.Head, s.findings.Base, s.findings.Since, now, true
	s.findings = found
	return ""
}

// outdated returns why a shadow no longer compares main with its branch, or "". What cannot be read now is looked at again.
func (r *Runner) outdated(ctx context.Context, s *shadow) string {
	main, err := r.gate.Main.Snapshot(ctx)
	if err == nil && main.Engine != s.main {
		return "main's policy changed"
	}
	head, err := r.gate.Store.BranchHead(ctx, s.branch)
	if errors.Is(err, dolt.ErrNotFound) || err == nil && head != s.findings.Head {
		return "its branch changed"
	}
	return ""
}

func (r *Runner) endAll(ctx context.Context, report func(error)) {
	r.following.Lock()
	defer r.following.Unlock()
	for _, s := range r.shadows() {
		if err := r.end(ctx, s, "its daemon stopped"); err != nil {
			report(err)
		}
	}
}

// end records a shadow's last findings before it leaves the list, so that a reader always finds one or the other.
func (r *Runner) end(ctx context.Context, s *shadow, why string) error {
	r.mu.Lock()
	s.findings.Running, s.findings.Ended = false, why
	r.mu.Unlock()
	err := r.record(ctx, s)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = slices.DeleteFunc(r.running, func(other *shadow) bool { return other == s })
	r.held.wanted.Store(len(r.running) > 0)
	return err
}

func (r *Runner) record(ctx context.Context, s *shadow) error {
	findings := s.findings
	findings.Running = false // whoever reads the record cannot know
	s.recordedCalls, s.pause = findings.Calls, min(2*s.pause, longestPause)
	s.nextRecord = time.Now().Add(s.pause)
	return r.gate.Ledger.Record(ctx, review.ShadowSubject(findings.Head), review.ShadowEvent, findings)
}
