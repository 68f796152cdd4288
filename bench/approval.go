package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/scopememory/scopememory/internal/api"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

func init() {
	register("approval", func(ctx context.Context, env *environment) ([]row, error) {
		return compareSites(ctx, env, timeApproval)
	})
}

const (
	approvalTarget = 2
	approvalRounds = 100
)

const approvalWork = "Request, approval, merge, usable grant"

// timeApproval goes from an escalated call to the same call allowed. The gate is
// called in process, since starting the CLI would add the same to both sides.
func timeApproval(small, large *site) {
	const call = `{"tool":"slack.search_messages","arguments":{"channel":"sales-accounts"}}`
	for range approvalRounds {
		for _, s := range []*site{small, large} {
			var token string
			var approver identity.Actor
			a := s.daemon.App
			s.time("", func() error {
				signer, err := identity.ReadKey(s.keyFile("sales-lead"), nil)
				session, startErr := a.Grants.Start(s.ctx, rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "Renew", Recipe: "renewal-prep"})
				if err = errors.Join(err, startErr); err != nil {
					return err
				}
				delegated, err := a.Issue(session)
				token, approver = delegated.Token, identity.NewKeyring(true, signer)
				return err
			})
			s.time(approvalWork, func() error {
				var first, second api.AuthorizeReply
				if err := s.send(token, "POST /v1/authorize", call, &first); err != nil || first.Request == nil {
					return errors.Join(err, errors.New("no request was opened"))
				}
				_, err := a.Gate.Approve(s.ctx, first.Request.Branch, review.Ruling{}, approver)
				if err == nil {
					_, err = a.Gate.Merge(s.ctx, first.Request.Branch, approver, nil)
				}
				if err = errors.Join(err, s.send(token, "POST /v1/authorize", call, &second)); err == nil && second.Decision != rules.Allow {
					err = fmt.Errorf("the approved call got %s", second.Decision)
				}
				return err
			})
		}
	}
}
