package ledger

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/scopememory/scopememory/rules"
)

func TestClockNeitherGoesBackNorStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		wantAhead := func(by time.Duration) {
			t.Helper()
			if got, want := c.now(), rules.TimeOf(time.Now().Add(by)); got != want {
				t.Errorf("it is %s, want %s", got, want)
			}
		}
		c.saw(rules.TimeOf(time.Now().Add(-time.Hour)))
		wantAhead(0)
		c.saw(rules.TimeOf(time.Now().Add(time.Hour))) // as after the machine's clock was set back
		wantAhead(time.Hour)
		time.Sleep(time.Minute)
		wantAhead(time.Hour)
	})
}
