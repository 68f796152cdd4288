package dolt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dolthub/dolt/go/libraries/doltcore/doltdb"
	"github.com/dolthub/dolt/go/store/prolly"
	"github.com/dolthub/dolt/go/store/prolly/tree"
	"github.com/dolthub/dolt/go/store/val"
	gms "github.com/dolthub/go-mysql-server/sql"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// The columns of the records table, in its order, and how Dolt stores each.
var (
	recordColumnNames = []string{"seq", "subject", "kind", "at_ms", "tool", "decision", "decisions", "body", "hash"}
	recordEncodings   = []val.Encoding{
		val.Uint64Enc,
		val.StringEnc,
		val.StringEnc,
		val.Int64Enc,
		val.StringEnc,
		val.StringEnc,
		val.Uint64Enc,
		val.BytesAdaptiveEnc,
		val.ByteStringEnc,
	}
)

// Scan visits the bodies of the records after one position and through another, in order.
// The visitor may keep them, must not change them, and may call the store.
func (s *Store) Scan(ctx context.Context, after, through uint64, visit func(body []byte) error) error {
	return s.scan(ctx, session.selectBodies, after+1, through, func(row *proofs.Row) error { return visit(row.Body) })
}

// Rows is Scan with all the columns, from one position through another. It expects nothing of the positions,
// since it serves to check them. The visitor may keep a copy of a row, but not the pointer.
// It refuses a ledger in which other queries would not see these rows.
func (s *Store) Rows(ctx context.Context, from, through uint64, visit func(*proofs.Row) error) error {
	if err := s.withLedger(ctx, session.refuseViews); err != nil {
		return err
	}
	return s.scan(ctx, session.selectRows, from, through, visit)
}

// refuseViews looks for a view with the name of a table. Dolt allows that, and queries then read the view.
func (q session) refuseViews() error {
	var name, kind string
	return q.each("SHOW FULL TABLES FROM ledger", nil, values(&name, &kind), func() error {
		if kind == "VIEW" && (strings.EqualFold(name, "records") || strings.EqualFold(name, "sessions")) {
			return rules.Refusef("a view poses as the ledger's table %s; drop the view with `dolt sql`", name)
		}
		return nil
	})
}

// pageReader appends the rows from one position through another to an empty page, at most pageSize of them.
type pageReader func(q session, page []proofs.Row, from, through uint64) ([]proofs.Row, error)

// scan reads a server with the given SQL, and an embedded ledger with none.
func (s *Store) scan(ctx context.Context, read pageReader, from, through uint64, visit func(*proofs.Row) error) error {
	if !s.shared {
		read = session.storedRows
	}
	var page []proofs.Row
	for pages := 1; from <= through; pages++ {
		s.scanned(pages)
		err := s.withLedger(ctx, func(q session) (err error) {
			page, err = read(q, page[:0], from, through)
			return err
		})
		for i := 0; err == nil && i < len(page); i++ {
			err = visit(&page[i])
		}
		if err != nil || len(page) < pageSize || page[pageSize-1].Seq == through {
			return err
		}
		from = page[pageSize-1].Seq + 1
	}
	return nil
}

func pageQuery(columns string, from, through uint64) string {
	return fmt.Sprintf(
		"SELECT %s FROM ledger.records WHERE seq >= %d AND seq <= %d ORDER BY seq LIMIT %d",
		columns,
		from,
		through,
		pageSize,
	)
}

func (q session) selectBodies(page []proofs.Row, from, through uint64) ([]proofs.Row, error) {
	var r proofs.Row
	err := q.each(pageQuery("seq, body", from, through), nil, values(&r.Seq, &r.Body), func() error {
		page = append(page, r)
		return nil
	})
	return page, err
}

