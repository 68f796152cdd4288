package main

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/ops/audit"
	"github.com/scopememory/scopememory/rules"
)

func init() { register(groupHistory, (*cli).sqlCommand) }

func (c *cli) sqlCommand() *cobra.Command {
	var ref string
	cmd := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Run a read-only SQL query",
		Long:  "Query the policy's tables and Dolt's own, such as dolt_log. The ledger's are ledger.records and ledger.sessions.",
		Example: `  smctl sql "SHOW TABLES"
  smctl sql "SELECT recipe, tool FROM recipe_steps WHERE approval = 'auto'"
  smctl sql "SELECT tool, COUNT(*) FROM ledger.records WHERE decision = 'DENY' GROUP BY tool"`,
		Args: positional,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := audit.Query.Do(cmd.Context(), c.client(), audit.QueryRequest{Statement: args[0], Ref: ref})
			if err != nil {
				return err
			}
			if c.json && len(rules.NewSet(result.Columns...)) < len(result.Columns) {
				return fmt.Errorf(
					"JSON needs a different name for each column, and these are %s; rename one with AS",
					strings.Join(result.Columns, ", "),
				)
			}
			return c.show(asObjects(result), func(p *printer) { printRows(p, result) })
		},
	}
	c.refFlag(cmd, &ref)
	return cmd
}

type queryResult struct {
	Columns []string                    `json:"columns"`
	Rows    []map[string]jsontext.Value `json:"rows"`
}

func asObjects(result *dolt.Result) queryResult {
	objects := queryResult{Columns: result.Columns}
	for _, row := range result.Rows {
		object := map[string]jsontext.Value{}
		for i, cell := range row {
			value := jsontext.Value("null")
			if cell != nil {
				value = jsontext.Value(*cell)
				if !result.Numeric[i] || !value.IsValid() {
					value, _ = jsontext.AppendQuote(nil, *cell) // binary values came as hex
				}
			}
			object[result.Columns[i]] = value
		}
		objects.Rows = append(objects.Rows, object)
	}
	return objects
}

func printRows(p *printer, result *dolt.Result) {
	headings := make([]string, len(result.Columns))
	for i, column := range result.Columns {
		headings[i] = string(clean(column))
	}
	rows := make([][]any, len(result.Rows))
	for i, row := range result.Rows {
		for _, cell := range row {
			if cell == nil {
				rows[i] = append(rows[i], p.paint(faint, "NULL"))
			} else {
				rows[i] = append(rows[i], *cell)
			}
		}
	}
	p.table(headings, rows)
}
