package dolt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/dolt/go/libraries/doltcore/doltdb"
	"github.com/dolthub/dolt/go/libraries/doltcore/sqle/dsess"
	"github.com/dolthub/dolt/go/store/hash"
	"github.com/dolthub/dolt/go/store/prolly"
	"github.com/dolthub/dolt/go/store/prolly/tree"
	"github.com/dolthub/dolt/go/store/val"
	gms "github.com/dolthub/go-mysql-server/sql"
)

// tableAt is the SQL for a table's rows at a commit, with "to_" before each column's
// name. It is their difference from the empty commit before the first, because other
// ways can be made to lie without any commit: a view in the working set stands in for
// a table AS OF a commit, and a branch named as the hash in capitals for `policy/<hash>`.
func tableAt(first, commit, table string) string {
	return "dolt_diff('" + first + "~1', '" + commit + "', '" + table + "')"
}

// queryTable puts a table's rows at a commit into a draft.
func (q session) queryTable(d *draft, t *table, first, commit string) error {
	return q.eachRows(tableAt(first, commit, t.name), t, []string{"to_"}, func(rows []Row) error {
		return d.change(Change{table: t, New: rows[0]})
	})
}

// scanTable is queryTable for embedded Dolt, in a fraction of the time. It finds
// the commit by its hash alone, so nothing can stand in for it.
func (q session) scanTable(d *draft, t *table, commit string) error {
	return q.inEngine(func(ctx *gms.Context) error {
		stored, err := policyTree(ctx, t, commit)
		if err != nil {
			return err
		}
		if count, err := stored.Count(); err == nil && t.reserve != nil {
			t.reserve(d, count)
		}
		pairs, err := stored.IterAll(ctx)
		if err != nil {
			return err
		}
		width := t.keys + stored.ValDesc().Count()
		for row := make(Row, len(t.columns)); ; {
			key, value, err := pairs.Next(ctx)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				err = cmp.Or(
					readCells(ctx, stored, stored.KeyDesc(), key, row[:t.keys]),
					readCells(ctx, stored, stored.ValDesc(), value, row[t.keys:width]),
				)
			}
			if err == nil {
				err = d.change(Change{table: t, New: row})
			}
			if err != nil {
				return err
			}
		}
	})
}

// policyTree returns a table's rows at a commit, as Dolt stores them.
func policyTree(ctx *gms.Context, t *table, commit string) (none prolly.Map, err error) {
	database, found := dsess.DSessFromSess(ctx.Session).GetDoltDB(ctx, "policy")
	if !found {
		return none, errors.New("the policy database is missing")
	}
	stored, err := database.ReadCommit(ctx, hash.Parse(commit))
	if err != nil || stored.Commit == nil {
		return none, cmp.Or(err, ErrNotFound)
	}
	root, err := stored.Commit.GetRootValue(ctx)
	if err != nil {
		return none, err
	}
	table, found, err := root.GetTable(ctx, doltdb.TableName{Name: t.name})
	if err != nil || !found {
		return none, cmp.Or(err, fmt.Errorf("%w: the table is missing", ErrInvalid))
	}
	layout, err := table.GetSchema(ctx)
	if err != nil {
		return none, err
	}
	keys, others := layout.GetPKCols().GetColumnNames(), layout.GetNonPKCols().GetColumnNames()
	sameName := func(name, column string) bool { return strings.HasPrefix(column, name+" ") }
	width := min(max(len(keys)+len(others), t.original()), len(t.columns))
	if len(keys) != t.keys || !slices.EqualFunc(slices.Concat(keys, others), t.columns[:width], sameName) {
		return none, fmt.Errorf("%w: the table's columns were altered", ErrInvalid)
	}
	return treeOf(table.GetRowData(ctx))
}

// readCells gives a tuple's fields the text that SQL would.
func readCells(ctx *gms.Context, stored prolly.Map, types *val.TupleDesc, tuple val.Tuple, cells Row) error {
	for i := range cells {
		field, err := tree.GetField(ctx, types, i, tuple, stored.NodeStore())
		if err == nil {
			field, err = gms.UnwrapAny(ctx, field) // long text is stored apart
		}
		if err != nil {
			return err
		}
		switch field := field.(type) {
		case nil: // only a later column can be NULL
			cells[i] = ""
		case string:
			cells[i] = field
		case int8:
			cells[i] = strconv.Itoa(int(field))
		case int32:
			cells[i] = strconv.Itoa(int(field))
		default:
			return fmt.Errorf("%w: a column holds a %T", ErrInvalid, field)
		}
	}
	return nil
}
