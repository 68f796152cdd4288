package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// sections are the parts of a snapshot whose entries are nodes. A node's kind is its section without the "s".
var sections = []string{"teams", "users", "agents", "tools", "resources", "credentials", "recipes", "grants"}

// Key names an entry of a snapshot.
type Key struct{ Section, Name string }

// keysOf returns the keys of all the entries of some sections.
func keysOf(s *rules.Snapshot, chosen ...string) (keys []Key) {
	p := s.Policy
	for _, section := range chosen {
		var names []string
		switch section {
		case "teams":
			names = rules.Names(p.Teams)
		case "users":
			names = rules.Names(p.Users)
		case "agents":
			names = rules.Names(p.Agents)
		case "tools":
			names = rules.Names(p.Tools)
		case "resources":
			names = rules.Names(p.Resources)
		case "credentials":
			names = rules.Names(p.Credentials)
		case "recipes":
			names = rules.Names(p.Recipes)
		case "grants":
			for _, root := range rules.Names(s.Grants) {
				for _, grant := range s.Grants[root] {
					names = append(names, grant.ID)
				}
			}
		}
		for _, name := range names {
			keys = append(keys, Key{section, name})
		}
	}
	return keys
}

func newEntry(kind, name string) Entry { return Entry{Node: Node{ID: idOf(kind, name)}} }

func (e *Entry) link(relation Relation, kind string, names ...string) {
	for _, name := range names {
		if edge := (Edge{From: e.ID, Relation: relation, To: idOf(kind, name)}); name != "" && !slices.Contains(e.Edges, edge) {
			e.Edges = append(e.Edges, edge)
		}
	}
}

func (e *Entry) note(applies bool, text string) {
	if applies {
		e.Label = strings.TrimPrefix(e.Label+", "+secrets.Redact(text), ", ")
	}
}

// access links a step or a grant to its tool, and to the listed resources that hold what it names.
func (e *Entry) access(s *rules.Snapshot, tool string, patterns []string) {
	e.link(Uses, "tool", tool)
	for _, pattern := range patterns {
		e.link(Reaches, "resource", resourceName(s, pattern))
	}
}

func resourceName(s *rules.Snapshot, pattern string) string {
	if _, listed := s.Policy.Resources[pattern]; listed {
		return pattern
	}
	return cmp.Or(s.Locate(pattern).Entry, pattern)
}

// entryAt returns what a snapshot has under a key. A credential's reference is no part of it.
func entryAt(s *rules.Snapshot, key Key) Entry {
	e, p, exists := newEntry(strings.TrimSuffix(key.Section, "s"), key.Name), s.Policy, false
	switch key.Section {
	case "teams":
		team := lookUp(p.Teams, key.Name, &exists)
		e.link(HasScope, "scope", team.Scopes...)
		e.link(ApprovedBy, "user", team.Approvers...)
		e.note(team.ObserveUntil != 0, "observes until "+team.ObserveUntil.String())
	case "users":
		user := lookUp(p.Users, key.Name, &exists)
		e.link(MemberOf, "team", user.Teams...)
		e.note(user.Disabled, "disabled")
	case "agents":
		agent := lookUp(p.Agents, key.Name, &exists)
		e.link(HasScope, "scope", agent.Scopes...)
		e.note(agent.Disabled, "disabled")
	case "tools":
		tool := lookUp(p.Tools, key.Name, &exists)
		e.link(Needs, "scope", tool.Scope)
		e.note(exists, fmt.Sprintf("%s, %s risk", tool.Access, tool.Risk))
		e.note(tool.Untrusted, "untrusted")
		e.note(tool.OpenWorld, "open-world")
		e.note(tool.Approvals > 1, fmt.Sprintf("%d approvers", tool.Approvals))
	case "resources":
		resource := lookUp(p.Resources, key.Name, &exists)
		e.link(OwnedBy, "team", resource.Team)
		e.note(resource.Restricted, "restricted")
		e.note(resource.External, "external")
		e.note(resource.Private, "private")
		e.note(resource.Public, "public")
	case "credentials":
		e.link(OwnedBy, "team", lookUp(p.Credentials, key.Name, &exists).Team)
	case "recipes":
		recipe := lookUp(p.Recipes, key.Name, &exists)
		e.link(OwnedBy, "team", recipe.Team)
		e.note(recipe.Deprecated, "deprecated")
		e.note(recipe.Standing, "standing")
		e.link(LimitedTo, "agent", recipe.Agents...)
		for _, step := range p.StepsByTool(recipe.Steps) {
			e.access(s, step.Tool, step.Resources)
		}
	case "grants":
		root := rules.RootOf(key.Name)
		for _, grant := range s.Grants[root] {
			if grant.ID == key.Name {
				exists = true
				e.link(HeldBy, "session", root)
				e.access(s, grant.Tool, grant.Resources)
			}
		}
	}
	e.Gone = !exists
	return e
}

func lookUp[V any](entries map[string]V, name string, exists *bool) (value V) {
	value, *exists = entries[name]
	return value
}

// sessionEntry leaves out the goal, which is the user's own text.
func sessionEntry(row proofs.SessionRow) Entry {
	e := newEntry("session", row.ID)
	e.link(Follows, "recipe", row.Recipe)
	e.link(StartedBy, "user", row.User)
	e.link(RunBy, "agent", row.Agent)
	e.link(OwnedBy, "team", row.Team)
	return e
}

func entityEntry(entity *memory.Entity) Entry {
	e, name := newEntry("entity", entity.ID), entity.Name
	e.note(true, name.Name)
	if name.Kind == memory.ToolKind || name.Kind == memory.ResourceKind || name.Kind == memory.RecipeKind {
		e.link(StandsFor, name.Kind, name.Name)
	}
	return e
}

// factEntry makes a node of one of memory's edges, since its relation is free text and it has a life of its own.
func factEntry(edge *memory.Edge) Entry {
	e := newEntry("fact", edge.ID)
	e.Gone = edge.Invalidated != nil
	if !e.Gone {
		e.note(true, edge.Relation)
		e.note(edge.ValidFrom > edge.RecordedAt, "from "+edge.ValidFrom.String())
		e.note(edge.ValidTo != 0, "until "+edge.ValidTo.String())
		e.link(Subject, "entity", edge.From.ID)
		e.link(Object, "entity", edge.To.ID)
	}
	return e
}
