package grants_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/rules"
)

func TestALimitHoldsAcrossSessionsAndRestarts(t *testing.T) {
	t.Parallel()
	const most, search = 21, `{"team":"SALES"}`
	w := testkit.New(t, func(p *rules.Policy) {
		p.Limits["searches"] = rules.Limit{
			Tools: rules.Set{"linear.search_*"}, Per: rules.PerUser, Window: rules.Duration(time.Hour), Max: "21", Then: rules.ThenDeny,
		}
	})
	w.Serve()
	var ran atomic.Int64
	var racing sync.WaitGroup
	for range 8 {
		_, token := w.Delegate()
		racing.Go(func() { ran.Add(int64(w.Flood(8, token, "linear.search_issues", search, func() {}))) })
	}
	racing.Wait()
	if ran.Load() != most {
		t.Errorf("%d of 64 calls ran, want %d", ran.Load(), most)
	}
	testkit.Check(w.Stop())
	w.Serve()
	_, token := w.Delegate()
	refusal := w.Authorize(token, "linear.search_issues", search, rules.Deny).Get("message")
	testkit.Holds(t, refusal, "Limit searches has 0 of 21 left for user:sales-rep", "there will be enough at")
	w.As("reviewer").Verify()
}
