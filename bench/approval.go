package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

func init() { register("approval", benchApproval) }

const (
	approvalTarget = 2
	approvalRounds = 100
)

// benchApproval goes from an escalated call to the same call allowed. The gate is
// called in process, since starting the CLI would add the same to both sides.
func benchApproval(ctx context.Context, env *environment) ([]row, error) {
	rows, err := compareSites(ctx, env, func(small, large *site) {
		for range approvalRounds {
			small.timeApproval()
			large.timeApproval()
		}
	})
	for i := range rows {
		rows[i].AtMost = approvalTarget
	}
	return rows, err
}

func (s *site) timeApproval() {
	a, call := testkit.Of(s.daemon), &client.AuthorizeBody{Tool: "slack.search_messages", Arguments: []byte(`{"channel":"sales-accounts"}`)}
	var agent *client.Client
	var approver identity.Actor
	s.time("", func() error {
		signer, err := identity.ReadKey(s.keyFile("sales-lead"), nil)
		session, startErr := a.Grants.Start(
			s.ctx,
			rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "Renew", Recipe: "renewal-prep"},
		)
		if err = errors.Join(err, startErr); err != nil {
			return err
		}
		delegated, err := a.Issue(session)
		agent, approver = &client.Client{URL: a.URL, Token: delegated.Token}, identity.NewKeyring(true, signer)
		return err
	})
	s.time("Request, approval, merge, usable grant", func() error {
		first, err := agent.Authorize(s.ctx, call)
		if err != nil || first.Request == nil {
			return errors.Join(err, errors.New("no request was opened"))
		}
		if _, err := a.Gate.Approve(s.ctx, first.Request.Branch, review.Ruling{}, approver); err != nil {
			return err
		}
		if _, err := a.Gate.Merge(s.ctx, first.Request.Branch, review.Seen{}, approver, nil); err != nil {
			return err
		}
		second, err := agent.Authorize(s.ctx, call)
		if err == nil && second.Decision != rules.Allow {
			err = fmt.Errorf("the approved call got %s", second.Decision)
		}
		return err
	})
}
