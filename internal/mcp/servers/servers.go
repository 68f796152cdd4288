// Package servers joins the operator's MCP servers and programs to the credentials that policy gives them.
package servers

import (
	"context"
	"log/slog"

	"github.com/scopememory/scopememory/internal/core/broker"
	"github.com/scopememory/scopememory/internal/mcp/upstream"
	"github.com/scopememory/scopememory/rules"
)

// Servers is the way to some MCP servers. All that comes from them is scrubbed.
type Servers struct {
	Pool   *upstream.Pool
	Broker *broker.Broker
}

// New starts no server until it is needed. The config may be empty. Local servers cannot reach the hidden paths.
func New(config upstream.Config, secrets *broker.Broker, hidden upstream.HiddenPaths, log *slog.Logger) *Servers {
	if len(config) > 0 {
		secrets.Know(config.Secrets())
	}
	scrub := func(text []byte) []byte { return secrets.Scrubber().JSON(text) }
	return &Servers{Pool: upstream.NewPool(config, upstream.Options{Log: log, Scrub: scrub, Hidden: hidden}), Broker: secrets}
}

// Fetch returns a credential of the policy, ready to inject.
func (s *Servers) Fetch(ctx context.Context, policy *rules.Policy, name string) (upstream.Credential, error) {
	secret, err := s.Broker.Fetch(ctx, name, policy.Credentials[name])
	if err != nil {
		return upstream.Credential{}, err
	}
	return upstream.Credential{Name: name, Header: secret.Header, Env: secret.Env, Value: secret.Reveal()}, nil
}
