package tools

import (
	"context"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops"
)

var readPrivatePaths = ops.Define(&Operations, "private-paths", ops.Operators, ops.NoKeys, (*Service).privatePaths)

// PrivatePaths returns what to hide from the programs that this process starts for an agent. keyFile may be "".
func PrivatePaths(ctx context.Context, client ops.Client, keyFile string) ([]string, error) {
	user, err := repository.FindUserFiles(keyFile)
	if err != nil {
		return nil, err
	}
	return readPrivatePaths.Do(ctx, client, user)
}

func (s *Service) privatePaths(ctx context.Context, _ *ops.Caller, user repository.UserFiles) ([]string, error) {
	s.Repo.AddUserFiles(user)
	return s.Repo.PrivatePaths(ctx)
}
