// Package scopes is the vocabulary of the daemon's own scopes, and the one check
// of them that REST and MCP share. The scopes of upstream tools are policy's business.
package scopes

import (
	"strings"

	"github.com/scopememory/scopememory/internal/base/suggest"
	"github.com/scopememory/scopememory/rules"
)

// No scope implies another, except Admin.
const (
	MemoryRead  = "memory:read"
	MemoryWrite = "memory:write"
	// GraphWrite links what exists, and ends the validity of what was written.
	GraphWrite = "graph:write"
	// AuditRead reads a team's decisions and their proofs.
	AuditRead = "audit:read"
	// Admin passes every scope check. It crosses no team's border, and approves nothing.
	Admin = "admin"
)

var (
	all       = rules.Set{Admin, AuditRead, GraphWrite, MemoryRead, MemoryWrite}
	delegable = rules.Set{GraphWrite, MemoryRead, MemoryWrite}
)

// Check returns a refusal unless the held scopes pass for the needed one.
func Check(held rules.Set, needed string) error {
	if held.Has(needed) || held.Has(Admin) {
		return nil
	}
	return rules.Refusef("missing required scope: %s", needed)
}

// Delegated returns the daemon's scopes that a session holds: those within its
// ceiling that a delegation can carry.
func Delegated(policy *rules.Policy, session *rules.Session) (held rules.Set) {
	for _, scope := range policy.Ceiling(session) {
		if delegable.Has(scope) {
			held = append(held, scope)
		}
	}
	return held
}

// ForKey returns the scopes that a person typed, or why a key cannot have them.
func ForKey(typed []string) (rules.Set, error) {
	var held rules.Set
	for _, scope := range typed {
		scope = strings.ToLower(strings.TrimSpace(scope))
		if !all.Has(scope) {
			return nil, rules.Invalidf("%.64q is not a scope of API keys%s\nA key can have: %s",
				scope, suggest.Hint(scope, all), strings.Join(all, ", "))
		}
		held = append(held, scope)
	}
	if held == nil {
		return nil, rules.Invalidf("a key needs at least one scope of: %s", strings.Join(all, ", "))
	}
	return rules.NewSet(held...), nil
}
