package audit

import (
	"context"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/ops"
)

// QueryRequest is a statement, and the branch or commit whose policy it reads. That defaults to main.
type QueryRequest struct{ Statement, Ref string }

func (s *Service) query(ctx context.Context, _ *ops.Caller, r QueryRequest) (*dolt.Result, error) {
	main, err := s.Repo.Gate.Main.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	commit := main.Commit
	if r.Ref != "" && r.Ref != dolt.Main { // which need not hold a valid policy
		commit, err = s.Repo.Store.Resolve(ctx, r.Ref)
		if err != nil {
			return nil, err
		}
	}
	return s.Repo.Store.Query(ctx, commit, r.Statement)
}
