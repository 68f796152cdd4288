package main

import (
	"net/url"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/advice/graph"
	"github.com/scopememory/scopememory/internal/advice/openai"
	"github.com/scopememory/scopememory/internal/advice/retrieval"
	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/internal/daemon/oidc"
	"github.com/scopememory/scopememory/internal/daemon/webhook"
)

// Each client refuses as it is made, before it contacts anybody.
func TestNoClientSendsASecretInTheClear(t *testing.T) {
	t.Parallel()
	const host, secret = "service.test:6334", "hidden"
	failure := func(_ any, err error) error { return err }
	address := (&url.URL{Scheme: "http", Host: host}).String()
	for name, err := range map[string]error{
		"a model":    failure(openai.New(openai.Settings{URL: address, Model: "m", Key: secret}, nil)),
		"Qdrant":     failure(retrieval.OpenQdrant(retrieval.QdrantSettings{Address: host, Key: secret}, nil, "r")),
		"Memgraph":   failure(graph.OpenMemgraph(graph.MemgraphSettings{URL: "bolt://" + host, User: "u", Password: secret}, "r")),
		"OIDC":       failure(oidc.New(oidc.Settings{Issuer: address, ClientID: "c", ClientSecret: secret})),
		"a webhook":  failure(webhook.Listen(nil, "", address+"/"+secret, nil)),
		"the daemon": (&client.Client{URL: address, Token: secret}).Check(),
	} {
		if err == nil || !strings.Contains(err.Error(), host+" to "+safeurl.AllowVariable) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := openai.New(openai.Settings{URL: address, Model: "m"}, nil); err != nil {
		t.Errorf("a model that needs no key: %v", err)
	}
}
