package dolt

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// ReadCallsAlike reports whether two commits record the same of every call: they have the same
// tools, kinds and limits on arguments. It reads only the steps that differ.
func (s *Store) ReadCallsAlike(ctx context.Context, a, b string) (alike bool, err error) {
	if !isHash(a) || !isHash(b) {
		return false, fmt.Errorf("commit %.40q or %.40q: %w", a, b, ErrNotFound)
	}
	revisions := "'" + a + "', '" + b + "'"
	err = s.with(ctx, func(q session) error {
		changed, err := q.changedTables(revisions)
		if err != nil {
			return err
		}
		alike = !slices.ContainsFunc([]string{"tools", "kinds", "limits"}, func(name string) bool {
			return slices.Contains(changed, tableNamed(name))
		})
		steps := tableNamed(stepsTableName)
		if !alike || !slices.Contains(changed, steps) {
			return nil
		}
		limits := slices.IndexFunc(steps.columns, func(column string) bool { return strings.HasPrefix(column, "arguments ") })
		return q.eachRows("dolt_diff("+revisions+", '"+steps.name+"')", steps, []string{"from_", "to_"}, func(rows []Row) error {
			alike = alike && !slices.ContainsFunc(rows, func(row Row) bool { return row != nil && row[limits] != "" })
			return nil
		})
	})
	return alike && err == nil, err
}
