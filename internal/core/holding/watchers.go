package holding

import (
	"sync"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// Watchers are the people who have an inbox open on this daemon. Name only a person who
// has been authenticated, never on an agent's word. The zero value has nobody.
type Watchers struct {
	mu sync.Mutex
	// connected counts each user's open streams.
	connected map[string]int
	// polling says until when each user counts, for an inbox that asks again and again.
	polling map[string]time.Time
}

// Join counts a user as watching until leave is called.
func (w *Watchers) Join(user string) (leave func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.connected == nil {
		w.connected = map[string]int{}
	}
	w.connected[user]++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.connected[user]--
		if w.connected[user] == 0 {
			delete(w.connected, user)
		}
	}
}

// JoinUntil counts a user as watching until a time.
func (w *Watchers) JoinUntil(user string, until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.polling == nil {
		w.polling = map[string]time.Time{}
	}
	w.polling[user] = until
}

func (w *Watchers) anyMayApprove(policy *rules.Policy, request *rules.Request) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for user := range w.connected {
		if MayApprove(policy, user, request) {
			return true
		}
	}
	for user, until := range w.polling {
		if time.Now().After(until) {
			delete(w.polling, user)
		} else if MayApprove(policy, user, request) {
			return true
		}
	}
	return false
}

// MayApprove reports whether a user may answer for any team that a request needs.
func MayApprove(policy *rules.Policy, user string, request *rules.Request) bool {
	for i := range request.Grants {
		for _, team := range request.Grants[i].Teams {
			if policy.MayApprove(user, team, &request.Grants[i]) {
				return true
			}
		}
	}
	return false
}
