package demo

import (
	"context"
	"errors"
	"slices"

	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/ops/local"
	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/internal/ops/sessions"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// backstage runs sessions without an audience. After its first error it does nothing more.
type backstage struct {
	*Demo
	ctx       context.Context
	authority *authority.Authority
}

// Populate follows [Demo.Play]. It runs more sessions, and leaves requests and proposals open for the console.
func (d *Demo) Populate(ctx context.Context) error {
	b := backstage{Demo: d, ctx: ctx, authority: d.Daemon.Authority}
	b.answerOpenRequests()
	for i, customer := range []string{"Globex", "Initech", "Umbrella", "Hooli", "Stark", "Wayne", "Tyrell", "Wonka"} {
		b.pastRenewal(customer, i)
	}
	b.propose("sales-rep", "price-list", "Let renewals read the price list", func(p *rules.Policy) {
		const prices = "file:/shared/prices/**"
		p.Resources[prices] = rules.Resource{Team: "sales"}
		recipe := p.Recipes["renewal-prep"]
		recipe.Steps = append(
			slices.Clone(recipe.Steps),
			rules.Step{
				Tool:      "files.read_multiple_files",
				Resources: rules.Set{prices},
				Approval:  rules.Auto,
				TTL:       rules.DefaultTTL,
				Calls:     3,
			},
		)
		p.Recipes["renewal-prep"] = recipe
	})
	// A test of main pins this budget, so the console shows a proposal that cannot merge.
	b.propose("sales-rep", "more-issues", "Let a renewal file five issues", func(p *rules.Policy) {
		recipe := p.Recipes["renewal-prep"]
		recipe.Steps = slices.Clone(recipe.Steps)
		recipe.Steps[slices.IndexFunc(recipe.Steps, func(s rules.Step) bool { return s.Tool == "linear.create_issue" })].Calls = 5
		p.Recipes["renewal-prep"] = recipe
	})
	b.propose("finance-lead", "restrict-finance", "Restrict the finance team's documents", func(p *rules.Policy) {
		p.Resources["file:/docs/finance/**"] = rules.Resource{Team: "finance", Restricted: true}
	})
	b.leaveWaiting()
	return d.err
}

// answerOpenRequests closes what the story left open.
func (b backstage) answerOpenRequests() {
	var branches []review.Branch
	branches, b.err = b.authority.Repo.Gate.Branches(b.ctx)
	for _, branch := range branches {
		if branch.Kind == review.KindRequest {
			b.reject(branch.Name, "The recipe covers this now")
		}
	}
}

// pastRenewal runs a session to its end. Its number varies what happens.
func (b backstage) pastRenewal(customer string, number int) {
	session := b.start("Prepare the renewal follow-up for " + customer + " and file the next steps in Linear")
	b.try(session, "linear.search_issues", `{"team": "SALES"}`)
	b.try(session, "files.read_multiple_files", `{"paths": ["/docs/sales/`+customer+`/notes.md"]}`)
	if number%3 == 0 {
		b.try(session, "files.read_multiple_files", `{"paths": ["/shared/prices/enterprise.csv"]}`)
	}
	if number%4 == 1 {
		b.try(session, "files.read_multiple_files", `{"paths": ["/docs/finance/forecast.xlsx"]}`)
	}
	if request := b.try(session, "slack.search_messages", accounts); number%4 == 3 {
		b.reject(request, "This account is confidential; use the team's own channel")
	} else {
		b.approve(request)
		b.try(session, "slack.search_messages", accounts)
	}
	for range 2 + number%3 {
		b.try(session, "linear.create_issue", `{"team": "SALES", "title": "Follow up"}`)
	}
	if b.err == nil {
		b.err = b.authority.Grants.SetStatus(b.ctx, session, rules.Ended, "sales-rep")
	}
}

const accounts = `{"channel": "sales-accounts"}`

func (b backstage) leaveWaiting() {
	renewal := b.start("Prepare the renewal follow-up for Northwind and file the next steps in Linear")
	b.preflight(renewal)
	b.try(renewal, "linear.search_issues", `{"team": "SALES"}`)
	b.try(renewal, "files.read_multiple_files", `{"paths": ["/docs/sales/Northwind/notes.md", "/docs/sales/pricing.md"]}`)
	helper, err := b.authority.Grants.Child(b.ctx, renewal, "new-bot", rules.Set{"linear:read"}, 0)
	b.err = errors.Join(b.err, err)
	if b.err == nil {
		b.try(helper.ID, "linear.search_issues", `{"team": "SALES"}`)
		b.try(helper.ID, "linear.delete_team", `{"team": "SALES"}`)
	}
	b.try(renewal, "slack.search_messages", accounts)

	credit := b.start("Credit Initech for the outage in March", rules.ActionsScope, "crm:write")
	b.try(credit, "crm.issue_credit", `{"customer": "Initech", "amount": 250, "memo": "Outage, 4 hours"}`)
	b.preflight(b.start("Post the weekly status update to the partner channel"))
}

func (b backstage) start(goal string, scopes ...string) (session string) {
	if b.err != nil {
		return ""
	}
	started, err := b.authority.Grants.Start(
		b.ctx,
		rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: goal, Scopes: scopes},
	)
	b.err = err
	if err != nil {
		return ""
	}
	return started.ID
}

func (b backstage) preflight(session string) {
	if b.err == nil {
		_, b.err = b.authority.Grants.Preflight(b.ctx, session)
	}
}

// try makes a call, and returns the branch of the request that it waits on, if any.
func (b backstage) try(session, tool, arguments string) (branch string) {
	var result grants.Result
	if b.err == nil {
		result, b.err = b.authority.Grants.Authorize(b.ctx, session, grants.Attempt{Tool: tool, Arguments: []byte(arguments)})
	}
	if result.Request == nil {
		return ""
	}
	return result.Request.Branch()
}

// client acts with a user's key.
func (d *Demo) client(user string) *local.Client {
	return &local.Client{Repo: d.Dir, Keyring: func() (*identity.Keyring, error) {
		signer, err := identity.ReadKey(d.Key(user), nil)
		if err != nil {
			return nil, err
		}
		return identity.NewKeyring(true, signer), nil
	}}
}

// Link returns a link that signs a user in to the console.
func (d *Demo) Link(ctx context.Context, user string) (authority.Link, error) {
	return sessions.ConsoleLink.Do(ctx, d.client(user), "")
}

func (b backstage) approve(branch string) {
	if b.err == nil {
		_, b.err = reviewing.Approve.Do(b.ctx, b.client("sales-lead"), reviewing.ApproveRequest{Branch: branch, Merge: true})
	}
}

func (b backstage) reject(branch, reason string) {
	if b.err == nil {
		_, b.err = reviewing.Reject.Do(b.ctx, b.client("sales-lead"), reviewing.RejectRequest{Branch: branch, Reason: reason})
	}
}

func (b backstage) propose(user, branch, message string, edit func(*rules.Policy)) {
	proposal := review.Proposal{Branch: branch, Message: message, Edit: func(current *rules.Policy) (*rules.Policy, error) {
		policy := current.Clone()
		edit(policy)
		return policy, nil
	}}
	author, err := b.client(user).Keyring()
	b.err = errors.Join(b.err, err)
	if b.err == nil {
		_, b.err = b.authority.Repo.Gate.Propose(b.ctx, proposal, author)
	}
}
