package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/internal/testkit"
)

const crashBudget = 20 // the calls of the example's linear.search_issues step

// What a caller learned of a call, beside the ordinal of a use.
const (
	callWaits   = 0
	callUnknown = -1
)

// budgetModel is one session's budget. A call without an answer may take effect at any later time.
var budgetModel = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(state, _, output any) (bool, any) {
		switch used, ordinal := state.(int), output.(int); ordinal {
		case callUnknown:
			return true, min(used+1, crashBudget)
		case callWaits:
			return used == crashBudget, used
		default:
			return ordinal == used+1 && ordinal <= crashBudget, ordinal
		}
	},
}

// storm is load on some daemons, and all that its callers were told.
type storm struct {
	w       *world
	daemons []*server

	mu           sync.Mutex
	history      []porcupine.Operation // of the present round's session
	acknowledged map[string]string     // the decision of each proof
}

// call makes calls until one gets no answer, or the context ends.
func (s *storm) call(ctx context.Context, client int, url, token string) {
	for ctx.Err() == nil {
		operation := porcupine.Operation{ClientId: client, Call: time.Now().UnixNano(), Output: callUnknown, Return: math.MaxInt64}
		status, reply, _ := testkit.Send(s.w.T.Context(), http.MethodPost, url+"/v1/authorize", token,
			`{"tool":"linear.search_issues","arguments":`+testkit.SearchSales+`}`)
		s.mu.Lock()
		if reply.Get("proof") != "" {
			ordinal, _ := strconv.Atoi(reply.Get("grant.ordinal"))
			operation.Output, operation.Return = ordinal, time.Now().UnixNano()
			s.acknowledged[reply.Get("proof")] = reply.Get("decision")
		}
		s.history = append(s.history, operation)
		s.mu.Unlock()
		if status != http.StatusOK {
			return
		}
	}
}

// round runs calls and a merge, kills something amid them, and checks the budget's history once it is back.
func (s *storm) round(random *rand.Rand, crash func()) {
	w := s.w.on(s.daemons[0])
	_, token := w.Delegate()
	_, plan := w.API(token, "POST /v1/preflight", "{}")
	branch := plan.Get("request.branch")
	s.history = nil
	load := func(ctx context.Context) *sync.WaitGroup {
		callers := new(sync.WaitGroup)
		for client := range 6 {
			url := s.daemons[client%len(s.daemons)].URL
			callers.Go(func() { s.call(ctx, client, url, token) })
		}
		return callers
	}
	merge := exec.Command("smctl", "approve", branch, "--merge", "--repo", w.Dir, "--key", w.Path("keys", "sales-lead"))
	must(0, merge.Start())
	time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
	ctx, stop := context.WithCancel(w.T.Context())
	callers := load(ctx)
	time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
	crash()
	stop()
	callers.Wait()
	merged := merge.Wait() == nil

	w = s.w.on(s.daemons[0])
	for range 2 { // the first may still find a connection from before the crash
		ctx, stop = context.WithTimeout(w.T.Context(), 100*time.Millisecond)
		load(ctx).Wait()
		stop()
	}
	if !porcupine.CheckOperations(budgetModel, s.history) {
		w.T.Fatalf("no order of the calls respects the budget: %+v", s.history)
	}
	// A merge that was cut short either happened whole, or can be done again.
	var refusal string
	if !merged {
		_, _, refusal = w.smctl("sales-lead", "approve", branch, "--merge")
	}
	testkit.Eventually(w.T, "the request is approved. "+refusal, func() bool {
		_, request := w.API(token, "GET /v1/requests/"+plan.Get("request.id"), "")
		return request.Get("status") == "approved"
	})
	if ran := w.Flood(4, token, "slack.search_messages", testkit.SearchAccounts, func() {}); ran != 2 {
		w.T.Fatalf("%d calls ran on a grant for two", ran)
	}
}

func (s *storm) restart(i int) {
	_ = s.daemons[i].stop(os.Kill) // which it cannot survive
	s.daemons[i] = s.w.serve()
}

// run plays the rounds, and then looks for every acknowledged decision in the ledger.
func (s *storm) run(crash func()) {
	rounds := must(strconv.Atoi(cmp.Or(os.Getenv("SMCTL_CRASH_ROUNDS"), "3")))
	random := rand.New(rand.NewPCG(1, uint64(rounds)))
	s.acknowledged = map[string]string{}
	for range rounds {
		s.round(random, crash)
	}
	stored := map[string]string{}
	var rows []struct {
		Seq      int    `json:"seq"`
		Decision string `json:"decision"`
	}
	must(0, json.Unmarshal(s.w.ok("reviewer", "sql", "SELECT seq, decision FROM ledger.records").At("rows"), &rows))
	for _, row := range rows {
		stored[fmt.Sprint("p", row.Seq)] = row.Decision
	}
	for proof, decision := range s.acknowledged {
		if stored[proof] != decision {
			s.w.T.Errorf("%s was acknowledged as %s, and is stored as %q", proof, decision, stored[proof])
		}
	}
	if len(s.acknowledged) == 0 {
		s.w.T.Error("no call got an answer")
	}
	s.w.ok("reviewer", "verify")
	s.w.T.Logf("%d rounds, %d acknowledged decisions", rounds, len(s.acknowledged))
}

func TestCrashesEmbedded(t *testing.T) {
	t.Parallel()
	s := &storm{w: newWorld(t, nil)}
	s.daemons = []*server{s.w.serve()}
	s.run(func() { s.restart(0) })
}

func TestCrashesOnAServer(t *testing.T) {
	t.Parallel()
	s := &storm{w: newWorld(t, nil)}
	database := s.w.MoveToServer()
	s.daemons = []*server{s.w.serve(), s.w.serve(), s.w.serve()}
	turn := 0
	s.run(func() {
		turn++
		if turn%2 == 1 {
			s.restart(turn / 2 % len(s.daemons))
			return
		}
		database.Kill()
		database.Start()
		time.Sleep(ledger.MaxStaleness) // until then a daemon may be healthy from memory, and yet refuse the next call
		for _, daemon := range s.daemons {
			testkit.Eventually(t, "the daemons recover", s.w.on(daemon).Healthy)
		}
	})
}
