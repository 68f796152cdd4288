package dolt

import "github.com/scopememory/scopememory/rules"

// Steps returns what a row of a recipe's steps held before the change and holds
// after it. Each has one step or none, and both are empty for another table's row.
func (c *Change) Steps() (before, after []rules.Step) {
	stepIn := func(row Row) []rules.Step {
		var step rules.Step
		if c.table.name != stepsTableName || row == nil || fill(stepFields(&step), row[2:]) != nil {
			return nil
		}
		return []rules.Step{step}
	}
	return stepIn(c.Old), stepIn(c.New)
}
