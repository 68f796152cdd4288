package dolt

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// eachRows reads a source that holds several versions of a table's rows side by side, each with
// a prefix before its columns' names. A version that is absent is nil.
func (q session) eachRows(source string, t *table, prefixes []string, visit func([]Row) error) error {
	result, err := q.conn.QueryContext(q.ctx, "SELECT * FROM "+source)
	if err != nil {
		return err
	}
	defer result.Close()
	names, err := result.Columns()
	if err != nil {
		return err
	}
	versions, targets, err := t.scanTargets(names, prefixes)
	if err != nil {
		return err
	}
	rows := make([]Row, len(prefixes))
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return err
		}
		for i, cells := range versions {
			rows[i] = rowOfCells(cells)
		}
		if err := visit(rows); err != nil {
			return err
		}
	}
	return result.Err()
}

// scanTargets returns the cells of each version of a row, and where each of a result's columns is to be scanned.
func (t *table) scanTargets(names, prefixes []string) (versions [][]sql.NullString, targets []any, err error) {
	targets = make([]any, len(names))
	for i := range targets {
		targets[i] = new(any)
	}
	for _, prefix := range prefixes {
		cells := make([]sql.NullString, len(t.columns))
		for i := range cells {
			at := slices.Index(names, prefix+t.columnName(i))
			if at >= 0 {
				targets[at] = &cells[i]
			} else if i < t.original() {
				return nil, nil, fmt.Errorf("%w: the table %s lacks the column %s", ErrInvalid, t.name, t.columnName(i))
			}
		}
		versions = append(versions, cells)
	}
	return versions, targets, nil
}

func rowOfCells(cells []sql.NullString) Row {
	if !cells[0].Valid {
		return nil
	}
	row := make(Row, len(cells))
	for i := range cells {
		row[i] = cells[i].String
	}
	return row
}

// columnsOf returns the names of a query's columns.
func (q session) columnsOf(query string) ([]string, error) {
	result, err := q.conn.QueryContext(q.ctx, query)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	return result.Columns()
}

// maxBatch bounds the rows of one statement.
const maxBatch = 500

func placeholders(rows, columns int) string {
	row := "(" + strings.Repeat("?,", columns-1) + "?)"
	return strings.Repeat(row+",", rows-1) + row
}

// write applies row changes to the session's working set, in a transaction that it leaves open.
func (q session) write(changes Changes) error {
	stored := map[*table][]Row{}
	for _, change := range changes {
		if change.New != nil {
			stored[change.table] = append(stored[change.table], change.New)
		}
	}
	widths := map[*table]int{}
	for t, rows := range stored {
		width, err := q.makeRoom(t, rows) // first, since a change of schema would end the transaction
		if err != nil {
			return fmt.Errorf("adding columns to %s: %w", t.name, err)
		}
		widths[t] = width
	}
	if err := q.exec("START TRANSACTION"); err != nil {
		return err
	}
	for _, change := range changes {
		if change.New != nil {
			continue
		}
		if err := q.deleteRow(change.table, change.keyCells()); err != nil {
			return err
		}
	}
	for t, rows := range stored {
		if err := q.replaceRows(t, rows, widths[t]); err != nil {
			return fmt.Errorf("writing %s: %w", t.name, err)
		}
	}
	return nil
}

func (q session) deleteRow(t *table, key Row) error {
	where := strings.Join(t.columnNames("")[:t.keys], " = ? AND ") + " = ?"
	return q.exec("DELETE FROM `"+t.name+"` WHERE "+where, appendTexts(nil, key)...)
}

// replaceRows stores the first cells of each row, as many as the table has columns.
func (q session) replaceRows(t *table, rows []Row, width int) error {
	for batch := range slices.Chunk(rows, maxBatch) {
		var cells []any
		for _, row := range batch {
			cells = t.appendCells(cells, row[:width])
		}
		if err := q.exec("REPLACE INTO `"+t.name+"` VALUES "+placeholders(len(batch), width), cells...); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) appendCells(args []any, row Row) []any {
	for i, cell := range row {
		if cell == "" && i >= t.original() {
			args = append(args, nil)
		} else {
			args = append(args, cell)
		}
	}
	return args
}

func appendTexts(args []any, texts []string) []any {
	for _, text := range texts {
		args = append(args, text)
	}
	return args
}
