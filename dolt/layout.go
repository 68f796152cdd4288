package dolt

import (
	"fmt"
	"slices"
	"strings"
)

// A later format adds tables, and columns to tables, and changes nothing else. Such columns are NULL wherever
// they are empty, so a row reads and signs the same with them as without. A table of format 1
// gains them in the first commit that fills one, which leaves old commits and open branches valid.

// withLater returns the table with columns that format 1 lacks. Spell their types as SHOW CREATE TABLE does.
func (t *table) withLater(columns ...string) *table {
	t.columns = append(t.columns, columns...)
	t.later = len(columns)
	return t
}

// original is the number of columns that the table has in every format.
func (t *table) original() int { return len(t.columns) - t.later }

// definition returns a column as CREATE TABLE takes it.
func (t *table) definition(i int) string {
	name, columnType, _ := strings.Cut(t.columns[i], " ")
	if i < t.original() {
		columnType += " NOT NULL"
	}
	return "`" + name + "` " + columnType
}

func (t *table) schema() string {
	definitions := make([]string, len(t.columns))
	for i := range definitions {
		definitions[i] = t.definition(i)
	}
	key := strings.Join(t.columnNames("")[:t.keys], ", ")
	return fmt.Sprintf("CREATE TABLE `%s` (%s, PRIMARY KEY (%s))", t.name, strings.Join(definitions, ", "), key)
}

// makeRoom adds a later table to the working set, or the later columns that its table lacks, if some row
// fills one. It returns how many columns the table then has.
func (q session) makeRoom(t *table, rows []Row) (int, error) {
	if t.isLater {
		return len(t.columns), q.exec(strings.Replace(t.schema(), "CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1))
	}
	if t.later == 0 {
		return len(t.columns), nil
	}
	present, err := q.columnsOf("SELECT * FROM `" + t.name + "` LIMIT 0")
	if err != nil {
		return 0, err
	}
	width := min(len(present), len(t.columns))
	overflows := func(row Row) bool { return strings.Join(row[width:], "") != "" }
	if !slices.ContainsFunc(rows, overflows) {
		return width, nil
	}
	for i := width; i < len(t.columns); i++ {
		if err := q.exec("ALTER TABLE `" + t.name + "` ADD COLUMN " + t.definition(i)); err != nil {
			return 0, err
		}
	}
	return len(t.columns), nil
}

// differsOnlyByFormat reports whether a table has one schema at two commits, apart from what a later format adds.
func (q session) differsOnlyByFormat(t *table, revisions string) (bool, error) {
	var before, after string
	query := "SELECT from_create_statement, to_create_statement FROM dolt_schema_diff(" + revisions + ", '" + t.name + "')"
	if err := q.one(query, nil, &before, &after); err != nil {
		return false, err
	}
	if t.isLater {
		return before+after == t.shownSchema(), nil // one side lacks it
	}
	return before != after && t.withoutLater(before) == t.withoutLater(after), nil
}

// withoutLater removes from a CREATE TABLE statement the later columns that stand in their right places.
func (t *table) withoutLater(statement string) string {
	lines := strings.Split(statement, "\n")
	first := 1 + t.original() // after the line that names the table
	for i := t.original(); i < len(t.columns); i++ {
		if first >= len(lines) || strings.TrimSpace(lines[first]) != t.definition(i)+"," {
			break
		}
		lines = slices.Delete(lines, first, first+1)
	}
	return strings.Join(lines, "\n")
}

// shownSchema returns a later table's schema as Dolt shows it.
func (t *table) shownSchema() string {
	var lines strings.Builder
	for i := range t.columns {
		fmt.Fprintf(&lines, "  %s,\n", t.definition(i))
	}
	key := strings.Join(t.columnNames("")[:t.keys], ",")
	return fmt.Sprintf(
		"CREATE TABLE `%s` (\n%s  PRIMARY KEY (%s)\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_bin;",
		t.name, &lines, key)
}
