// Package catalog drafts tool entries from what an MCP server says of its tools.
// A draft is only a proposal: servers' hints are not trusted until reviewed.
package catalog

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/scopememory/scopememory/internal/suggest"
	"github.com/scopememory/scopememory/rules"
)

// Definition is a tool as tools/list gives it.
type Definition struct {
	Name        string     `json:"name"`
	Description string     `json:"description"`
	InputSchema rules.JSON `json:"inputSchema"`
	Annotations struct {
		ReadOnly    *bool `json:"readOnlyHint"`
		Destructive *bool `json:"destructiveHint"`
	} `json:"annotations"`
}

// Draft returns the entry for a new tool. Without hints it gets the careful defaults.
func Draft(server string, definition Definition) rules.Tool {
	tool := rules.Tool{Scope: server + ":write", Access: rules.Write, Risk: rules.High, Description: definition.Description, InputSchema: definition.InputSchema}
	switch hints := definition.Annotations; {
	case hints.ReadOnly == nil || hints.Destructive != nil && *hints.Destructive && !*hints.ReadOnly:
	case *hints.ReadOnly:
		tool.Scope, tool.Access, tool.Risk = server+":read", rules.Read, rules.Low
	default:
		tool.Risk = rules.Medium
	}
	return tool
}

// Summary names the tools that an import touched.
type Summary struct {
	Added     []string `json:"added"`
	Updated   []string `json:"updated"`
	Unchanged int      `json:"unchanged"`
}

var serverPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// CheckServer refuses what cannot be a server's name.
func CheckServer(server string) error {
	if !serverPattern.MatchString(server) {
		return fmt.Errorf("%q cannot name a server; use letters, digits, _ and -, without a dot", server)
	}
	return nil
}

// Import returns a policy with a server's tools. A tool that it has already keeps
// all that reviewers decided, and takes only the new description and schema.
func Import(current *rules.Policy, server string, definitions []Definition, draft func(string, Definition) rules.Tool) (*rules.Policy, Summary) {
	policy := current.Clone()
	var summary Summary
	for _, definition := range definitions {
		id := server + "." + definition.Name
		tool, known := policy.Tools[id]
		switch {
		case !known:
			tool, summary.Added = draft(server, definition), append(summary.Added, id)
		case tool.Description != definition.Description || tool.InputSchema != definition.InputSchema:
			tool.Description, tool.InputSchema, summary.Updated = definition.Description, definition.InputSchema, append(summary.Updated, id)
		default:
			summary.Unchanged++
		}
		policy.Tools[id] = tool
	}
	return policy, summary
}

// Gone returns the policy's tools of a server that are not among its definitions.
func Gone(policy *rules.Policy, server string, definitions []Definition) []string {
	offered := map[string]bool{}
	for _, definition := range definitions {
		offered[server+"."+definition.Name] = true
	}
	return slices.DeleteFunc(rules.Names(policy.Tools), func(id string) bool { return rules.ServerOf(id) != server || offered[id] })
}

// GiveScopes adds the scopes of a server's tools to some teams and agents, in place.
// That raises their ceiling only: each call still needs a grant.
func GiveScopes(policy *rules.Policy, server string, teams, agents []string) error {
	var scopes []string
	for id, tool := range policy.Tools {
		if rules.ServerOf(id) == server {
			scopes = append(scopes, tool.Scope)
		}
	}
	for _, name := range teams {
		team, known := policy.Teams[name]
		if !known {
			return fmt.Errorf("unknown team %q%s", name, suggest.Hint(name, rules.Names(policy.Teams)))
		}
		team.Scopes = rules.NewSet(slices.Concat(team.Scopes, scopes)...)
		policy.Teams[name] = team
	}
	for _, name := range agents {
		agent, known := policy.Agents[name]
		if !known {
			return fmt.Errorf("unknown agent %q%s", name, suggest.Hint(name, rules.Names(policy.Agents)))
		}
		agent.Scopes = rules.NewSet(slices.Concat(agent.Scopes, scopes)...)
		policy.Agents[name] = agent
	}
	return nil
}
