package grants

import (
	"fmt"
	"sync"
)

// MaxCallsAtOnce bounds the calls of one session tree that wait for the ledger,
// so that one agent cannot fill its queue for all.
const MaxCallsAtOnce = 512

// ErrFlood means that a session has too many calls waiting.
var ErrFlood = fmt.Errorf("this session has over %d calls waiting for a decision; make fewer at once", MaxCallsAtOnce)

// waitingCalls counts the waiting calls of each tree.
type waitingCalls struct {
	mu      sync.Mutex
	waiting map[string]int
}

// enter counts a call, and reports whether there is room for it. Either way, leave must follow.
func (c *waitingCalls) enter(root string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[string]int{}
	}
	c.waiting[root]++
	return c.waiting[root] <= MaxCallsAtOnce
}

func (c *waitingCalls) leave(root string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[root]--
	if c.waiting[root] == 0 {
		delete(c.waiting, root)
	}
}
