package dolt

import "errors"

// tableAt is the SQL for a table's rows at a commit, with "to_" before each column's
// name. It is their difference from the empty commit before the first, because other
// ways can be made to lie without any commit: a view in the working set stands in for
// a table AS OF a commit, and a branch named as the hash in capitals for `policy/<hash>`.
func tableAt(first, commit, table string) string {
	return "dolt_diff('" + first + "~1', '" + commit + "', '" + table + "')"
}

// queryTable puts a table's rows at a commit into a draft.
func (q session) queryTable(d *draft, t *table, first, commit string) error {
	if t.isLater {
		err := q.one("SELECT data_change FROM dolt_diff_summary('"+first+"~1', '"+commit+"') WHERE to_table_name = ?",
			values(t.name), new(bool))
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return q.eachRows(tableAt(first, commit, t.name), t, []string{"to_"}, func(rows []Row) error {
		return d.change(Change{table: t, New: rows[0]})
	})
}
