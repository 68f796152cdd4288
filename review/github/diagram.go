package github

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/review/report"
	"github.com/scopememory/scopememory/rules"
)

// proposalDiagram draws what the changed recipes reach.
func proposalDiagram(main, proposed *rules.Policy) string {
	var paths [][]string
	for _, entry := range differing(main, proposed) {
		if entry.Section != "recipes" {
			continue
		}
		recipe, old := proposed.Recipes[entry.Name], main.Recipes[entry.Name]
		oldSteps := main.StepsByTool(old.Steps)
		if old.Standing != recipe.Standing || !slices.Equal(old.Agents, recipe.Agents) {
			oldSteps = nil // every step now serves other sessions
		}
		for _, step := range proposed.StepsByTool(recipe.Steps) {
			if slices.ContainsFunc(oldSteps, func(old rules.Step) bool { return rules.SameStep(old, step) }) {
				continue
			}
			path := []string{"team:" + recipe.Team, "recipe:" + entry.Name, "tool:" + step.Tool, "scope:" + proposed.Tools[step.Tool].Scope}
			for _, resource := range step.Resources {
				path = append(path, "resource:"+resource)
			}
			paths = append(paths, path)
		}
	}
	return diagram(paths)
}

// diagram draws context paths in Mermaid. Neighbours of one kind stand side by
// side, and the arrows from a user onwards point back towards the team.
func diagram(paths [][]string) string {
	var nodes, lines []string
	omitted := false
	for _, path := range paths {
		var before, layer []int
		kind, arrow := "", "  n%d --> n%d"
		for _, node := range path {
			id := slices.Index(nodes, node)
			if id < 0 && len(nodes) == maxNodes {
				omitted = true
				break
			} else if id < 0 {
				id, nodes = len(nodes), append(nodes, node)
				lines = append(lines, fmt.Sprintf("  n%d[\"%s\"]", id, label(node)))
			}
			if next, _, _ := strings.Cut(node, ":"); next != kind {
				before, layer, kind = layer, nil, next
			}
			layer = append(layer, id)
			if kind == "user" {
				arrow = "  n%[2]d --> n%[1]d"
			}
			for _, from := range before {
				if edge := fmt.Sprintf(arrow, from, id); !slices.Contains(lines, edge) {
					lines = append(lines, edge)
				}
			}
		}
	}
	if omitted {
		lines = append(lines, `  more["more not shown"]`)
	}
	if len(lines) == 0 {
		return ""
	}
	return "\n### Context path\n\n```mermaid\nflowchart TD\n" + strings.Join(lines, "\n") + "\n```\n"
}

// label is a node's kind and the start of its name.
func label(node string) string {
	kind, name, _ := strings.Cut(node, ":")
	if runes := []rune(report.Line(name)); len(runes) > maxLabel {
		name = string(runes[:maxLabel]) + "..."
	}
	return kind + " " + report.Mermaid(name)
}
