package dolt

import (
	"context"
	"fmt"

	"github.com/dolthub/dolt/go/libraries/doltcore/doltdb"
	"github.com/dolthub/dolt/go/libraries/doltcore/doltdb/durable"
	"github.com/dolthub/dolt/go/libraries/doltcore/schema"
	"github.com/dolthub/dolt/go/libraries/doltcore/sqle/index"
	"github.com/dolthub/dolt/go/store/prolly"
	"github.com/dolthub/dolt/go/store/prolly/tree"
	"github.com/dolthub/dolt/go/store/val"
	gms "github.com/dolthub/go-mysql-server/sql"
)

// storedRow is an entry in one of a table's trees: the primary one, or an index.
type storedRow struct{ key, value val.Tuple }

// bulkInsert is insertBySQL for an embedded ledger. It gives the very same table in a fraction of the time.
// The first cell of a row is its key, and all must fit their columns, as CheckRecord sees to.
func (q session) bulkInsert(name string, rows [][]any) error {
	return q.withLedgerTable(name, func(ctx *gms.Context, table *doltdb.Table) (*doltdb.Table, error) {
		layout, err := table.GetSchema(ctx)
		if err != nil {
			return nil, err
		}
		if columns := layout.GetAllCols().Size(); columns != len(rows[0]) {
			return nil, fmt.Errorf("the ledger's table %s was altered: it has %d columns, and must have %d", name, columns, len(rows[0]))
		}
		primary, err := treeOf(table.GetRowData(ctx))
		if err != nil {
			return nil, err
		}
		encoded, err := encodeRows(ctx, layout, primary, rows)
		if err != nil {
			return nil, err
		}
		for _, definition := range layout.Indexes().AllIndexes() {
			if table, err = addToIndex(ctx, name, table, layout, definition, encoded); err != nil {
				return nil, err
			}
		}
		grown, err := withRows(ctx, primary, encoded)
		if err != nil {
			return nil, err
		}
		return table.UpdateRows(ctx, grown)
	})
}

func treeOf(stored durable.Index, err error) (prolly.Map, error) {
	if err != nil {
		return prolly.Map{}, err
	}
	return durable.ProllyMapFromIndex(stored)
}

func encodeRows(ctx context.Context, layout schema.Schema, primary prolly.Map, rows [][]any) (encoded []storedRow, err error) {
	encoder := func(types *val.TupleDesc) func([]any) (val.Tuple, error) {
		builder := val.NewTupleBuilder(types, primary.NodeStore()).WithMaxRowSize(layout.GetTargetRowSize())
		return func(cells []any) (val.Tuple, error) {
			for field, cell := range cells {
				if err := tree.PutField(ctx, primary.NodeStore(), builder, field, cell); err != nil {
					return nil, err
				}
			}
			return builder.Build(ctx, primary.Pool())
		}
	}
	key, value := encoder(primary.KeyDesc()), encoder(primary.ValDesc())
	encoded = make([]storedRow, len(rows))
	for i, cells := range rows {
		if encoded[i].key, err = key(cells[:1]); err != nil {
			return nil, err
		}
		if encoded[i].value, err = value(cells[1:]); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

func addToIndex(
	ctx *gms.Context,
	name string,
	table *doltdb.Table,
	layout schema.Schema,
	definition schema.Index,
	rows []storedRow,
) (*doltdb.Table, error) {
	secondary, err := treeOf(table.GetIndexRowData(ctx, definition.Name()))
	if err != nil {
		return nil, err
	}
	keys, err := index.NewSecondaryKeyBuilder(ctx, name, layout, definition, secondary.KeyDesc(), secondary.Pool(), secondary.NodeStore())
	if err != nil {
		return nil, err
	}
	entries := make([]storedRow, len(rows))
	for i, row := range rows {
		entries[i].value = val.EmptyTuple
		if entries[i].key, err = keys.SecondaryKeyFromRow(ctx, row.key, row.value); err != nil {
			return nil, err
		}
	}
	grown, err := withRows(ctx, secondary, entries)
	if err != nil {
		return nil, err
	}
	return table.SetIndexRows(ctx, definition.Name(), grown)
}

// withRows returns a tree with rows added. It is ErrConflict if one would replace another.
func withRows(ctx context.Context, before prolly.Map, rows []storedRow) (durable.Index, error) {
	edits := before.Mutate()
	for _, row := range rows {
		if err := edits.Put(ctx, row.key, row.value); err != nil {
			return nil, err
		}
	}
	after, err := edits.Map(ctx)
	if err != nil {
		return nil, err
	}
	had, err := before.Count()
	if has, _ := after.Count(); err == nil && has != had+len(rows) {
		err = fmt.Errorf("a row's place is taken: %w", ErrConflict)
	}
	return durable.IndexFromProllyMap(after), err
}
