package memory

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopememory/scopememory/review/report"
	"github.com/scopememory/scopememory/rules"
)

// A briefing goes into a model's context, so each section is bounded.
const maxSectionLines = 20

// brief writes the playbook from its episodes, newest first, and the recipes that they
// name or were written under. What authors wrote is quoted on one line, so that it cannot
// pass for a heading, or for what the reviewed policy says.
func brief(p *Playbook, policy *rules.Policy, team string, episodes []Episode, sessionRecipe string) {
	candidates, mentions := []string{sessionRecipe}, map[string]int{}
	var warnings []string
	byKind := map[Kind][]string{}
	for _, e := range episodes {
		candidates = append(append(candidates, e.Author.Recipe), linked(&e, RecipeKind)...)
		if isWarning(&e) {
			warnings = append(warnings, quotation(&e))
			continue
		}
		byKind[e.Kind] = append(byKind[e.Kind], quotation(&e))
		for _, tool := range linked(&e, ToolKind) {
			mentions[tool]++
		}
	}
	p.Recipes = slices.DeleteFunc(rules.NewSet(candidates...), func(name string) bool { return policy.Recipes[name].Team != team })
	calls, human := describeSteps(p, policy, mentions)

	var title []string
	for _, part := range partsOf(p.Context) {
		title = append(title, part[0]+" "+report.Code(part[1]))
	}
	p.Content = "# Playbook for " + strings.Join(title, ", ") + "\n" +
		section("What this work usually calls", calls, "No recipe or episode names a tool.") +
		section("What needs a person", human, "Nothing that is known. Any call outside a recipe does.") +
		section("What went wrong before", warnings, "Nothing that was recorded.") +
		section("Decisions", byKind[Decision], "") +
		section("Conventions", byKind[Convention], "") +
		section("Earlier sessions", byKind[SessionOutcome], "") +
		section("Notes", byKind[Note], "")
}

// describeSteps sets and describes the tools of the playbook's recipes, and the others that episodes mention.
func describeSteps(p *Playbook, policy *rules.Policy, mentions map[string]int) (calls, human []string) {
	add := func(tool, line string, needsPerson bool) {
		p.Calls, calls = append(p.Calls, tool), append(calls, line)
		if needsPerson {
			p.NeedsPerson, human = append(p.NeedsPerson, tool), append(human, line)
		}
	}
	for _, name := range p.Recipes {
		for _, step := range policy.StepsByTool(policy.Recipes[name].Steps) {
			line := report.Code(step.Tool)
			if len(step.Resources) > 0 {
				line += " on " + report.Code(strings.Join(step.Resources, ", "))
			}
			add(
				step.Tool,
				fmt.Sprintf("%s (recipe %s)", line, name),
				step.Approval == rules.Human || policy.Tools[step.Tool].Risk == rules.High,
			)
		}
	}
	tools := rules.Names(mentions)
	slices.SortStableFunc(tools, func(a, b string) int { return mentions[b] - mentions[a] })
	for _, id := range tools {
		if tool, listed := policy.Tools[id]; listed && tool.Access != rules.Admin && !p.Calls.Has(id) {
			add(id, fmt.Sprintf("%s (in none of these recipes; episodes that name it: %d)", report.Code(id), mentions[id]), true)
		}
	}
	p.Calls, p.NeedsPerson = rules.NewSet(p.Calls...), rules.NewSet(p.NeedsPerson...)
	return calls, human
}

// linked returns the names of the episode's entities of one kind.
func linked(e *Episode, kind string) (names []string) {
	for _, link := range e.Links {
		if link.Kind == kind {
			names = append(names, link.Name.Name)
		}
	}
	return names
}

func quotation(e *Episode) string {
	return fmt.Sprintf("%s (%s, %s, %s)", report.Code(e.Text), e.Author, e.RecordedAt.Std().Format(time.DateOnly), e.ID)
}

// section is left out if it has no lines and nothing to say instead.
func section(heading string, lines []string, otherwise string) string {
	body := otherwise
	if over := len(lines) - maxSectionLines; over > 0 {
		lines = append(lines[:maxSectionLines:maxSectionLines], fmt.Sprintf("and %d more", over))
	}
	if len(lines) > 0 {
		body = "- " + strings.Join(lines, "\n- ")
	}
	if body == "" {
		return ""
	}
	return "\n## " + heading + "\n\n" + body + "\n"
}
