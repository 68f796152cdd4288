package upkeep

import (
	"context"
	"errors"

	"github.com/scopememory/scopememory/internal/ops"
)

// Collected is the disk space that the databases took before and after.
type Collected struct {
	Before int64 `json:"bytes_before"`
	After  int64 `json:"bytes_after"`
}

func (s *Service) collect(ctx context.Context, _ *ops.Caller, _ ops.None) (result Collected, err error) {
	if s.Repo.Store.Shared() {
		return Collected{}, errors.New("the repository is on a dolt sql-server, which collects its own garbage")
	}
	result.Before, err = s.Repo.Store.DiskUse()
	if err == nil {
		_, err = s.Repo.Store.Collect(ctx, 0)
	}
	if err == nil {
		result.After, err = s.Repo.Store.DiskUse()
	}
	return result, err
}
