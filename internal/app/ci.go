package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/scopememory/scopememory/ci"
	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/identity"
	"github.com/scopememory/scopememory/internal/wording"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/report"
	"github.com/scopememory/scopememory/rules"
)

// FirstCommit returns the first commit of the repository in a folder, or nothing if there is none.
func FirstCommit(repo string) (string, error) {
	if _, err := os.Stat(string(HomeOf(repo))); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	config, err := HomeOf(repo).config()
	return config.First, err
}

// PublishesLedger reports whether the repository in a folder is set up to push its ledger to GitHub.
func PublishesLedger(repo string) (bool, error) {
	var saved githubSettings
	err := HomeOf(repo).read(githubFile, &saved)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return saved.PublishLedger, err
}

// CloneForCI clones from a git repository on this machine into a folder, and opens the clone.
func CloneForCI(ctx context.Context, dir, gitDir, first string) (ci.History, error) {
	remote, err := dolt.ParseRemote(gitDir)
	if err != nil {
		return nil, err
	}
	if _, err := Clone(ctx, dir, remote, first); err != nil {
		return nil, err
	}
	a, err := Open(ctx, dir)
	return mirrored{a}, err
}

func (m mirrored) Draft(ctx context.Context, branch string, policy *rules.Policy) error {
	edit := func(*rules.Policy) (*rules.Policy, error) { return policy, nil }
	_, err := m.Gate.Propose(ctx, review.Proposal{Branch: branch, Message: "Draft", Restart: true, Edit: edit}, identity.NewKeyring(false))
	return err
}

func (m mirrored) Check(ctx context.Context, branch string) (*report.Check, error) {
	return m.CheckBranch(ctx, branch, nil)
}

func (m mirrored) Verify(ctx context.Context, ledgerOptional bool) (checked string, faults []string, err error) {
	verified, err := m.VerifyAll(ctx, VerifyRequest{LedgerOptional: ledgerOptional}, nil)
	if err != nil {
		return "", nil, err
	}
	for _, finding := range verified.Problems {
		if finding.Seq != 0 {
			finding.Message = fmt.Sprintf("record %d: %s", finding.Seq, finding.Message)
		}
		faults = append(faults, finding.Message)
	}
	ledger := "The ledger is not published, so no decision was checked"
	if verified.Records > 0 {
		ledger = fmt.Sprintf("So was the ledger, with %s, signed through record %d of %d", wording.Count(verified.Decisions, "decision"), verified.SignedThrough, verified.Records)
	}
	if verified.Records > 0 && verified.MissingHistory != "" {
		ledger += ". It is behind main, so later decisions were not checked"
	}
	return fmt.Sprintf("Main was checked, with %s. %s.", wording.Count(verified.Commits, "commit"), ledger), faults, nil
}
