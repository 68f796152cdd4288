package graph

import (
	"fmt"
	"strings"

	"github.com/scopememory/scopememory/review/report"
)

// Text returns a node's id and label.
func (n Node) Text() string {
	if n.Label == "" {
		return n.ID
	}
	return n.ID + " (" + n.Label + ")"
}

// DOT draws the view for Graphviz.
func (v *View) DOT() string {
	// Graphviz reads escapes such as \N, and HTML entities, in a quoted label.
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	return "digraph context {\n  rankdir=LR;\n  node [shape=box];\n" +
		v.draw("  n%d [label=\"%s\"];\n",
			"  n%d -> n%d [label=\"%s\"];\n", func(text string) string { return escape.Replace(report.Line(text)) }) + "}\n"
}

// Mermaid draws the view as a flowchart.
func (v *View) Mermaid() string {
	return "flowchart LR\n" + v.draw("  n%d[\"%s\"]\n", "  n%[1]d -->|%[3]s| n%[2]d\n", report.Mermaid)
}

// draw numbers the nodes, so that a name is only ever inside a label.
func (v *View) draw(nodeFormat, edgeFormat string, escape func(string) string) string {
	var drawing strings.Builder
	numbers := make(map[string]int, len(v.Nodes))
	for i, node := range v.Nodes {
		numbers[node.ID] = i
		fmt.Fprintf(&drawing, nodeFormat, i, escape(node.Text()))
	}
	for _, edge := range v.Edges {
		fmt.Fprintf(&drawing, edgeFormat, numbers[edge.From], numbers[edge.To], edge.Relation)
	}
	return drawing.String()
}
