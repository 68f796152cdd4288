package dolt

import (
	"context"
	"fmt"

	"github.com/scopememory/scopememory/proofs"
)

// Rows visits, in order, every row of the records table from one position through another,
// with all its columns. It expects nothing of the positions, since it serves to check them.
func (s *Store) Rows(ctx context.Context, from, through uint64, visit func(*proofs.Row) error) error {
	for pages := 1; ; pages++ {
		s.scanned(pages)
		query := fmt.Sprintf("SELECT seq, subject, kind, at_ms, tool, decision, decisions, body, hash FROM ledger.records "+
			"WHERE seq >= %d AND seq <= %d ORDER BY seq LIMIT %d", from, through, pageSize)
		var page []proofs.Row
		var r proofs.Row
		var hash []byte
		err := s.with(ctx, func(q session) error {
			return q.each(query, nil, values(&r.Seq, &r.Subject, &r.Kind, &r.At, &r.Tool, &r.Outcome, &r.Decisions, &r.Body, &hash), func() error {
				clear(r.Hash[copy(r.Hash[:], hash):])
				page = append(page, r)
				return nil
			})
		})
		for i := 0; err == nil && i < len(page); i++ {
			err = visit(&page[i])
		}
		if err != nil || len(page) < pageSize || r.Seq == through {
			return err
		}
		from = r.Seq + 1
	}
}
