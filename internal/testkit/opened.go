package testkit

import (
	"context"
	"errors"
	"log/slog"

	"github.com/scopememory/scopememory/internal/advice"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/ops/local"
)

// Opened is a repository with its services at hand.
type Opened struct {
	*repository.Repository
	*authority.Authority
	*advice.Advisers
	Table *ops.Table
}

// Open opens the repository in a folder.
func Open(ctx context.Context, dir string) (*Opened, error) {
	repo, err := repository.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	return assemble(ctx, repo)
}

// OpenBeside opens a repository as a daemon would: on a server, beside whoever else has it open.
func OpenBeside(ctx context.Context, dir string) (*Opened, error) {
	repo, err := repository.OpenToServe(ctx, dir)
	if err != nil {
		return nil, err
	}
	return assemble(ctx, repo)
}

func assemble(ctx context.Context, repo *repository.Repository) (*Opened, error) {
	auth, err := authority.New(ctx, repo, "")
	if err != nil {
		return nil, errors.Join(err, repo.Close())
	}
	parts := local.NewParts(repo, nil, nil, slog.New(slog.DiscardHandler))
	return &Opened{Repository: repo, Authority: auth, Advisers: parts.Advisers, Table: parts.Table(auth)}, nil
}

// Of returns the services of a running daemon.
func Of(d *daemon.Daemon) *Opened {
	return &Opened{Repository: d.Repo, Authority: d.Authority, Advisers: d.Advisers, Table: d.Table(d.Authority)}
}
