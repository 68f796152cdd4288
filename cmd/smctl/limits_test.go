package main

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

// limitSearches lets a user make 21 searches an hour. Each session's own budget is 20.
func limitSearches(p *rules.Policy) {
	p.Limits["searches"] = rules.Limit{
		Tools: rules.Set{"linear.search_issues"}, Per: rules.PerUser, Window: rules.Duration(time.Hour), Max: "21", Then: rules.ThenDeny,
	}
}

func (w *world) eightSessions() (tokens []string) {
	for range 8 {
		_, token := w.Delegate()
		tokens = append(tokens, token)
	}
	return tokens
}

// raceSearches makes eight searches at once in each session, spread over the daemons, and returns how many were told to run.
func raceSearches(daemons []*world, tokens []string, replied func()) int {
	var ran atomic.Int64
	var racing sync.WaitGroup
	for i, token := range tokens {
		for half := range 2 {
			daemon := daemons[(i+half)%len(daemons)]
			racing.Go(func() { ran.Add(int64(daemon.Flood(4, token, "linear.search_issues", testkit.SearchSales, replied))) })
		}
	}
	racing.Wait()
	return int(ran.Load())
}

func (w *world) expectRecordedRuns(t *testing.T, want string) {
	t.Helper()
	query := "SELECT COUNT(*) AS runs FROM ledger.records WHERE decision IN ('ALLOW', 'AUTO_APPROVE_EPHEMERAL_GRANT')"
	if runs := w.ok("reviewer", "sql", query).Get("rows.0.runs"); runs != want {
		t.Errorf("%s calls are recorded as run, want %s", runs, want)
	}
	w.ok("reviewer", "verify")
}

func TestALimitHoldsAcrossACrash(t *testing.T) {
	t.Parallel()
	w := newWorld(t, limitSearches)
	w.serve()
	crash := func() {
		_ = w.server.stop(os.Kill) // which it cannot survive
		w.serve()
	}
	tokens := w.eightSessions()
	ran := raceSearches([]*world{w}, tokens[:1], func() {})
	crash()

	// A crash amid the calls may lose the reply to a use, but never the use.
	doomed := w.server.process.Process
	ran += raceSearches([]*world{w}, tokens, sync.OnceFunc(func() { _ = doomed.Kill() }))
	crash()
	ran += raceSearches([]*world{w}, tokens, func() {})
	if ran < 8 || ran > 21 {
		t.Errorf("%d calls ran, under a limit of 21", ran)
	}
	crash()
	if more := raceSearches([]*world{w}, w.eightSessions(), func() {}); more != 0 {
		t.Errorf("%d calls ran after the limit was spent and the daemon killed", more)
	}
	w.expectRecordedRuns(t, "21")
}

func TestALimitHoldsOnThreeDaemons(t *testing.T) {
	t.Parallel()
	w := newWorld(t, limitSearches)
	w.ok("reviewer", "move", "--dsn", w.StartSQLServer().DSN())
	daemons := []*world{w.on(w.serve()), w.on(w.serve()), w.on(w.serve())}
	tokens := w.eightSessions()
	if ran := raceSearches(daemons, tokens, func() {}); ran != 21 {
		t.Errorf("%d of 64 calls ran, want 21", ran)
	}

	// Each daemon now holds the total, and must keep it right while another dies amid the calls.
	w.Land("more", func(p *rules.Policy) {
		limit := p.Limits["searches"]
		limit.Max = "40"
		p.Limits["searches"] = limit
	})
	doomed := w.server.process.Process
	ran := raceSearches(daemons, tokens, sync.OnceFunc(func() { _ = doomed.Kill() }))
	_ = w.server.stop(os.Kill) // it is dead already
	daemons[2] = w.on(w.serve())
	ran += raceSearches(daemons, tokens, func() {})
	if ran > 19 {
		t.Errorf("%d more calls ran, with room for 19", ran)
	}
	w.expectRecordedRuns(t, "40")
}
