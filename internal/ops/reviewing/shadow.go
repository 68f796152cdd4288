package reviewing

import (
	"context"
	"errors"
	"fmt"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/review"
)

// ShadowRequest starts or stops deciding live calls under a proposal.
type ShadowRequest struct {
	Branch string
	Stop   bool
}

// shadow returns the findings so far.
func (s *Service) shadow(ctx context.Context, _ *ops.Caller, request ShadowRequest) (*replay.ShadowReport, error) {
	shadows := s.Gate.Shadows
	if shadows == nil {
		return nil, errors.New(
			"only a running daemon sees live calls; start one with `smctl serve`, or try `smctl replay` on recorded calls",
		)
	}
	if request.Stop {
		if err := shadows.Stop(ctx, request.Branch); err != nil {
			return nil, err
		}
	}
	r, err := s.Gate.Inspect(ctx, request.Branch)
	if err != nil {
		return nil, err
	}
	if r.Kind != review.KindProposal {
		return nil, fmt.Errorf("%s changes no policy, so there is nothing to shadow; see `smctl diff %[1]s`", request.Branch)
	}
	if !request.Stop {
		if err := r.Unmergeable(); err != nil {
			return nil, err
		}
		if err := shadows.Start(ctx, r); err != nil {
			return nil, err
		}
	}
	findings, err := s.Gate.ShadowOf(ctx, r)
	if err == nil && findings == nil {
		err = fmt.Errorf("%s has not been shadowed since it last changed; start with `smctl shadow %[1]s`", request.Branch)
	}
	return findings, err
}
