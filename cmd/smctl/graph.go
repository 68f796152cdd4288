package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/advice/graph"
	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/internal/ops/insight"
)

func init() { register(groupHistory, (*cli).graphCommand) }

func (c *cli) graphCommand() *cobra.Command {
	var query graph.Query
	var format *formatFlag
	cmd := &cobra.Command{
		Use:   "graph [FROM] [TO]",
		Short: "Show how people, agents, tools and resources are connected",
		Long: `Show a shortest path between two nodes, the neighbours of one, or the whole graph. A node is
kind:name, or a name that only one node has. It exits with 1 if there is no path.

A path shows a connection, not a permission: ask smctl access for that.`,
		Example: `  smctl graph agent:renewal-bot file:/docs/sales/plan.md
  smctl graph recipe:renewal-prep --format mermaid
  smctl graph --format dot | dot -Tsvg > graph.svg`,
		Args: positional,
		RunE: func(cmd *cobra.Command, args []string) error {
			args = append(args, "", "")
			query.From, query.To = args[0], args[1]
			answer, err := insight.Graph.Do(cmd.Context(), c.client(), query)
			if err == nil {
				err = c.show(answer, func(p *printer) { printGraph(p, &answer.View, format.chosen, query.To != "") })
			}
			if err != nil {
				return err
			}
			return c.noteGraph(&query, &answer)
		},
	}
	format = addFormatFlag(cmd, "dot", "mermaid")
	cmd.Flags().IntVar(&query.Depth, "depth", 1, "with one node, show those within this many `hops`")
	cmd.Flags().IntVarP(&query.Limit, "limit", "n", graph.DefaultLimit, "show at most this many `nodes`")
	return cmd
}

// noteGraph says what the output leaves out, on standard error, so that a drawing can be piped.
func (c *cli) noteGraph(query *graph.Query, answer *graph.Answer) error {
	if answer.Fallback != "" {
		c.err.note("Memgraph did not answer: %s.", answer.Fallback)
	}
	if answer.Omitted > 0 {
		c.err.note("%s left out; raise --limit, or name a node.", wording.Count(answer.Omitted, "node"))
	}
	if query.To != "" && len(answer.Nodes) == 0 {
		c.err.line("No path of up to %d hops joins %s and %s.", graph.MaxHops, query.From, query.To)
		return errFailed
	}
	return nil
}

func printGraph(p *printer, view *graph.View, format string, isPath bool) {
	switch {
	case format == "dot":
		p.write(view.DOT())
	case format == "mermaid":
		p.write(view.Mermaid())
	case isPath:
		printPath(p, view)
	default:
		printEdges(p, view)
	}
}

func printPath(p *printer, view *graph.View) {
	var rows [][]any
	for i, node := range view.Nodes {
		if i == 0 {
			p.line("%s", node.Text())
		} else if edge := view.Edges[i-1]; edge.To == node.ID {
			rows = append(rows, []any{fmt.Sprintf("  -%s->", edge.Relation), node.Text()})
		} else {
			rows = append(rows, []any{fmt.Sprintf("  <-%s-", edge.Relation), node.Text()})
		}
	}
	if rows != nil {
		p.table(nil, rows)
	}
}

func printEdges(p *printer, view *graph.View) {
	var rows [][]any
	texts, linked := map[string]string{}, map[string]bool{}
	for _, node := range view.Nodes {
		texts[node.ID] = node.Text()
	}
	for _, edge := range view.Edges {
		rows = append(rows, []any{texts[edge.From], edge.Relation, texts[edge.To]})
		linked[edge.From], linked[edge.To] = true, true
	}
	for _, node := range view.Nodes {
		if !linked[node.ID] {
			rows = append(rows, []any{node.Text(), "-", "-"})
		}
	}
	p.table([]string{"FROM", "RELATION", "TO"}, rows)
}
