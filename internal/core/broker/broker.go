// Package broker turns the policy's credential references into secrets, for
// calls that may run and for nothing else. A secret stays inside the daemon: it
// goes to an upstream or to one of the operator's programs, and whatever comes
// back is scrubbed of it.
package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

const (
	// cacheTTL is how long a secret is reused, and so how late a rotation is noticed.
	cacheTTL = time.Minute
	// failureTTL keeps an agent that retries from using up the provider's rate limit.
	failureTTL = 5 * time.Second
	// lookupTimeout leaves a person time to unlock the desktop app.
	lookupTimeout = 30 * time.Second
	// maxRemembered bounds the values that replies are scrubbed of. The one least lately fetched goes first.
	maxRemembered = 4096
)

// ErrUnavailable is wrapped by every error of [Broker.Fetch].
var ErrUnavailable = errors.New("unavailable")

// A Vault resolves op:// references.
type Vault interface {
	Resolve(ctx context.Context, ref string) (string, error)
}

// Broker fetches secrets. It is safe for concurrent use.
type Broker struct {
	environment Environment
	vault       Vault
	lookups     singleflight.Group
	scrubber    atomic.Pointer[secrets.Scrubber]

	mu         sync.Mutex
	cache      map[string]lookup // by reference
	remembered []string
	fixed      []string // the environment's, and the operator's
}

type lookup struct {
	value   string
	err     error
	expires time.Time
}

// New returns a broker that reads env: references from the environment, and op:// references from the vault.
func New(environment Environment, vault Vault) *Broker {
	b := &Broker{environment: environment, vault: vault, cache: map[string]lookup{}}
	b.Know(environment.values())
	return b
}

// Know adds secrets that were not fetched, such as those in the upstreams file, to what replies are scrubbed of.
func (b *Broker) Know(values []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fixed = append(b.fixed, values...)
	b.scrubber.Store(secrets.NewScrubber(slices.Concat(b.fixed, b.remembered)...))
}

// Scrubber knows the secrets in the environment and all that were fetched so far.
func (b *Broker) Scrubber() *secrets.Scrubber { return b.scrubber.Load() }

// Fetch returns the secret of a credential. Its errors may be shown to an agent.
func (b *Broker) Fetch(ctx context.Context, name string, credential rules.Credential) (*Secret, error) {
	value, err := "", credential.Inject.CheckVariable() // main may be older than the check
	if err == nil {
		value, err = b.resolve(ctx, credential.Ref)
	}
	if err == nil {
		err = checkFits(value, credential.Inject)
	}
	if err != nil {
		return nil, fmt.Errorf("the credential %s is %w: %s", name, ErrUnavailable, b.Scrubber().Text(err.Error()))
	}
	if format := credential.Inject.Format; format != "" {
		value = strings.ReplaceAll(format, "{secret}", value)
	}
	return &Secret{
		Credential: name,
		Header:     credential.Inject.Header,
		Env:        credential.Inject.Env,
		reveal:     func() string { return value },
	}, nil
}

func (b *Broker) resolve(ctx context.Context, ref string) (string, error) {
	if name, isEnv := strings.CutPrefix(ref, "env:"); isEnv {
		return b.environment.secret(name)
	}
	if found, fresh := b.cached(ref); fresh {
		return found.value, found.err
	}
	// The lookup outlives a caller that gives up, since others may be waiting for it.
	done := b.lookups.DoChan(ref, func() (any, error) { return b.lookUp(context.WithoutCancel(ctx), ref) })
	select {
	case result := <-done:
		value, _ := result.Val.(string)
		return value, result.Err
	case <-time.After(lookupTimeout): // the SDK does not always honour its context
		return "", fmt.Errorf("1Password gave no answer in %s", lookupTimeout)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (b *Broker) cached(ref string) (lookup, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := b.cache[ref]
	return found, time.Now().Before(found.expires)
}

func (b *Broker) lookUp(ctx context.Context, ref string) (string, error) {
	if found, fresh := b.cached(ref); fresh {
		return found.value, found.err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	value, err := b.vault.Resolve(ctx, ref)

	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.cache[ref] = lookup{err: err, expires: time.Now().Add(failureTTL)}
		return "", err
	}
	value = strings.TrimSpace(value)
	b.cache[ref] = lookup{value: value, expires: time.Now().Add(cacheTTL)}
	b.remember(value)
	return value, nil
}

// remember keeps a value known after its rotation too: an upstream may still echo it.
func (b *Broker) remember(value string) {
	if at := slices.Index(b.remembered, value); at >= 0 {
		b.remembered = append(slices.Delete(b.remembered, at, at+1), value)
		return
	}
	b.remembered = append(b.remembered[max(0, len(b.remembered)+1-maxRemembered):], value)
	b.scrubber.Store(secrets.NewScrubber(slices.Concat(b.fixed, b.remembered)...))
}

// FromEnvironment returns the broker of this process's environment. It contacts no provider until a secret is needed.
func FromEnvironment() *Broker {
	environment := Environment(os.Environ())
	return New(environment, NewOnePassword(environment))
}
