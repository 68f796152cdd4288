package dolt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// Change is the difference in one row. Old is nil if it was added, New if it was removed.
type Change struct {
	table    *table
	Old, New Row
}

// Changes is the difference between two commits, in order of table and key.
type Changes []Change

// Table returns the name of the row's table.
func (c *Change) Table() string { return c.table.name }

func (c *Change) keyCells() Row {
	if c.New != nil {
		return c.New[:c.table.keys]
	}
	return c.Old[:c.table.keys]
}

// Key returns the row's primary key. Its first cell names the entry that the row belongs to.
func (c *Change) Key() string { return strings.Join(c.keyCells(), " ") }

// Section returns the top-level key of the policy that the row belongs under, or "rules" or "grants".
func (c *Change) Section() string {
	if c.table.child {
		return c.table.columnName(0) + "s"
	}
	return c.table.name
}

// Entry returns the name of the team, user, tool or other entry that the row belongs to.
func (c *Change) Entry() string {
	if c.table.name == GovernanceTable {
		return ""
	}
	return c.keyCells()[0]
}

func (c Changes) sorted() Changes {
	slices.SortFunc(c, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.table.name, b.table.name), slices.Compare(a.keyCells(), b.keyCells()))
	})
	return c
}

// Touches reports whether some change is in the table.
func (c Changes) Touches(table string) bool {
	return slices.ContainsFunc(c, func(change Change) bool { return change.table.name == table })
}

// Only reports whether every change is in the table.
func (c Changes) Only(table string) bool {
	return !slices.ContainsFunc(c, func(change Change) bool { return change.table.name != table })
}

// Digest identifies the cells that change. People sign it, so it is a stored format.
func (c Changes) Digest() string {
	digest := sha256.New()
	for _, change := range c {
		fmt.Fprintf(digest, "%s %x %t %t", change.table.name, []string(change.keyCells()), change.Old != nil, change.New != nil)
		for i := change.table.keys; i < len(change.table.columns); i++ {
			if before, after := cellAt(change.Old, i), cellAt(change.New, i); before != after {
				fmt.Fprintf(digest, " %s=%x>%x", change.table.columnName(i), before, after)
			}
		}
		fmt.Fprintln(digest)
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func cellAt(row Row, i int) string {
	if row == nil {
		return ""
	}
	return row[i]
}

// PolicyChanges returns the row changes that turn one policy into another.
func PolicyChanges(from, to *rules.Policy) Changes {
	var changes Changes
	for _, t := range tables() {
		old := map[[2]string]Row{}
		keyOf := func(row Row) [2]string { return [2]string{row[0], row[t.keys-1]} }
		for _, row := range t.rows(from, to) {
			old[keyOf(row)] = row
		}
		for _, row := range t.rows(to, from) {
			if before := old[keyOf(row)]; !slices.Equal(before, row) {
				changes = append(changes, Change{table: t, Old: before, New: row})
			}
			delete(old, keyOf(row))
		}
		for _, row := range old {
			changes = append(changes, Change{table: t, Old: row, New: nil})
		}
	}
	return changes.sorted()
}

// GrantChanges returns the row changes that replace some grants with others.
func GrantChanges(from, to []rules.Grant) Changes {
	t := tableNamed(GrantsTable)
	byID := map[string]Change{}
	for i := range from {
		byID[from[i].ID] = Change{table: t, Old: rowOf(grantFields(&from[i]))}
	}
	for i := range to {
		byID[to[i].ID] = Change{table: t, Old: byID[to[i].ID].Old, New: rowOf(grantFields(&to[i]))}
	}
	var changes Changes
	for _, change := range byID {
		if !slices.Equal(change.Old, change.New) {
			changes = append(changes, change)
		}
	}
	return changes.sorted()
}

// AddedGrants returns the grants that the changes add, and whether that is all that they do.
func (c Changes) AddedGrants() (grants []rules.Grant, only bool) {
	for _, change := range c {
		var grant rules.Grant
		if change.table.name == GrantsTable && change.Old == nil && fill(grantFields(&grant), change.New) == nil {
			grants = append(grants, grant)
		}
	}
	return grants, len(grants) == len(c)
}

// Changes returns the rows that differ between two commits. A table or a schema
// that this release does not know is [ErrInvalid].
func (s *Store) Changes(ctx context.Context, from, to string) (changes Changes, err error) {
	if !isHash(from) || !isHash(to) {
		return nil, fmt.Errorf("commit %q or %q: %w", from, to, ErrNotFound)
	}
	err = s.with(ctx, func(q session) error {
		changes, err = q.changes(from, to)
		return err
	})
	return changes, err
}

func (q session) changes(from, to string) (Changes, error) {
	revisions := "'" + from + "', '" + to + "'"
	changed, err := q.changedTables(revisions)
	if err != nil {
		return nil, err
	}
	var changes Changes
	for _, t := range changed {
		err := q.eachRows("dolt_diff("+revisions+", '"+t.name+"')", t, []string{"from_", "to_"}, func(rows []Row) error {
			if !slices.Equal(rows[0], rows[1]) { // a row that only gained empty columns is the same
				changes = append(changes, Change{table: t, Old: rows[0], New: rows[1]})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return changes.sorted(), nil
}

// changedTables returns the tables that differ between two commits, if all are the policy's own.
func (q session) changedTables(revisions string) ([]*table, error) {
	var changed, altered []*table
	var before, after string
	var schemaChanged bool
	query := "SELECT from_table_name, to_table_name, schema_change FROM dolt_diff_summary(" + revisions + ")"
	err := q.each(query, nil, values(&before, &after, &schemaChanged), func() error {
		t := tableNamed(cmp.Or(after, before))
		comesOrGoes := t != nil && t.isLater && (before == "" || after == "")
		if t == nil || !comesOrGoes && (before != after || schemaChanged && t.later == 0) {
			return errAltered(cmp.Or(after, before))
		}
		changed = append(changed, t)
		if schemaChanged || comesOrGoes {
			altered = append(altered, t)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, t := range altered {
		known, err := q.differsOnlyByFormat(t, revisions)
		if err != nil {
			return nil, err
		}
		if !known {
			return nil, errAltered(t.name)
		}
	}
	return changed, nil
}

func errAltered(table string) error {
	return fmt.Errorf("%w: it adds, removes or alters the table %q; only the rows of the policy's tables may change", ErrInvalid, table)
}
