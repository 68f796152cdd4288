package rules

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"
)

func (v *validator) checkRuleFiles() {
	if _, found := v.Rules[BuiltinFile]; !found {
		v.fail(at{"rules", BuiltinFile}, "the built-in rules are missing; restore them with `smctl apply --upgrade-rules`")
	}
	folded := map[string]bool{}
	for _, file := range Names(v.Rules) {
		message := ""
		switch {
		case !fs.ValidPath(file) || len(file) > 250 || !IsPolicyFile(file) || !isRuleFile(file) ||
			checkCharacters(file, false) != "" || strings.Contains(file, ":"):
			message = "a rule file needs a plain relative path that ends in .mg; rename it"
		case folded[strings.ToLower(file)]:
			message = "its name differs from another's only in letter case; rename it"
		case !utf8.ValidString(v.Rules[file]):
			message = "the file is not UTF-8; save it as UTF-8"
		}
		folded[strings.ToLower(file)] = true
		if message != "" {
			v.problems.add(Problem{File: file, Line: 1, Message: message})
		}
	}
}

// checkRules refuses a custom rule that names something the policy lacks, since it could never fire.
func (v *validator) checkRules(e *Engine) {
	columns := map[string][]string{}
	for _, in := range inputs {
		if e.program.Supplies(in.Name) {
			columns[in.Name] = in.Columns
		}
	}
	for _, rule := range e.program.rules {
		for _, pattern := range rule.Body {
			for i, column := range columns[pattern.Predicate] {
				if text := pattern.Constants[i]; text != "" && !rule.Trusted && !v.problems.full() {
					if err := v.checkConstant(column, text); err != nil {
						v.problems.add(Problem{File: rule.File, Line: rule.Line, Message: err.Error()})
					}
				}
			}
		}
	}
	for _, use := range e.program.argumentUses {
		recorded := use.argument == ""
		for id, tool := range v.Tools {
			recorded = recorded || (use.tool == "" || use.tool == id) && tool.Record.Has(use.argument)
		}
		if rule := e.program.rules[use.rule]; !recorded {
			v.problems.add(Problem{File: rule.File, Line: rule.Line,
				Message: fmt.Sprintf("the rule can never see the argument %q; list it under the tool's `record`", use.argument)})
		}
	}
}

func (v *validator) checkConstant(column, text string) error {
	var choices []string
	switch column {
	case "Tool":
		return known("tool", text, v.Tools)
	case "Team":
		return known("team", text, v.Teams)
	case "User":
		return known("user", text, v.Users)
	case "Agent":
		return known("agent", text, v.Agents)
	case "Recipe":
		return known("recipe", text, v.Recipes)
	case "Id":
		return v.checkID(text)
	case "Kind":
		choices = Names(v.madeKinds())
	case "Scope":
		choices = gatherFrom(v.Tools, func(t Tool) Set { return Set{t.Scope} })
	case "Capability":
		choices = slices.Concat(
			gatherFrom(v.Tools, func(t Tool) Set { return Set{t.Capability} }),
			gatherFrom(v.Users, func(u User) Set { return u.Capabilities }),
		)
	case "Class":
		choices = gatherFrom(v.Credentials, func(c Credential) Set { return Set{c.Class} })
	case "Server":
		choices = Names(v.servers())
	case "Access":
		choices = Read.choices()
	case "Label":
		choices = bothLabels
	case "Origin":
		choices = Unseen.choices()
	case "Day":
		choices = weekdays
	case "Risk":
		choices = Low.choices()
	default:
		return nil
	}
	if !slices.Contains(choices, text) {
		return fmt.Errorf("%q is not one of: %s", text, strings.Trim(strings.Join(NewSet(choices...), ", "), ", "))
	}
	return nil
}

func (v *validator) checkID(id string) error {
	kind, _, found := strings.Cut(id, ":")
	switch {
	case !found:
		return fmt.Errorf("%q is not a resource; write <kind>:<name>", id)
	case strings.Contains(id, "*"):
		return fmt.Errorf(`a rule takes %q as it is, not as a glob; use :string:starts_with(Id, "%s") or :string:matches`,
			id, id[:strings.Index(id, "*")])
	}
	return v.checkConstant("Kind", kind)
}

// gatherFrom returns all that the entries of a section hold of something.
func gatherFrom[V any](entries map[string]V, held func(V) Set) (all []string) {
	for _, entry := range entries {
		all = append(all, held(entry)...)
	}
	return all
}
