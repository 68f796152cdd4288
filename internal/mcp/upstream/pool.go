package upstream

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// DefaultPatience is how long a caller waits for a server to start or to list its tools.
const DefaultPatience = 8 * time.Second

// idleLife is how long a link keeps a credential that nobody uses.
const idleLife = 30 * time.Minute

// Credential is a secret that a server gets. The zero value is none.
type Credential struct {
	// Name tells one team's credential from another's. Each gets its own connection or process.
	Name string
	// Header carries the value to an HTTP server, and Env to a stdio server.
	Header, Env string
	Value       string
}

// String leaves the value out, so that no log can hold it.
func (c Credential) String() string { return c.Name }

// HiddenPaths returns the files and folders that a local server or program must not reach.
type HiddenPaths func(context.Context) ([]string, error)

// Options are a pool's settings. All are optional.
type Options struct {
	// Scrub rewrites all that comes from a server: each JSON value, which must stay
	// JSON, each line on stderr, and the text of each failure. It must not change its input.
	Scrub    func([]byte) []byte
	Log      *slog.Logger
	Patience time.Duration
	// Hidden is asked each time that a local server starts.
	Hidden HiddenPaths
}

// Pool holds the links to the configured servers. It is safe for concurrent use.
type Pool struct {
	config  Config
	options Options
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu    sync.RWMutex
	links map[linkKey]*Link
}

type linkKey struct{ server, credential string }

// NewPool returns a pool that starts each server when it is first needed.
func NewPool(config Config, options Options) *Pool {
	if options.Scrub == nil {
		options.Scrub = func(text []byte) []byte { return text }
	}
	if options.Hidden == nil {
		options.Hidden = func(context.Context) ([]string, error) { return nil, nil }
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.Patience = cmp.Or(options.Patience, DefaultPatience)
	p := &Pool{config: config, options: options, links: map[linkKey]*Link{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Servers returns the names of the configured servers, in order.
func (p *Pool) Servers() []string { return rules.Names(p.config) }

// Has reports whether a server is configured.
func (p *Pool) Has(server string) bool { return p.config[server] != nil }

// Existing returns the link of a server and a named credential, or nil if there is none yet.
func (p *Pool) Existing(server, credential string) *Link {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.links[linkKey{server, credential}]
}

// Link returns the link to a configured server with a credential. If the
// credential's value has changed, the old link ends once its calls have.
func (p *Pool) Link(server string, credential Credential) *Link {
	if link := p.Existing(server, credential.Name); link != nil && link.credential == credential {
		return link
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := linkKey{server, credential.Name}
	old := p.links[key]
	if old != nil && old.credential == credential {
		return old
	}
	if old != nil {
		go old.retire()
	}
	link := &Link{pool: p, name: server, server: p.config[server], credential: credential, log: p.options.Log.With("upstream", server)}
	link.state.Store(&linkState{})
	p.links[key] = link
	if credential.Name != "" {
		go p.expire(key, link)
	}
	return link
}

// expire ends a link once it has been idle for long.
func (p *Pool) expire(key linkKey, link *Link) {
	for sleep(p.ctx, idleLife/10) {
		if time.Since(link.state.Load().checked) > idleLife {
			break
		}
	}
	p.mu.Lock()
	if p.links[key] == link {
		delete(p.links, key)
	}
	p.mu.Unlock()
	link.retire()
}

// Close stops every server that the pool started, and waits for that.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.running.Wait()
}

// spawn runs a job that Close waits for, unless the pool is closed.
func (p *Pool) spawn(job func()) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.ctx.Err() != nil {
		return false
	}
	p.running.Go(job)
	return true
}
