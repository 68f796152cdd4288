package app

import (
	"context"
	"errors"
	"strings"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/github"
	"github.com/scopememory/scopememory/rules"
)

// byGitHub is the method of the signatures that vouch for what people did on
// GitHub. It is also the type of the mirror's subjects and events in the ledger.
const byGitHub = "github"

// mirrored is a repository as the mirror and the workflows see it: a [github.Repository] and a [ci.History].
type mirrored struct{ *App }

func (m mirrored) Exclusively(ctx context.Context, job func() error) error {
	return m.Store.Exclusively(ctx, byGitHub, job)
}

func (m mirrored) Main(ctx context.Context) (*rules.Snapshot, error) { return m.At(ctx, dolt.Main) }

func (m mirrored) Branches(ctx context.Context) (map[string]string, error) {
	branches, err := m.Gate.Branches(ctx)
	if err != nil {
		return nil, err
	}
	main, err := m.Main(ctx)
	if err != nil {
		return nil, err
	}
	heads := map[string]string{}
	for _, b := range branches {
		// One that main contains is empty, or was merged just before a crash.
		if (b.Status == "open" || b.Status == "approved") && !m.Gate.Contains(ctx, main.Commit, b.Head) {
			heads[b.Name] = b.Head
		}
	}
	return heads, nil
}

func (m mirrored) Inspect(ctx context.Context, branch string) (*github.Change, error) {
	r, err := m.Gate.Inspect(ctx, branch)
	if err != nil {
		return nil, err
	}
	change := &github.Change{
		Branch: branch, Head: r.Head, Effect: r.Effect(), Grants: r.Grants, Fault: r.Unmergeable(),
		Authors: r.Authors, Messages: r.Messages, Entitled: r.Entitled, Request: r.Request, Session: r.Session, Arguments: rules.JSON(r.Arguments),
	}
	if change.Fault == nil {
		change.Policy = r.Candidate.Policy
		if len(r.Diff.Changes) == 0 || r.Kind == review.KindRequest { // there is no true diff to show for these
			change.Fault = r.Objection()
		}
	}
	return change, nil
}

func (m mirrored) Records(ctx context.Context, session string) ([]*proofs.Record, error) {
	return m.Store.Records(ctx, rules.RootOf(session))
}

func (m mirrored) Outcome(ctx context.Context, branch, head string) (merged bool, why string, err error) {
	main, err := m.Main(ctx)
	if err != nil || m.Gate.Contains(ctx, main.Commit, head) {
		return err == nil, "", err
	}
	if review.KindOf(branch) == review.KindRequest {
		request, _, err := m.Gate.Request(ctx, branch)
		switch {
		case err == nil && request.Status == rules.RequestApproved:
			return false, "the request was approved elsewhere, in another form", nil
		case err == nil:
			return false, strings.TrimSuffix("the request is "+string(request.Status)+": "+request.Answer, ": "), nil
		case !errors.Is(err, dolt.ErrNotFound):
			return false, "", err
		}
	}
	if r, err := m.Gate.Inspect(ctx, branch); err == nil && r.Rejection != nil {
		return false, strings.TrimSuffix(r.Rejection.User+" rejected it: "+r.Rejection.Reason, ": "), nil
	}
	return false, "its branch was deleted, or merged with other commits", nil
}

func (m mirrored) vouch(w github.Witness) identity.Actor {
	return identity.Vouched{Keys: m.Keys, User: w.User, Method: byGitHub, Evidence: w.Evidence}
}

func (m mirrored) Propose(ctx context.Context, branch, message string, edit func(*rules.Policy) (*rules.Policy, error), authors []github.Witness) error {
	proposal := review.Proposal{Branch: branch, Message: message, Restart: true, Edit: edit}
	for _, coauthor := range authors[1:] {
		proposal.Coauthors = append(proposal.Coauthors, m.vouch(coauthor))
	}
	_, err := m.Gate.Propose(ctx, proposal, m.vouch(authors[0]))
	return err
}

func (m mirrored) Merge(ctx context.Context, change *github.Change, approvals []github.Witness) error {
	endorsements := make([]review.Endorsement, len(approvals))
	for i, approval := range approvals {
		endorsements[i] = review.Endorsement{Actor: m.vouch(approval), AcceptsIndeterminate: approval.AcceptsIndeterminate}
	}
	_, err := m.Gate.MergeEndorsed(ctx, change.Branch, change.Head, change.Effect, endorsements)
	return err
}

func (m mirrored) Reject(ctx context.Context, branch, head, reason string, by github.Witness) error {
	_, err := m.Gate.Reject(ctx, branch, review.Seen{Head: head}, reason, m.vouch(by))
	return err
}

func (m mirrored) Delete(ctx context.Context, branch string) error {
	return m.Gate.DeleteBranch(ctx, branch)
}

func (m mirrored) Publish(ctx context.Context, to github.Destination) (heads map[string]string, err error) {
	address := to.Copy
	if m.Store.Shared() {
		address = to.CloneURL
	}
	remote, err := dolt.ParseRemote(address)
	if err != nil {
		return nil, err
	}
	if to.Disturbed {
		m.Store.ForgetRemotes(ctx)
	}
	err = m.Store.Transfer(ctx, remote, func(t *dolt.Transfer) error {
		return m.send(ctx, t, to.Ledger, func(e *review.Exchange) error {
			heads = e.Theirs
			_, err := e.Pull(ctx)
			if err == nil {
				_, err = e.Push(ctx, nil, true)
			}
			return err
		})
	})
	return heads, err
}

func (m mirrored) LedgerLength(context.Context) (uint64, error) { return m.Ledger.Head().Seq, nil }

func (m mirrored) Remember(ctx context.Context, name string, value any) error {
	return m.Ledger.Record(ctx, byGitHub+":"+name, byGitHub, value)
}

func (m mirrored) Recall(ctx context.Context, name string, value any) error {
	record, err := m.Store.LastRecord(ctx, byGitHub+":"+name)
	if err != nil || record == nil {
		return err
	}
	return record.Event.Decode(value)
}

// ConcernsMirror reports whether a record means that a pull request is to be opened, changed or closed.
func ConcernsMirror(record *proofs.Record) bool {
	return record.Request != nil || record.Answer != nil || strings.HasPrefix(record.Subject, review.BranchSubject+":")
}
