package ledger

import (
	"time"

	"github.com/scopememory/scopememory/rules"
)

// clock is the time that records get. It is the machine's, unless that is behind a time that the ledger has
// seen: going back would revive lapsed grants, and standing still would keep live ones, so it runs on from there.
type clock struct {
	latest rules.Time
	seen   time.Time // when latest was set, by the monotonic clock
}

func (c *clock) now() rules.Time {
	c.saw(rules.TimeOf(time.Now()))
	return c.runOn()
}

// saw moves the clock on to a time, if that is later.
func (c *clock) saw(at rules.Time) {
	if c.seen.IsZero() || at > c.runOn() {
		c.latest, c.seen = at, time.Now()
	}
}

func (c *clock) runOn() rules.Time { return c.latest.Add(rules.Duration(time.Since(c.seen))) }
