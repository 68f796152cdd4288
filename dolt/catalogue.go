package dolt

import (
	"context"
	"errors"
	"fmt"
)

// SameTools reports whether two commits have the same tools. It reads no rows.
func (s *Store) SameTools(ctx context.Context, a, b string) (same bool, err error) {
	if !isHash(a) || !isHash(b) {
		return false, fmt.Errorf("commit %.40q or %.40q: %w", a, b, ErrNotFound)
	}
	err = s.with(ctx, func(q session) error {
		err := q.one("SELECT data_change FROM dolt_diff_summary('"+a+"', '"+b+"', 'tools')", nil, new(bool))
		same = errors.Is(err, ErrNotFound)
		if same {
			return nil
		}
		return err
	})
	return same, err
}
