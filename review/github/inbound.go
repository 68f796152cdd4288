package github

import (
	"cmp"
	"context"
	"errors"

	"github.com/scopememory/scopememory/review/report"
	"github.com/scopememory/scopememory/rules"
)

// importPull makes a person's pull request a Dolt branch, and keeps it so.
func (p *pass) importPull(ctx context.Context, branch string) error {
	pull := p.pulls[branch]
	if !imported(branch) || pull.Draft || p.unrelated[pull.Number] == pull.Head {
		return nil
	}
	l, err := p.link(ctx, branch)
	switch head := p.branches[branch]; {
	case err != nil:
		return err
	case l.Head != "" && head == "":
		return nil // it has its answer, which follow passes on
	case l.Head != "" && l.Head == head && l.GitHead == pull.Head:
		change, err := p.inspect(ctx, branch)
		if err != nil || change.Effect == l.Effect || change.Fault != nil {
			return err
		}
		return p.announce(ctx, pull, change)
	}
	if fetched, err := p.git.FetchPull(ctx, pull.Number); err != nil || fetched != pull.Head {
		return err // if it is moving, the next pass will see where to
	}
	proposed, err := p.propose(ctx, branch, pull)
	if refusal, isProblems := errors.AsType[rules.Problems](err); isProblems {
		return p.refuse(ctx, l, branch, refusal)
	} else if errors.Is(err, rules.ErrRefused) || errors.As(err, new(rules.InputError)) {
		return p.refuse(ctx, l, branch, rules.Problems{{Message: err.Error()}})
	} else if err != nil {
		return err
	}
	if !proposed {
		p.unrelated[pull.Number] = pull.Head
		if l.Number == 0 {
			return nil
		}
		return p.refuse(ctx, l, branch, rules.Problems{{Message: "it no longer changes the policy"}})
	}
	if err := p.reloadDolt(ctx); err != nil {
		return err
	}
	change, err := p.inspect(ctx, branch)
	if err != nil {
		return err
	}
	return p.announce(ctx, pull, change)
}

// propose commits a pull request's edit on its branch. It reports false if that changes no policy.
func (p *pass) propose(ctx context.Context, branch string, pull *Pull) (proposed bool, err error) {
	edit, err := p.git.Edit(ctx, p.git.Main(), pull.Head, p.main.Policy)
	if err != nil {
		return false, err
	}
	onto := func(main *rules.Policy) (*rules.Policy, error) {
		policy, problems := edit.Proposal(main)
		if problems != nil {
			return nil, problems
		}
		return cmp.Or(policy, main), nil
	}
	if policy, err := onto(p.main.Policy); err != nil || policy == p.main.Policy {
		return false, err
	}
	authors, err := p.authors(ctx, pull)
	if err != nil {
		return false, err
	}
	return true, p.repository.Propose(ctx, branch, report.Line(pull.Title)+"\n\n"+pull.URL, onto, authors)
}

// announce shows reviewers what a person's pull request would now do, and asks them.
func (p *pass) announce(ctx context.Context, pull *Pull, change *Change) error {
	body, err := p.body(ctx, change)
	if err == nil {
		err = p.client.KeepComment(ctx, pull.Number, proposalComment, body)
	}
	if err == nil {
		err = p.relink(ctx, pull, pull.Head, change, p.approverLogins(change))
	}
	if err == nil {
		p.recordAction("imported", change.Branch, pull.URL, "")
	}
	return err
}

// refuse says why a pull request has no branch, and removes the one from an earlier head.
func (p *pass) refuse(ctx context.Context, l link, branch string, problems rules.Problems) error {
	pull := p.pulls[branch]
	if l.Head != "" || l.GitHead != pull.Head {
		if err := p.withdraw(ctx, branch, pull); err != nil {
			return err
		}
		p.recordAction("refused", branch, pull.URL, problems[0].String())
	}
	return p.client.KeepComment(ctx, pull.Number, proposalComment,
		"**This is not a proposal that can be approved.**\n\n"+ProblemList(problems))
}

// withdraw parts a person's pull request from its branch.
func (p *pass) withdraw(ctx context.Context, branch string, pull *Pull) error {
	if err := p.relink(ctx, pull, pull.Head, &Change{Branch: branch}, nil); err != nil || p.branches[branch] == "" {
		return err
	}
	return p.repository.Delete(ctx, branch)
}

// ProblemList renders problems as Markdown of a bounded size.
func ProblemList(problems rules.Problems) string {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = "- " + report.Prose(problem.String())
	}
	return bounded(lines)
}
