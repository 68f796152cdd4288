package github

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"

	"github.com/scopememory/scopememory/review/report"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

const (
	// acceptCommand, on a line of an approving review, accepts the calls that replay cannot decide.
	acceptCommand = "/accept-indeterminate"
	// retryGate is how long the gate's refusal of the same reviews stands, since its replay can be long.
	retryGate = 2 * time.Minute
)

// reviewSummary is what people have said on a pull request.
type reviewSummary struct {
	approvals []Witness
	// objector is someone who may approve, and asks for changes.
	objector  *Witness
	objection string
	// notes say why the change has not merged.
	notes []string
}

// applyReviews takes what people did on a branch's pull request to the gate.
func (p *pass) applyReviews(ctx context.Context, branch string) error {
	l, err := p.link(ctx, branch)
	if err != nil || l.Number == 0 {
		return err
	}
	pull := p.pulls[branch]
	if pull == nil || pull.Number != l.Number {
		if pull, err = p.client.Pull(ctx, l.Number); err != nil {
			return err
		}
	}
	current := l.Head == p.branches[branch] && pull.Base == p.client.DefaultBranch
	if current && (pull.Open && !pull.Draft || pull.Merged) {
		if answered, err := p.mergeOrReject(ctx, branch, l, pull); answered || err != nil {
			return err
		}
	}
	switch {
	case imported(branch) && (l.Head == "" || !pull.Open || pull.Base != p.client.DefaultBranch):
		p.recordAction("withdrawn", branch, pull.URL, "")
		return p.withdraw(ctx, branch, pull)
	case current && !pull.Open && !pull.Merged:
		return p.applyClosing(ctx, branch, l, pull)
	case pull.Open && pull.Base != p.client.DefaultBranch && l.Effect != "":
		l.Effect = "" // nobody looks after what it shows there, so if it comes back it is presented afresh
		return p.repository.Remember(ctx, p.recordName(branch), l)
	}
	return nil
}

// mergeOrReject merges or rejects a branch if its reviews say so, or else says on the pull request what is missing.
func (p *pass) mergeOrReject(ctx context.Context, branch string, l link, pull *Pull) (answered bool, err error) {
	change, err := p.inspect(ctx, branch)
	if err != nil {
		return false, err
	}
	h := &reviewSummary{}
	if change.Fault != nil && imported(branch) {
		h.notes = []string{change.Fault.Error() + "; update this branch from " + p.client.DefaultBranch}
	} else if change.Fault == nil && l.holds(pull, change) && l.GitHead == pull.Head {
		if h, err = p.sortReviews(ctx, l, change); err != nil {
			return false, err
		}
	}
	switch known, attempt := p.inspected[branch], fmt.Sprint(h.approvals, h.notes, h.objector != nil, pull.Merged); {
	case known.tried == attempt:
		return false, nil
	case h.objector != nil && change.Request != nil: // an agent cannot amend its request
		return true, p.reject(ctx, branch, l.Head, pull, h.objection, *h.objector)
	case h.objector != nil:
		h.notes = append(h.notes, h.objector.User+" asks for changes")
	case len(h.approvals) > 0:
		err = p.repository.Merge(ctx, change, h.approvals)
		if err == nil {
			p.recordAction("merged", branch, pull.URL, "")
			return true, p.reloadDolt(ctx)
		} else if !errors.Is(err, rules.ErrRefused) {
			return false, err
		}
		h.notes = append(h.notes, err.Error())
		err = p.explain(ctx, pull, h.notes)
		if err == nil {
			known.tried, known.triedAt = attempt, time.Now()
			p.inspected[branch] = known
		}
		return false, err
	}
	return false, p.explain(ctx, pull, h.notes)
}

func (p *pass) explain(ctx context.Context, pull *Pull, notes []string) error {
	heading := "**Not merged yet.**\n\n"
	if pull.Merged {
		heading = "**This was merged on GitHub only, which grants nothing.** The files go back to what is in force. Open the pull request again, with `smctl pr open` if smctl made it.\n\n"
	} else if len(notes) == 0 {
		return nil
	}
	for i, note := range notes {
		notes[i] = "- " + report.Prose(note)
	}
	return p.client.KeepComment(ctx, pull.Number, gateComment, heading+bounded(notes))
}

