package apikeys

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/scopes"
)

func TestOnlyTheRepositoryMakesAKey(t *testing.T) {
	pepper, policy := []byte("the repository's"), examples.Policy()
	key := Key{Name: "sync", Team: "sales", Scopes: rules.Set{scopes.MemoryRead}, CreatedBy: "reviewer", Created: 1, Expires: 100}
	secret, minted := NewRing(pepper).Mint(key)
	_, wider := NewRing(pepper).Mint(Key{Team: "sales", Scopes: rules.Set{scopes.Admin}, CreatedBy: "reviewer"})
	verify := func(subject string, event Event) error {
		data, err := proofs.NewEvent(CreatedEvent, event)
		if err != nil {
			t.Fatal(err)
		}
		ring := NewRing(pepper)
		ring.Apply(&proofs.Record{Subject: subject, Event: data})
		_, err = ring.Verify(secret, policy, 2)
		return err
	}
	if err := verify(minted.Key.Subject(), minted); err != nil {
		t.Fatal(err)
	}
	if verify(wider.Key.Subject(), minted) == nil {
		t.Error("a copy under another subject works")
	}
	for name, forge := range map[string]func(*Event){
		"scopes":          func(e *Event) { e.Key.Scopes = wider.Key.Scopes },
		"team":            func(e *Event) { e.Key.Team = "finance" },
		"creator":         func(e *Event) { e.Key.CreatedBy = "sales-lead" },
		"name":            func(e *Event) { e.Key.Name = "other" },
		"id":              func(e *Event) { e.Key.ID = wider.Key.ID },
		"expiry":          func(e *Event) { e.Key.Expires = 0 },
		"no seal":         func(e *Event) { e.Seal = nil },
		"another's seal":  func(e *Event) { e.Key, e.Seal = wider.Key, wider.Seal },
		"a seal of one's": func(e *Event) { e.Seal = NewRing([]byte("a guess")).seal(e.Key, e.Hash) },
	} {
		forged := minted
		forge(&forged)
		if err := verify(forged.Key.Subject(), forged); err == nil || !strings.Contains(err.Error(), string(Unsealed)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
