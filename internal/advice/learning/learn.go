package learning

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// Job says what to learn from, and where the proposals go.
type Job struct {
	Team string `json:"team"`
	// Branch takes every proposal but promotions. If it is empty, each gets a branch of its own.
	Branch string `json:"branch,omitzero"`
	// Since is how far back the ledger is read; zero means DefaultWindow.
	Since rules.Duration `json:"since,omitzero"`
	// MinUsers can only raise the policy's default.
	MinUsers    int  `json:"min_users,omitzero"`
	MinSessions int  `json:"min_sessions,omitzero"`
	DryRun      bool `json:"dry_run,omitzero"`
	// Recorded, if set, takes the ledger's place.
	Recorded *Recorded `json:"recorded,omitzero"`

	// maxOpen, if set, stops the job once that many of the learner's branches await review.
	maxOpen int
}

// Result is what a job learned, and what became of it.
type Result struct {
	Sessions  int      `json:"sessions"`
	Proposals []Placed `json:"proposals"`
	Notes     []string `json:"notes"`
}

// Placed is a proposal and its branch.
type Placed struct {
	recipes.Proposal
	Branch string `json:"branch"`
	// Status is "proposed", "drafted" in a dry run, or that of the branch that holds the change already.
	Status string `json:"status"`
	Commit string `json:"commit,omitzero"`
}

// Learner proposes recipes in one repository.
type Learner struct {
	Gate *review.Gate
	// Memory adds to the evidence on each proposal.
	Memory *memory.Service
	// Describe, if set, gives a new recipe a lower-case name and a description before it is committed.
	Describe func(context.Context, *recipes.Proposal) (name, summary string, err error)
}

// base returns the policy that a job builds on: its branch's, or else main's.
func (l *Learner) base(ctx context.Context, branch string) (*rules.Snapshot, error) {
	main, err := l.Gate.Main.Refresh(ctx)
	if err != nil || branch == "" {
		return main, err
	}
	head, err := l.Gate.Store.BranchHead(ctx, branch)
	if errors.Is(err, dolt.ErrNotFound) {
		return main, nil
	} else if err != nil {
		return nil, err
	}
	return l.Gate.Store.Snapshot(ctx, head)
}

// Learn runs a job, and commits its proposals in the author's name.
func (l *Learner) Learn(ctx context.Context, job Job, author identity.Actor, now rules.Time) (Result, error) {
	base, err := l.base(ctx, job.Branch)
	if err != nil {
		return Result{}, err
	}
	if err := base.Policy.CheckTeam(job.Team); err != nil {
		return Result{}, err
	}
	options := recipes.Options{Team: job.Team, MinSessions: job.MinSessions, Home: os.Getenv("HOME"), Now: now}
	var runs []*recipes.Run
	if job.Recorded != nil {
		runs = job.Recorded.runs(base.Engine, job.Team)
	} else {
		options.MinUsers = max(job.MinUsers, recipes.MinUsersFor(base.Policy))
		filter := proofs.SessionFilter{Teams: []string{job.Team}, Since: now.Add(-cmp.Or(job.Since, DefaultWindow))}
		if err := Runs(ctx, l.Gate.Store, filter, now, func(run *recipes.Run) { runs = append(runs, run) }); err != nil {
			return Result{}, err
		}
	}
	lesson := recipes.Learn(base.Engine, runs, options)
	for i := range lesson.Proposals {
		if err := l.Memory.Cite(ctx, &lesson.Proposals[i]); err != nil {
			return Result{}, err
		}
	}
	placed, err := l.place(ctx, &job, lesson.Proposals)
	lesson.Notes = append(lesson.Notes, l.describe(ctx, base.Policy, placed)...)
	if err == nil && !job.DryRun {
		err = l.commit(ctx, placed, author)
	}
	return Result{Sessions: lesson.Sessions, Proposals: placed, Notes: lesson.Notes}, err
}
