package dolt

// Teams returns the team of a row before and after the change, if its table has a column for one, as those
// of recipes, resources and credentials do. A team is empty where the row does not exist.
func (c *Change) Teams() (before, after string, hasColumn bool) {
	for i := range c.table.columns {
		if c.table.columnName(i) == "team" {
			return cellAt(c.Old, i), cellAt(c.New, i), true
		}
	}
	return "", "", false
}
