// Package reviewing holds the operations on branches: judging them, answering them, and reading what was merged.
package reviewing

import (
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/review"
)

// Service runs the package's operations.
type Service struct {
	Gate *review.Gate
}

// Operations holds every operation below.
var Operations ops.Set[*Service]

// Each operation says who may call it, and what it needs of their keys.
var (
	// Branches lists what is open.
	Branches = ops.Define(&Operations, "branch list", ops.Reviewers, ops.NoKeys, (*Service).branches)
	// CreateBranch starts an empty proposal.
	CreateBranch = ops.Define(&Operations, "branch create", ops.Users, ops.NoKeys, (*Service).createBranch)
	// DeleteBranch removes a proposal.
	DeleteBranch = ops.Define(&Operations, "branch delete", ops.Reviewers, ops.NoKeys, (*Service).deleteBranch)
	// Diff says what a branch would change.
	Diff = ops.Define(&Operations, "diff", ops.Reviewers, ops.Names, (*Service).diff)
	// Replay replays history under a proposal.
	Replay = ops.Define(&Operations, "replay", ops.Reviewers, ops.Names, (*Service).replay)
	// CompareProofs proves one call under main and under a proposal.
	CompareProofs = ops.Define(&Operations, "replay proof", ops.Reviewers, ops.NoKeys, (*Service).compareProofs)
	// Shadow decides live calls under a proposal too.
	Shadow = ops.Define(&Operations, "shadow", ops.Reviewers, ops.NoKeys, (*Service).shadow)
	// Check runs all that the gate would.
	Check = ops.Define(&Operations, "check", ops.Reviewers, ops.Names, (*Service).check)
	// PreviewApproval says what an approval would sign. The gate checks who may approve.
	PreviewApproval = ops.Define(&Operations, "preview approval", ops.Users, ops.Signs, (*Service).previewApproval)
	// Approve signs a yes. The gate checks who may.
	Approve = ops.Define(&Operations, "approve", ops.Users, ops.Signs, (*Service).approve)
	// Reject signs a no. The gate checks who may.
	Reject = ops.Define(&Operations, "reject", ops.Users, ops.Signs, (*Service).reject)
	// Merge merges an approved branch.
	Merge = ops.Define(&Operations, "merge", ops.Users, ops.Signs, (*Service).merge)
	// Revert proposes to undo a merge.
	Revert = ops.Define(&Operations, "revert", ops.Users, ops.Signs, (*Service).revert)
	// Recover puts main back on its last good commit.
	Recover = ops.Define(&Operations, "recover", ops.Operators, ops.NoKeys, (*Service).recoverMain)
	// Log lists main's commits.
	Log = ops.Define(&Operations, "log", ops.Reviewers, ops.NoKeys, (*Service).log)
	// Blame lists the changes of an entry.
	Blame = ops.Define(&Operations, "blame", ops.Reviewers, ops.NoKeys, (*Service).blame)
)
