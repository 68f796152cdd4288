package app

import (
	"context"
	"os"

	"github.com/scopememory/scopememory/internal/broker"
	"github.com/scopememory/scopememory/internal/gateway"
	"github.com/scopememory/scopememory/internal/upstream"
	"github.com/scopememory/scopememory/rules"
)

// newBroker contacts no provider until a secret is needed.
func newBroker() *broker.Broker {
	environment := broker.Environment(os.Environ())
	return broker.New(environment, broker.NewOnePassword(environment))
}

// NewPool returns the way to some upstreams. All that comes from them is scrubbed.
func (a *App) NewPool(config upstream.Config) *upstream.Pool {
	if len(config) > 0 {
		a.Broker.Know(config.Secrets())
	}
	return upstream.NewPool(config, upstream.Options{Log: a.Log, Scrub: func(text []byte) []byte { return a.Broker.Scrubber().JSON(text) }})
}

// Credentials is the broker as the gateway uses it.
type Credentials struct{ App *App }

// Fetch returns a credential of the policy, ready to inject.
func (c Credentials) Fetch(ctx context.Context, policy *rules.Policy, name string) (upstream.Credential, error) {
	secret, err := c.App.Broker.Fetch(ctx, name, policy.Credentials[name])
	if err != nil {
		return upstream.Credential{}, err
	}
	return upstream.Credential{Name: name, Header: secret.Header, Env: secret.Env, Value: secret.Reveal()}, nil
}

// Lease records the use of a credential by a call that is paid for.
func (c Credentials) Lease(ctx context.Context, session *rules.Session, name, tool string, d *gateway.Decision) error {
	_, err := c.App.lease(ctx, name, session, tool, d.Proof, rules.Verdict{Outcome: d.Outcome, Resources: d.Resources, Use: d.Use})
	return err
}

// lease returns the id of a lease once it is durable.
func (a *App) lease(ctx context.Context, credential string, session *rules.Session, tool, proof string, verdict rules.Verdict) (string, error) {
	lease, err := broker.NewLease(credential, session, tool, proof, verdict)
	if err != nil {
		return "", err
	}
	return lease.ID, a.Ledger.Record(ctx, rules.RootOf(session.ID), broker.LeaseEvent, lease)
}
