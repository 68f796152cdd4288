package replay

import (
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// limitTotals is what calls have added to limits, under both policies. Where a limit spans sessions, their trees share one.
type limitTotals struct {
	was, is policyTotals
	// moved holds the latest call that added differently to a total.
	moved map[totalKey]movedTotal
	swept rules.Time
}

type totalKey struct{ limit, holder string }

type movedTotal struct {
	cause Cause
	until rules.Time
}

// policyTotals is what calls have added to one policy's limits.
type policyTotals struct {
	used rules.Usage
	// uncertain adds up the calls that may or may not have run, so a total is known only to within that.
	uncertain rules.Usage
	// unknownUntil holds when the latest call of an unrecorded amount leaves each window.
	unknownUntil map[totalKey]rules.Time
}

func newLimitTotals() *limitTotals {
	return &limitTotals{
		was:   policyTotals{unknownUntil: map[totalKey]rules.Time{}},
		is:    policyTotals{unknownUntil: map[totalKey]rules.Time{}},
		moved: map[totalKey]movedTotal{},
	}
}

// sweep now and then forgets what no window reaches any more.
func (t *limitTotals) sweep(now rules.Time, longestWindow rules.Duration) {
	if now < t.swept.Add(max(longestWindow/4, rules.Duration(time.Minute))) {
		return
	}
	t.swept = now
	maps.DeleteFunc(t.moved, func(_ totalKey, moved movedTotal) bool { return moved.until <= now })
	for _, totals := range []*policyTotals{&t.was, &t.is} {
		totals.used.Forget(now.Add(-longestWindow))
		totals.uncertain.Forget(now.Add(-longestWindow))
		maps.DeleteFunc(totals.unknownUntil, func(_ totalKey, until rules.Time) bool { return until <= now })
	}
}

// causeFor returns the cause of an earlier change to one of the totals that a call sees.
func (t *limitTotals) causeFor(was, is *reading) Cause {
	for _, use := range slices.Concat(is.Limits, was.Limits) {
		if moved := t.moved[totalKey{limit: use.Name, holder: use.Holder}]; is.at < moved.until {
			return moved.cause
		}
	}
	return Cause{}
}

// noteMove records that a call adds differently to its totals under the two policies.
func (t *limitTotals) noteMove(was, is *reading, cause Cause, window rules.Duration) {
	for _, use := range slices.Concat(is.Limits, was.Limits) {
		t.moved[totalKey{limit: use.Name, holder: use.Holder}] = movedTotal{cause: cause, until: is.at.Add(window)}
	}
}

// noteUncertain records a call that may or may not have run.
func (t *policyTotals) noteUncertain(engine *rules.Engine, r *reading) {
	t.uncertain.Add(&rules.Verdict{Outcome: rules.Allow, Limits: r.Limits}, r.at)
	for _, name := range engine.LimitsOf(r.call.Tool) {
		if slices.ContainsFunc(r.Limits, func(use rules.LimitUse) bool { return use.Name == name }) {
			continue
		}
		limit := engine.Policy.Limits[name]
		for _, holder := range limit.Holders(r.session) {
			t.unknownUntil[totalKey{limit: name, holder: holder}] = r.at.Add(limit.Window)
		}
	}
}

// leavesOpen reports whether uncertain calls could put a call on the other side of one of its limits.
func (t *policyTotals) leavesOpen(engine *rules.Engine, r *reading) bool {
	return slices.ContainsFunc(r.Limits, func(use rules.LimitUse) bool {
		if r.at < t.unknownUntil[totalKey{limit: use.Name, holder: use.Holder}] {
			return true
		}
		margin := engine.Recount(&t.uncertain, r.call.Tool, use, r.at).Used
		if margin == "0" {
			return false
		}
		room := new(big.Rat).Sub(number(use.Max), number(use.Used))
		room.Sub(room, number(use.Amount))
		if room.Sign() >= 0 {
			return room.Cmp(number(margin)) < 0
		}
		return room.Neg(room).Cmp(number(margin)) <= 0
	})
}

// number reads an amount that the engine wrote.
func number(text string) *big.Rat {
	amount, _ := new(big.Rat).SetString(text)
	return amount
}
