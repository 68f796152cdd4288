package reviewing

import (
	"context"
	"errors"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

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

func (s *Service) approve(ctx context.Context, caller *ops.Caller, r ApproveRequest) (result Approved, err error) {
	result.Review, err = s.Gate.Approve(ctx, r.Branch, r.Ruling, caller.Actor)
	if err != nil || !r.Merge {
		return result, err
	}
	merged, err := s.Gate.Merge(ctx, r.Branch, result.Seen(), caller.Actor, caller.Progress)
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

func (s *Service) previewApproval(ctx context.Context, caller *ops.Caller, request ApproveRequest) (ApprovalPreview, error) {
	r, shown, err := s.Gate.CheckShown(ctx, request.Branch, request.Ruling, caller.Actor)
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

func (s *Service) reject(ctx context.Context, caller *ops.Caller, r RejectRequest) (*review.Rejection, error) {
	return s.Gate.Reject(ctx, r.Branch, r.Seen, r.Reason, caller.Actor)
}

// MergeRequest merges a branch.
type MergeRequest struct {
	Branch string
	Seen   review.Seen
}

func (s *Service) merge(ctx context.Context, caller *ops.Caller, r MergeRequest) (review.Merged, error) {
	return s.Gate.Merge(ctx, r.Branch, r.Seen, caller.Actor, caller.Progress)
}
