package grants

import (
	"context"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// ReadUsage adds up from the ledger what has counted against limits within a window. The result is
// the caller's own. No call waits while it is read, so nothing may run on the strength of it.
func (s *Reader) ReadUsage(ctx context.Context, window rules.Duration) (*rules.Usage, error) {
	usage := new(rules.Usage)
	if window == 0 {
		return usage, nil
	}
	head, err := s.Store.Head(ctx)
	if err != nil {
		return nil, err
	}
	after, err := s.Store.LastBefore(ctx, s.Ledger.Now().Add(-window), head.Seq)
	if err != nil {
		return nil, err
	}
	return usage, s.Store.Scan(ctx, after, head.Seq, func(body []byte) error {
		record, err := proofs.Decode(body)
		if err == nil && record.Decision != nil {
			usage.Add(&record.Decision.Verdict, record.At)
		}
		return err
	})
}
