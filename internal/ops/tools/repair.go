package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/mcp/catalog"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// RepairRequest names the branch for the proposal.
type RepairRequest struct{ Branch string }

// Repaired is the commit, and the reason for each change in it. Without notes there is no commit.
type Repaired struct {
	review.Proposed
	Notes []catalog.Note `json:"notes"`
}

func (s *Service) repairTools(ctx context.Context, caller *ops.Caller, r RepairRequest) (result Repaired, err error) {
	main, err := s.Repo.Main(ctx)
	if err != nil {
		return Repaired{}, err
	}
	drafted, err := earlierDrafts(ctx, s.Repo, main.Commit)
	if err != nil {
		return Repaired{}, err
	}
	_, result.Notes = catalog.Repair(main.Policy, drafted)
	if len(result.Notes) == 0 {
		return result, nil
	}
	result.Proposed, err = s.Repo.Gate.Propose(ctx, review.Proposal{
		Branch: r.Branch, Message: catalog.RepairSubject,
		Edit: func(current *rules.Policy) (*rules.Policy, error) {
			policy, _ := catalog.Repair(current, drafted)
			return policy, nil
		},
	}, caller.Actor)
	return result, err
}

// earlierDrafts returns the entries that the first release drafted and that no repair has reached, each as
// it was then. Only history can tell them from those that a person wrote, since a server's hints are not stored.
func earlierDrafts(ctx context.Context, repo *repository.Repository, head string) (map[string]rules.Tool, error) {
	commits, err := repo.Store.Log(ctx, repo.Config.First, head)
	if err != nil {
		return nil, err
	}
	drafted := map[string]rules.Tool{}
	for _, commit := range slices.Backward(commits) {
		isEarlier := catalog.IsEarlierDraft(commit.Message)
		if len(commit.Parents) != 1 || !isEarlier && (len(drafted) == 0 || !catalog.IsDraft(commit.Message)) {
			continue
		}
		before, after, err := toolsAround(ctx, repo, commit)
		if err != nil {
			return nil, err
		}
		for id, tool := range after {
			was, existed := before[id]
			_, noted := drafted[id]
			switch {
			case isEarlier && !existed:
				drafted[id] = tool
			case isEarlier && !noted && was.InputSchema != tool.InputSchema:
				drafted[id] = rules.Tool{Resources: tool.Resources} // a person chose its risk, and its new arguments went unread
			case !isEarlier && !existed, strings.HasPrefix(commit.Message, catalog.RepairSubject) && !was.Equal(tool):
				delete(drafted, id)
			}
		}
	}
	return drafted, nil
}

func toolsAround(ctx context.Context, repo *repository.Repository, commit dolt.Commit) (before, after map[string]rules.Tool, err error) {
	parent, err := repo.Store.Snapshot(ctx, commit.Parents[0])
	if err != nil {
		return nil, nil, err
	}
	own, err := repo.Store.Snapshot(ctx, commit.Hash)
	if err != nil {
		return nil, nil, err
	}
	return parent.Policy.Tools, own.Policy.Tools, nil
}

// NeedingRepair returns a note on each entry of a policy that [RepairTools] would change.
func NeedingRepair(ctx context.Context, repo *repository.Repository, main *rules.Snapshot) ([]catalog.Note, error) {
	drafted, err := earlierDrafts(ctx, repo, main.Commit)
	if err != nil {
		return nil, err
	}
	_, notes := catalog.Repair(main.Policy, drafted)
	return notes, nil
}
