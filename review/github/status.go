package github

import (
	"context"

	"github.com/scopememory/scopememory/rules"
)

// Status is how the two sides stand.
type Status struct {
	Repository string       `json:"repository"`
	Pulls      []PullStatus `json:"pulls"`
	// Behind is set if git's default branch has yet to follow Dolt's main.
	Behind bool `json:"behind"`
	// Drift is in git now. Undone is the last that a pass undid.
	Drift  *Drift `json:"drift,omitzero"`
	Undone *Drift `json:"undone,omitzero"`
}

// PullStatus is a branch that awaits an answer, and its pull request.
type PullStatus struct {
	Branch string `json:"branch"`
	// State is none, open, outdated, closed or "merged on GitHub only".
	State  string `json:"state"`
	Number int    `json:"number,omitzero"`
	URL    string `json:"url,omitzero"`
	// Approvers are the users whose reviews count. Notes say why others do not, or why the branch has no pull request.
	Approvers []string `json:"approvers,omitzero"`
	Notes     []string `json:"notes,omitzero"`
}

// Status compares the two sides and changes neither.
func (m *Mirror) Status(ctx context.Context) (*Status, error) {
	status := &Status{Repository: m.settings.Repository, Pulls: []PullStatus{}}
	_, err := m.do(ctx, func(p *pass) error {
		for _, branch := range rules.Names(p.branches) {
			pull, err := p.statusOf(ctx, branch)
			if err != nil {
				return err
			}
			status.Pulls = append(status.Pulls, pull)
		}
		last, drift, err := p.drift(ctx)
		status.Behind, status.Drift, status.Undone = last.Dolt != p.main.Commit, drift, last.Drift
		return err
	})
	return status, err
}

func (p *pass) statusOf(ctx context.Context, branch string) (PullStatus, error) {
	status := PullStatus{Branch: branch, State: "none"}
	change, err := p.inspect(ctx, branch)
	if err != nil {
		return status, err
	}
	if change.Fault != nil {
		status.Notes = []string{change.Fault.Error()}
	}
	l, err := p.link(ctx, branch)
	if err != nil || l.Number == 0 || p.pulls[branch] == nil && l.Head != change.Head {
		return status, err
	}
	pull, err := p.client.Pull(ctx, l.Number)
	if err != nil {
		return status, err
	}
	status.Number, status.URL = l.Number, l.URL
	switch {
	case pull.Merged:
		status.State = "merged on GitHub only"
	case !pull.Open:
		status.State = "closed"
	case !l.holds(pull, change) || l.GitHead != pull.Head:
		status.State = "outdated"
	default:
		h, err := p.sortReviews(ctx, l, change)
		if err != nil {
			return status, err
		}
		status.State, status.Notes = "open", h.notes
		for _, approval := range h.approvals {
			status.Approvers = append(status.Approvers, approval.User)
		}
	}
	return status, nil
}
