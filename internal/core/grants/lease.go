package grants

import (
	"context"

	"github.com/scopememory/scopememory/internal/core/broker"
	"github.com/scopememory/scopememory/rules"
)

// Lease records the use of a credential by a call that is paid for, and returns the lease's id once it is durable.
func (s *Service) Lease(
	ctx context.Context,
	credential string,
	session *rules.Session,
	tool, proof string,
	verdict rules.Verdict,
) (string, error) {
	lease, err := broker.NewLease(credential, session, tool, proof, verdict)
	if err != nil {
		return "", err
	}
	return lease.ID, s.Ledger.Record(ctx, rules.RootOf(session.ID), broker.LeaseEvent, lease)
}
