package grants

import (
	"context"

	"github.com/scopememory/scopememory/internal/core/broker"
	"github.com/scopememory/scopememory/rules"
)

// Lease records the use of a credential by a call that was allowed, and returns the lease's id once it is durable.
func (s *Service) Lease(ctx context.Context, credential string, allowed *Result) (string, error) {
	lease, err := broker.NewLease(credential, allowed.Session, allowed.Tool, allowed.Proof, allowed.Verdict)
	if err != nil {
		return "", err
	}
	return lease.ID, s.Ledger.Record(ctx, rules.RootOf(allowed.Session.ID), broker.LeaseEvent, lease)
}
