package dolt

import "context"

// The held table keeps short-lived values that must stay out of history, such
// as the sealed arguments of a request for one call.
const heldSchema = "CREATE TABLE IF NOT EXISTS held (id VARCHAR(160) PRIMARY KEY, value LONGBLOB NOT NULL)"

// Hold keeps a value outside history until it is dropped.
func (s *Store) Hold(ctx context.Context, id string, value []byte) error {
	return s.write(ctx, "REPLACE INTO ledger.held VALUES (?, ?)", id, value)
}

// Held returns a held value, or ErrNotFound.
func (s *Store) Held(ctx context.Context, id string) (value []byte, err error) {
	err = s.with(ctx, func(q session) error { return q.one("SELECT value FROM ledger.held WHERE id = ?", values(id), &value) })
	return value, err
}

// Drop forgets a held value, if there is one.
func (s *Store) Drop(ctx context.Context, id string) error {
	return s.write(ctx, "DELETE FROM ledger.held WHERE id = ?", id)
}