func (q session) selectRows(page []proofs.Row, from, through uint64) ([]proofs.Row, error) {
	var r proofs.Row
	var hash []byte
	targets := values(&r.Seq, &r.Subject, &r.Kind, &r.At, &r.Tool, &r.Outcome, &r.Decisions, &r.Body, &hash)
	err := q.each(pageQuery(strings.Join(recordColumnNames, ", "), from, through), nil, targets, func() error {
		clear(r.Hash[copy(r.Hash[:], hash):])
		page = append(page, r)
		return nil
	})
	return page, err
}

// storedRows is selectRows in under half the time. The rows' texts and bodies are parts of Dolt's own pages.
func (q session) storedRows(page []proofs.Row, from, through uint64) ([]proofs.Row, error) {
	err := q.withLedgerTable("records", func(ctx *gms.Context, table *doltdb.Table) (*doltdb.Table, error) {
		stored, err := recordsTree(ctx, table)
		if err != nil {
			return nil, err
		}
		rows, err := rowsFrom(ctx, stored, from)
		for err == nil && len(page) < pageSize {
			var row proofs.Row
			row, err = nextRow(ctx, stored, rows)
			if err != nil || row.Seq > through {
				break
			}
			page = append(page, row)
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		return nil, err
	})
	return page, err
}

// recordsTree returns the table's rows, if they are laid out as nextRow reads them.
func recordsTree(ctx context.Context, table *doltdb.Table) (prolly.Map, error) {
	layout, err := table.GetSchema(ctx)
	if err != nil {
		return prolly.Map{}, err
	}
	stored, err := treeOf(table.GetRowData(ctx))
	if err != nil {
		return prolly.Map{}, err
	}
	names := slices.Concat(layout.GetPKCols().GetColumnNames(), layout.GetNonPKCols().GetColumnNames())
	types := slices.Concat(stored.KeyDesc().Types, stored.ValDesc().Types)
	// A ledger that an older Dolt server made has every body apart from its row.
	fits := func(t val.Type, want val.Encoding) bool {
		return t.Enc == want || t.Enc == val.BytesAddrEnc && want == val.BytesAdaptiveEnc
	}
	if stored.KeyDesc().Count() != 1 || !slices.Equal(names, recordColumnNames) || !slices.EqualFunc(types, recordEncodings, fits) {
		return prolly.Map{}, rules.Refusef("the columns of the ledger's table records were altered; restore a backup")
	}
	return stored, nil
}

func rowsFrom(ctx context.Context, stored prolly.Map, seq uint64) (prolly.MapIter, error) {
	// Dolt's iterator does not notice a start past the last key.
	if last := stored.LastKey(ctx); last == nil || seqOf(stored, last) < seq {
		return nil, io.EOF
	}
	builder := val.NewTupleBuilder(stored.KeyDesc(), stored.NodeStore())
	builder.PutUint64(0, seq)
	start, err := builder.Build(ctx, stored.Pool())
	if err != nil {
		return nil, err
	}
	return stored.IterKeyRange(ctx, start, nil)
}

func seqOf(stored prolly.Map, key val.Tuple) uint64 {
	seq, _ := stored.KeyDesc().GetUint64(0, key)
	return seq
}

func nextRow(ctx context.Context, stored prolly.Map, rows prolly.MapIter) (row proofs.Row, err error) {
	key, cells, err := rows.Next(ctx)
	if err != nil {
		return row, err
	}
	types := stored.ValDesc()
	at, _ := types.GetInt64(2, cells)
	outcome, _ := types.GetString(4, cells)
	hash, _ := types.GetBytes(7, cells)
	row.Subject, _ = types.GetString(0, cells)
	row.Kind, _ = types.GetString(1, cells)
	row.Tool, _ = types.GetString(3, cells)
	row.Decisions, _ = types.GetUint64(5, cells)
	row.Seq, row.At, row.Outcome = seqOf(stored, key), rules.Time(at), rules.Outcome(outcome)
	copy(row.Hash[:], hash)
	body, err := tree.GetField(ctx, types, 6, cells, stored.NodeStore())
	if err == nil { // a long body is stored apart
		row.Body, _, err = gms.Unwrap[[]byte](ctx, body)
	}
	return row, err
}
