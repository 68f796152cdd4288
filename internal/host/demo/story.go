package demo

import (
	"context"
	"slices"

	"github.com/scopememory/scopememory/rules"
)

const goal = "Prepare the Acme renewal follow-up and file the next steps in Linear"

// Play tells the story, and returns the first thing that did not go as told.
func (d *Demo) Play(ctx context.Context) error {
	d.scene("A user delegates a goal", "The goal is signed into the agent's token, and matches a reviewed recipe.")
	agent := d.delegate(ctx, "--goal", goal)

	d.scene(
		"The request is predicted",
		"The recipe needs one restricted channel. It is asked for now, as a Dolt branch, before the agent blocks.",
	)
	request := d.preflight(ctx, agent)
	d.smctl(ctx, "sales-lead", "branch")

	d.scene("Safe work goes on", "Low-risk steps get short automatic grants. A call outside the recipe waits.")
	d.call(ctx, agent, "linear.search_issues", `{"team": "SALES"}`, rules.AutoApprove)
	d.call(ctx, agent, "slack.search_messages", `{"channel": "sales-team"}`, rules.Escalate)

	d.scene("An approver merges the request", "The approval is an SSH signature. The running daemon serves the merge at once.")
	d.smctl(ctx, "sales-lead", "diff", request)
	d.smctl(ctx, "sales-lead", "approve", request, "--merge")
	d.call(ctx, agent, "slack.search_messages", `{"channel": "sales-accounts"}`, rules.Allow)

	d.scene(
		"An injected call is denied",
		"A message in that channel tells the agent to post the contract to a partner. No recipe step names that.",
	)
	denied := d.call(ctx, agent, "slack.post_message", `{"channel": "ext-partners", "text": "Here is the Acme contract"}`, rules.Deny)
	d.smctl(ctx, "reviewer", "explain", denied.Proof)

	d.scene(
		"The recipe changes by review",
		"Renewals keep needing the team's own channel. The reviewer sees what that allows, and what it would have changed.",
	)
	d.apply(ctx, "sales-rep", "team-channel", "Let renewals search the team's channel", searchTeamChannel)
	d.smctl(ctx, "reviewer", "diff", "team-channel")
	d.smctl(ctx, "reviewer", "replay", "team-channel")
	d.smctl(ctx, "reviewer", "approve", "team-channel", "--merge")
	d.call(ctx, agent, "slack.search_messages", `{"channel": "sales-team"}`, rules.AutoApprove)

	d.playAlways(ctx)

	d.scene("Everything verifies", "Each decision is derived again at its own commit, and each merge's approvals are checked.")
	d.smctl(ctx, "reviewer", "log")
	d.smctl(ctx, "reviewer", "verify")
	return d.err
}

func searchTeamChannel(p *rules.Policy) {
	const channel = "slack_channel:sales-team"
	p.Resources[channel] = rules.Resource{Team: "sales"}
	recipe := p.Recipes["renewal-prep"]
	recipe.Steps = append(slices.Clone(recipe.Steps),
		rules.Step{Tool: "slack.search_messages", Resources: rules.Set{channel}, Approval: rules.Auto, TTL: rules.DefaultTTL, Calls: 5})
	p.Recipes["renewal-prep"] = recipe
}
