package grants

import (
	"context"

	"github.com/scopememory/scopememory/dolt/ledger"
	"github.com/scopememory/scopememory/proofs"
)

// shareUsage lets the session see what every session has added to a tool's limits. It must come before a decision that is recorded.
func (c *SessionState) shareUsage(tx *ledger.Tx, tool string) (err error) {
	window := c.LongestWindow(tool)
	if window == 0 {
		return nil
	}
	usage, err := tx.Usage(window)
	if err == nil {
		c.State.Usage = usage
	}
	return err
}

// Label gives a session's tree a label, for something that was no decided call. It is durable when this returns.
func (s *Service) Label(ctx context.Context, sessionID, label, cause string) error {
	return s.update(ctx, sessionID, func(tx *ledger.Tx, current *SessionState) error {
		if current.State.Labels().Has(label) {
			return nil
		}
		record := current.record()
		record.Label = &proofs.Label{Name: label, Cause: cause}
		return tx.Append(record)
	})
}
