package testkit

import (
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// Arguments for the example's linear.search_issues, linear.create_issue and slack.search_messages.
const (
	SearchSales    = `{"team":"SALES"}`
	NewIssue       = `{"team":"SALES","title":"Follow up"}`
	SearchAccounts = `{"channel":"sales-accounts"}`
)

// RenewalPrep is a delegation for tests that start a session without a daemon.
var RenewalPrep = rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "x", Recipe: "renewal-prep"}

// TwoHumanSteps makes renewal-prep's preflight ask for its Slack search and its new issue.
var TwoHumanSteps = EditStep("renewal-prep", 3, func(s *rules.Step) { s.Approval = rules.Human })

// EditStep edits one step of a recipe, counted from 0.
func EditStep(recipe string, position int, edit func(*rules.Step)) func(*rules.Policy) {
	return func(p *rules.Policy) {
		edited := p.Recipes[recipe]
		edited.Steps = slices.Clone(edited.Steps)
		edit(&edited.Steps[position])
		p.Recipes[recipe] = edited
	}
}

// Searches sets how many searches renewal-prep allows.
func Searches(calls int) func(*rules.Policy) {
	return EditStep("renewal-prep", 0, func(s *rules.Step) { s.Calls = calls })
}

// EditUser edits a user.
func EditUser(name string, edit func(*rules.User)) func(*rules.Policy) {
	return func(p *rules.Policy) {
		user := p.Users[name]
		edit(&user)
		p.Users[name] = user
	}
}

// All makes several edits, in order.
func All(edits ...func(*rules.Policy)) func(*rules.Policy) {
	return func(p *rules.Policy) {
		for _, edit := range edits {
			edit(p)
		}
	}
}

// DisableAgent disables an agent.
func DisableAgent(name string) func(*rules.Policy) {
	return func(p *rules.Policy) {
		agent := p.Agents[name]
		agent.Disabled = true
		p.Agents[name] = agent
	}
}

// DropTests removes some of the policy's tests.
func DropTests(names ...string) func(*rules.Policy) {
	return func(p *rules.Policy) {
		for _, name := range names {
			delete(p.Tests, name)
		}
	}
}

// TrustNewBot sets new-bot's trust.
func TrustNewBot(trust int) func(*rules.Policy) {
	return func(p *rules.Policy) {
		p.Agents["new-bot"] = rules.Agent{Trust: trust, Scopes: p.Agents["new-bot"].Scopes}
	}
}

// SharesMemory lets sales and renewal-bot carry all the daemon's scopes that a policy may name.
func SharesMemory(p *rules.Policy) {
	team, agent, more := p.Teams["sales"], p.Agents["renewal-bot"], []string{"memory:read", "memory:write", "graph:write", "audit:read"}
	team.Scopes, agent.Scopes = rules.NewSet(append(more, team.Scopes...)...), rules.NewSet(append(more, agent.Scopes...)...)
	p.Teams["sales"], p.Agents["renewal-bot"] = team, agent
}

// SearchNews lets renewals search a channel that no team owned before.
func SearchNews(p *rules.Policy) {
	const channel = "slack_channel:news"
	p.Resources[channel] = rules.Resource{Team: "sales"}
	recipe := p.Recipes["renewal-prep"]
	recipe.Steps = append(
		slices.Clone(recipe.Steps),
		rules.Step{Tool: "slack.search_messages", Resources: rules.Set{channel}, Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: 5},
	)
	p.Recipes["renewal-prep"] = recipe
}
