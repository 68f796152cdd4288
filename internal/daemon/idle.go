package daemon

import "sync"

// users counts the commands under way. A run is one for as long as its host lives.
type users struct {
	mu           sync.Mutex
	count        int
	stopWhenIdle bool
	closed       bool
	idle         chan struct{}
}

// enter counts a command until done is called. A daemon that is stopping takes none.
func (u *users) enter() (done func(), ok bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed {
		return nil, false
	}
	u.count++
	return func() { u.change(func() { u.count-- }) }, true
}

func (u *users) close() { u.change(func() { u.closed = true }) }

func (u *users) change(apply func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	apply()
	if u.stopWhenIdle && u.count == 0 && !u.closed {
		u.closed = true
		close(u.idle)
	}
}

// StopWhenIdle has [Daemon.Wait] end as soon as no run and no command uses the daemon.
func (d *Daemon) StopWhenIdle() { d.users.change(func() { d.users.stopWhenIdle = true }) }
