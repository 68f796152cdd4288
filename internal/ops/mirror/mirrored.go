package mirror

import (
	"context"
	"strings"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/github"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// mirrored is a repository as the mirror sees it: a [github.Repository].
type mirrored struct {
	history
	keys *identity.Keys
}

// byGitHub is the method of the signatures that vouch for what people did on
// GitHub. It is also the type of the mirror's subjects and events in the ledger.
const byGitHub = "github"

func (m mirrored) Exclusively(ctx context.Context, job func() error) error {
	return m.Store.Exclusively(ctx, byGitHub, job)
}

func (m mirrored) Records(ctx context.Context, session string) ([]*proofs.Record, error) {
	return m.Store.Records(ctx, rules.RootOf(session))
}

func (m mirrored) actorFor(w github.Witness) identity.Actor {
	return identity.Vouched{Keys: m.keys, User: w.User, Method: byGitHub, Evidence: w.Evidence}
}

func (m mirrored) Propose(
	ctx context.Context,
	branch, message string,
	edit func(*rules.Policy) (*rules.Policy, error),
	authors []github.Witness,
) error {
	proposal := review.Proposal{Branch: branch, Message: message, Restart: true, Edit: edit}
	for _, coauthor := range authors[1:] {
		proposal.Coauthors = append(proposal.Coauthors, m.actorFor(coauthor))
	}
	_, err := m.Gate.Propose(ctx, proposal, m.actorFor(authors[0]))
	return err
}

func (m mirrored) Merge(ctx context.Context, change *github.Change, approvals []github.Witness) error {
	endorsements := make([]review.Endorsement, len(approvals))
	for i, approval := range approvals {
		endorsements[i] = review.Endorsement{Actor: m.actorFor(approval), AcceptsIndeterminate: approval.AcceptsIndeterminate}
	}
	_, err := m.Gate.MergeEndorsed(ctx, change.Branch, change.Head, change.Effect, endorsements)
	return err
}

func (m mirrored) Reject(ctx context.Context, branch, head, reason string, by github.Witness) error {
	_, err := m.Gate.Reject(ctx, branch, review.Seen{Head: head}, reason, m.actorFor(by))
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
		return m.Push(ctx, t, to.Ledger, func(e *review.Exchange) error {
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

func (m mirrored) Shadow(ctx context.Context, head string) (*replay.ShadowReport, error) {
	return m.Gate.RecordedShadow(ctx, head)
}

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
