package mirror

import (
	"context"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/review/github"
)

// SyncedPulls is what a pass did, and what it could not.
type SyncedPulls struct {
	Actions []github.Action `json:"actions"`
	Error   string          `json:"error,omitzero"`
}

func (s *Service) syncPulls(ctx context.Context, _ *ops.Caller, _ ops.None) (synced SyncedPulls, err error) {
	mirror, err := s.Mirror()
	if err != nil {
		return synced, err
	}
	synced.Actions, err = mirror.Sync(ctx)
	if err != nil {
		synced.Error = err.Error()
	}
	return synced, nil
}

// OpenedPull is a branch's pull request.
type OpenedPull struct {
	Branch string `json:"branch"`
	URL    string `json:"url"`
}

func (s *Service) openPull(ctx context.Context, _ *ops.Caller, branch string) (OpenedPull, error) {
	mirror, err := s.Mirror()
	if err != nil {
		return OpenedPull{}, err
	}
	url, err := mirror.Open(ctx, branch)
	return OpenedPull{branch, url}, err
}

func (s *Service) pullStatus(ctx context.Context, _ *ops.Caller, _ ops.None) (*github.Status, error) {
	mirror, err := s.Mirror()
	if err != nil {
		return nil, err
	}
	return mirror.Status(ctx)
}
