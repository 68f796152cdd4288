package app

import (
	"context"
	"errors"
	"slices"

	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// The operations on branches and on main's history.
var (
	Branches        = define("branch list", (*App).branches)
	CreateBranch    = define("branch create", (*App).createBranch)
	DeleteBranch    = define("branch delete", (*App).deleteBranch)
	Approve         = defineSigned("approve", (*App).approve)
	PreviewApproval = defineSigned("preview approval", (*App).previewApproval)
	Reject          = defineSigned("reject", (*App).reject)
	Merge           = defineSigned("merge", (*App).merge)
	Revert          = defineSigned("revert", (*App).revert)
	Recover         = define("recover", (*App).recoverMain)
	Log             = define("log", (*App).log)
	Blame           = define("blame", (*App).blame)
)

// BranchList is every branch, and what is wrong with main if anything is.
type BranchList struct {
	Branches []review.Branch `json:"branches"`
	Fault    string          `json:"fault,omitzero"`
}

func (a *App) branches(ctx context.Context, _ *Call, _ None) (list BranchList, err error) {
	list.Branches, err = a.Gate.Branches(ctx)
	if fault := a.Gate.Main.Fault(); fault != nil {
		list.Fault = fault.Error()
	}
	return list, err
}

func (a *App) createBranch(ctx context.Context, _ *Call, name string) (None, error) {
	return None{}, a.Gate.CreateBranch(ctx, name)
}

func (a *App) deleteBranch(ctx context.Context, _ *Call, name string) (None, error) {
	return None{}, a.Gate.DeleteBranch(ctx, name)
}

// ApproveRequest approves a branch, and may merge it too.
type ApproveRequest struct {
	Branch string
	Ruling review.Ruling
	Merge  bool
}

// Approved is how a branch stands after an approval.
type Approved struct {
	*review.Review
	// Merged is set if the branch was merged, and Blocked says why it was not, if that was asked for.
	Merged  *review.Merged `json:"merged,omitzero"`
	Blocked string         `json:"blocked,omitzero"`
}

func (a *App) approve(ctx context.Context, call *Call, r ApproveRequest) (result Approved, err error) {
	if result.Review, err = a.Gate.Approve(ctx, r.Branch, r.Ruling, call.Actor); err != nil || !r.Merge {
		return result, err
	}
	merged, err := a.Gate.Merge(ctx, r.Branch, result.Seen(), call.Actor, call.Progress)
	if errors.Is(err, rules.ErrRefused) {
		result.Blocked = err.Error()
		return result, nil
	}
	result.Merged = &merged
	return result, err
}

// ApprovalPreview is what an approval would sign.
type ApprovalPreview struct {
	Review *review.Review
	Seen   review.Seen
	// Shown is set if the approver has read it as it is.
	Shown bool
}

func (a *App) previewApproval(ctx context.Context, call *Call, request ApproveRequest) (ApprovalPreview, error) {
	r, shown, err := a.Gate.CheckShown(ctx, request.Branch, request.Ruling, call.Actor)
	if err != nil {
		return ApprovalPreview{}, err
	}
	addFailingTests(r)
	return ApprovalPreview{Review: r, Seen: r.Seen(), Shown: shown}, nil
}

// RejectRequest rejects a branch.
type RejectRequest struct {
	Branch, Reason string
	Seen           review.Seen
}

func (a *App) reject(ctx context.Context, call *Call, r RejectRequest) (*review.Rejection, error) {
	return a.Gate.Reject(ctx, r.Branch, r.Seen, r.Reason, call.Actor)
}

// MergeRequest merges a branch.
type MergeRequest struct {
	Branch string
	Seen   review.Seen
}

func (a *App) merge(ctx context.Context, call *Call, r MergeRequest) (review.Merged, error) {
	return a.Gate.Merge(ctx, r.Branch, r.Seen, call.Actor, call.Progress)
}

// RevertRequest proposes to undo a commit of main. The branch may be empty.
type RevertRequest struct{ Commit, Branch string }

func (a *App) revert(ctx context.Context, call *Call, r RevertRequest) (review.Proposed, error) {
	return a.Gate.Revert(ctx, r.Commit, r.Branch, call.Actor)
}

// Recovered says where main is now, and which branch keeps what it held instead.
type Recovered struct {
	Commit string `json:"commit"`
	Kept   string `json:"kept,omitzero"`
}

func (a *App) recoverMain(ctx context.Context, _ *Call, _ None) (Recovered, error) {
	kept, err := a.Gate.Recover(ctx)
	if err != nil {
		return Recovered{}, err
	}
	main, err := a.Main(ctx)
	if err != nil {
		return Recovered{}, err
	}
	return Recovered{main.Commit, kept}, nil
}

// LogRequest picks commits of main. A zero limit means all.
type LogRequest struct {
	Limit         int
	OnlyProposals bool
}

func (a *App) log(ctx context.Context, _ *Call, r LogRequest) ([]review.Entry, error) {
	entries, err := a.Gate.Log(ctx)
	if r.OnlyProposals {
		entries = slices.DeleteFunc(entries, func(e review.Entry) bool { return e.Merge != nil && e.Merge.Kind != review.KindProposal })
	}
	if r.Limit > 0 {
		entries = entries[:min(len(entries), r.Limit)]
	}
	return entries, err
}

func (a *App) blame(ctx context.Context, _ *Call, name string) ([]review.Attribution, error) {
	return a.Gate.Blame(ctx, name)
}
