package app

import (
	"context"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/catalog"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// RepairTools proposes safe entries in place of those that the first release drafted.
var RepairTools = defineSigned("tools repair", (*App).repairTools)

// RepairRequest names the branch for the proposal.
type RepairRequest struct{ Branch string }

// Repaired is the commit, and the reason for each change in it. Without notes there is no commit.
type Repaired struct {
	review.Proposed
	Notes []catalog.Note `json:"notes"`
}

func (a *App) repairTools(ctx context.Context, call *Call, r RepairRequest) (result Repaired, err error) {
	main, err := a.Main(ctx)
	if err != nil {
		return Repaired{}, err
	}
	drafted, err := a.earlierDrafts(ctx, main.Commit)
	if err != nil {
		return Repaired{}, err
	}
	_, result.Notes = catalog.Repair(main.Policy, drafted)
	if len(result.Notes) == 0 {
		return result, nil
	}
	result.Proposed, err = a.Gate.Propose(ctx, review.Proposal{
		Branch: r.Branch, Message: catalog.RepairSubject,
		Edit: func(current *rules.Policy) (*rules.Policy, error) {
			policy, _ := catalog.Repair(current, drafted)
			return policy, nil
		},
	}, call.Actor)
	return result, err
}

// examineCatalogue names the entries that repairTools would change.
func (a *App) examineCatalogue(ctx context.Context, f *Findings, main *rules.Snapshot) {
	drafted, err := a.earlierDrafts(ctx, main.Commit)
	if err != nil {
		f.Add("catalogue", Failed, "%v", err)
		return
	}
	_, notes := catalog.Repair(main.Policy, drafted)
	var names []string
	for _, note := range notes {
		names = append(names, note.Subject())
	}
	if len(names) > 0 {
		f.Add("catalogue", Warning, "an earlier release drafted these with targets unchecked or too low a risk: %s; "+
			"propose their repair with `smctl tools repair --branch repair-tools`", strings.Join(rules.NewSet(names...), ", "))
	}
}

// earlierDrafts returns the entries that the first release drafted and that no repair has reached, each as
// it was then. Only history can tell them from those that a person wrote, since a server's hints are not stored.
func (a *App) earlierDrafts(ctx context.Context, head string) (map[string]rules.Tool, error) {
	commits, err := a.Gate.Store.Log(ctx, a.Gate.Main.First, head)
	if err != nil {
		return nil, err
	}
	drafted := map[string]rules.Tool{}
	for _, commit := range slices.Backward(commits) {
		isEarlier := catalog.IsEarlierDraft(commit.Message)
		if len(commit.Parents) != 1 || !isEarlier && (len(drafted) == 0 || !catalog.IsDraft(commit.Message)) {
			continue
		}
		before, after, err := a.toolsAround(ctx, commit)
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

func (a *App) toolsAround(ctx context.Context, commit dolt.Commit) (before, after map[string]rules.Tool, err error) {
	parent, err := a.Gate.Store.Snapshot(ctx, commit.Parents[0])
	if err != nil {
		return nil, nil, err
	}
	own, err := a.Gate.Store.Snapshot(ctx, commit.Hash)
	if err != nil {
		return nil, nil, err
	}
	return parent.Policy.Tools, own.Policy.Tools, nil
}
