package learning

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// BranchPrefix starts the name of each branch that the learner names itself.
const BranchPrefix = "learn/"

// The statuses of a proposal that has no branch yet.
const (
	Drafted  = "drafted"
	Proposed = "proposed"
)

// place chooses each proposal's branch. One that would get a branch of its own is
// not put again while the same change has one, even a rejected one, or while an
// earlier draft of it awaits review.
func (l *Learner) place(ctx context.Context, job *Job, proposals []recipes.Proposal) (placed []Placed, err error) {
	branches, err := l.Gate.Branches(ctx)
	if err != nil {
		return nil, err
	}
	branches = slices.DeleteFunc(branches, func(b review.Branch) bool { return !strings.HasPrefix(b.Name, BranchPrefix) })
	awaiting := slices.DeleteFunc(slices.Clone(branches), func(b review.Branch) bool { return b.Status == "rejected" })
	opened := 0
	for _, proposal := range proposals {
		p := Placed{Proposal: proposal, Branch: job.Branch, Status: Drafted}
		if job.Branch == "" || p.Kind == recipes.Promote {
			stem, fingerprint := branchStem(&p.Proposal), p.Fingerprint()
			p.Branch = stem + fingerprint
			if i := slices.IndexFunc(branches, func(b review.Branch) bool {
				return strings.HasSuffix(b.Name, "-"+fingerprint) ||
					b.Status != "rejected" && len(b.Name) == len(p.Branch) && strings.HasPrefix(b.Name, stem)
			}); i >= 0 {
				p.Branch, p.Status = branches[i].Name, branches[i].Status
			} else if opened++; job.maxOpen > 0 && len(awaiting)+opened > job.maxOpen {
				continue
			}
		}
		placed = append(placed, p)
	}
	return placed, nil
}

// branchStem returns a branch's name without its fingerprint.
func branchStem(p *recipes.Proposal) string {
	const longest = 60
	name := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(p.Recipe, "-"), "-")
	if name == "" { // it is in another script
		name = hex.EncodeToString([]byte(p.Recipe))
	}
	return BranchPrefix + string(p.Kind) + "-" + name[:min(len(name), longest)] + "-"
}

// commit makes one commit on each branch, for all its drafts.
func (l *Learner) commit(ctx context.Context, placed []Placed, author identity.Actor) error {
	byBranch := map[string][]*Placed{}
	for i := range placed {
		if p := &placed[i]; p.Status == Drafted {
			byBranch[p.Branch] = append(byBranch[p.Branch], p)
		}
	}
	for _, branch := range rules.Names(byBranch) {
		drafts := byBranch[branch]
		proposed, err := l.Gate.Propose(
			ctx,
			review.Proposal{Branch: branch, Message: message(drafts), Edit: func(current *rules.Policy) (*rules.Policy, error) {
				edited := current.Clone()
				for _, p := range drafts {
					if !p.Fits(edited) {
						return nil, fmt.Errorf("recipe %s was added or removed meanwhile; try again", p.Recipe)
					}
					p.Apply(edited)
				}
				return edited, nil
			}},
			author,
		)
		if err != nil {
			return err
		}
		for _, p := range drafts {
			p.Status, p.Commit = Proposed, proposed.Commit
		}
	}
	return nil
}

// message gives the evidence of as many proposals as a commit can hold.
func message(drafts []*Placed) string {
	const room = review.MaxMessageBytes - 200
	text := fmt.Sprintf("Learn %d changes to the recipes of team %s", len(drafts), drafts[0].Team)
	if len(drafts) == 1 {
		text = drafts[0].Title()
	}
	for i, p := range drafts {
		section := p.Evidence()
		if len(drafts) > 1 {
			section = p.Title() + "\n" + section
		}
		section = secrets.Redact(section)
		if len(text)+len(section) > room {
			return fmt.Sprintf("%s\n\nThe evidence for %d more does not fit here; `smctl learn --dry-run` prints it.", text, len(drafts)-i)
		}
		text += "\n\n" + section
	}
	return text
}
