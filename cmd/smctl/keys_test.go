package main

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/web"
	"github.com/scopememory/scopememory/rules"
)

func TestTheLifeOfAKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	create := func(team, scope string, more ...string) []string {
		return append([]string{"key", "create", "--team", team, "--scope", scope}, more...)
	}
	before := w.ok("reviewer", create("sales", "memory:read")...) // without a daemon
	w.serve()
	d := web.Described(w.World)
	use := func(want int, key testkit.Document, parts ...string) {
		t.Helper()
		d.Gets(want, key.Get("key"), "POST /v1/recall", `{"query":"x"}`, parts...)
	}
	w.refused("only the approvers of team sales", "sales-rep", create("sales", "memory:read")...)
	w.refused("only the approvers of team finance", "sales-lead", create("finance", "memory:read")...)
	w.refused("only team security", "sales-lead", create("sales", "admin")...)
	for want, args := range map[string][]string{
		"memory:read": create("sales", "memory:raed"), "not a scope": create("sales", "offline_access"), "unknown team": create("sale", "admin"),
		"give its id": {"revoke", before.Get("key")}, "key list": {"revoke", "key_unknown"},
	} {
		if status, _, stderr := w.smctl("reviewer", args...); status != 2 || !strings.Contains(stderr, want) ||
			strings.Contains(stderr, "smk_") {
			t.Errorf("%q: exit status %d, want 2 and %q: %s", args, status, want, stderr)
		}
	}

	leads, brief := w.ok("finance-lead", create("finance", "Memory:Read")...), w.ok("reviewer", create("sales", "admin", "--ttl", "1ms")...)
	use(200, before)
	use(200, leads)
	use(401, brief, "invalid_key", "expired")
	d.Gets(401, before.Get("key")+"x", "POST /v1/recall", `{"query":"x"}`, "invalid_key")
	if status, reply := w.API(brief.Get("key"), "POST /mcp", "{}"); status != 401 || reply.Get("error") != "invalid_key" {
		t.Errorf("an expired key over MCP: %d %s", status, reply)
	}
	w.refused("may revoke it", "finance-lead", "revoke", before.Get("id"))
	w.ok("sales-lead", "revoke", before.Get("id"))
	use(401, before, "invalid_key", "revoked")
	w.Land("leaver", testkit.EditUser("finance-lead", func(u *rules.User) { u.Disabled = true }))
	use(401, leads, "invalid_key", "suspended")

	listed := w.ok("reviewer", "key", "list")
	testkit.Holds(t, listed.Get("keys.0.status")+listed.Get("keys.1.status")+listed.Get("keys.2.status"), "revokedsuspendedexpired")
	stored := string(listed) + string(w.ok("reviewer", "audit", "export")) + w.server.log.String()
	testkit.Holds(t, stored, before.Get("id"))
	if strings.Contains(stored, before.Get("key")[4:]) {
		t.Error("a key is kept in the clear")
	}
	w.ok("reviewer", "verify")
}