// sortReviews sorts each person's last decisive review into those that count and those that do not.
func (p *pass) sortReviews(ctx context.Context, l link, change *Change) (*reviewSummary, error) {
	reviews, err := p.client.reviews(ctx, l.Number)
	if err != nil {
		return nil, err
	}
	last := map[string]*gh.PullRequestReview{}
	for _, review := range reviews {
		if state := review.GetState(); state == "APPROVED" || state == "CHANGES_REQUESTED" || state == "DISMISSED" {
			last[review.GetUser().GetLogin()] = review
		}
	}
	h := &reviewSummary{}
	for _, login := range rules.Names(last) {
		review := last[login]
		why, err := p.whyIgnored(ctx, l, change, review)
		witness := Witness{
			User:     userOf(p.main.Policy, login),
			Evidence: fmt.Sprintf("%s reviewed %s in %s", login, review.GetCommitID(), review.GetHTMLURL()),
		}
		switch {
		case err != nil:
			return nil, err
		case why != "":
			h.notes = append(h.notes, fmt.Sprintf("The review by %s does not count: %s", login, why))
		case review.GetState() == "APPROVED":
			witness.AcceptsIndeterminate = slices.ContainsFunc(
				strings.Split(review.GetBody(), "\n"),
				func(line string) bool { return strings.TrimSpace(line) == acceptCommand },
			)
			h.approvals = append(h.approvals, witness)
		default:
			h.objector, h.objection = &witness, review.GetBody()
		}
	}
	return h, nil
}

// whyIgnored returns why a review does not count, or "". A request for changes outlasts the commit that it was made on.
func (p *pass) whyIgnored(ctx context.Context, l link, change *Change, review *gh.PullRequestReview) (string, error) {
	login, approves := review.GetUser().GetLogin(), review.GetState() == "APPROVED"
	user := userOf(p.main.Policy, login)
	switch {
	case review.GetState() == "DISMISSED":
		return "it was dismissed", nil
	case user == "":
		return "no active user on main has that GitHub login", nil
	case p.main.Policy.Governance.SignedOnly:
		return "the policy accepts only signed answers, from smctl approve or smctl reject", nil
	case approves && review.GetCommitID() != l.GitHead:
		return "it is of an earlier commit", nil
	case approves && change.exact() && !l.ArgumentsShown:
		return "the call's arguments are not shown here", nil
	}
	// Anyone can make a reviewer an author, by naming them in a commit. That must not silence them.
	mayObject := !approves && change.Request == nil && p.main.Policy.IsReviewer(user)
	if refusal := change.Entitled(user); refusal != nil && !mayObject {
		return refusal.Error(), nil //nolint:nilerr // the refusal is the answer
	}
	if approves && review.GetID() <= l.VoidThrough {
		return "it came before the present evidence was shown here; read that, and approve again", nil
	}
	if able, err := p.client.canWrite(ctx, login); !able {
		return "that login cannot write to this repository", err
	}
	return "", nil
}

// applyClosing rejects a branch whose pull request was closed by someone who may reject it.
func (p *pass) applyClosing(ctx context.Context, branch string, l link, pull *Pull) error {
	login, err := p.client.closedBy(ctx, pull.Number)
	if err != nil || login == p.client.Login {
		return err
	}
	err = rules.Refusef("%s is the GitHub login of no active user on main", login)
	if user := userOf(p.main.Policy, login); user != "" {
		err = p.reject(ctx, branch, l.Head, pull, "", Witness{User: user, Evidence: login + " closed " + pull.URL})
	}
	if errors.Is(err, rules.ErrRefused) {
		return p.client.KeepComment(ctx, pull.Number, gateComment,
			"**Closing this did not reject it**, and it still awaits an answer: "+report.Prose(err.Error()))
	}
	return err
}

func (p *pass) reject(ctx context.Context, branch, head string, pull *Pull, reason string, by Witness) error {
	reason = report.Line(reason)
	if reason == "" || secrets.Contains(reason) {
		reason = "rejected on GitHub"
	}
	if err := p.repository.Reject(ctx, branch, head, reason, by); err != nil {
		return err
	}
	p.recordAction("rejected", branch, pull.URL, "by "+by.User)
	return nil
}
