package command

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// maxArgumentBytes is under what every system allows for a whole command line.
const maxArgumentBytes = 100 << 10

// placeholder also matches a shell's ${name}, which is left as it is.
var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$?\{[A-Za-z_][\w-]*\??\}`) })

// placeholders returns those of a template, in order.
func placeholders(template string) []string {
	return slices.DeleteFunc(placeholder().FindAllString(template, -1), func(found string) bool { return found[0] == '$' })
}

func hasPlaceholder(template string) bool { return len(placeholders(template)) > 0 }

func nameOf(placeholder string) string { return strings.Trim(placeholder, "{?}") }

func isOptional(placeholder string) bool { return strings.HasSuffix(placeholder, "?}") }

// Invocation is a command with one call's arguments filled in.
type Invocation struct {
	// Hidden are paths that the program must not reach.
	Hidden []string

	command *Command
	args    []string
	stdin   string
}

// Fill puts a call's JSON arguments in the command's placeholders. Its errors tell an agent what to fix.
func (c *Command) Fill(arguments []byte) (*Invocation, error) {
	values, err := c.readValues(arguments)
	if err != nil {
		return nil, err
	}
	invocation := &Invocation{command: c}
	room := maxArgumentBytes
	for i, template := range c.Args {
		args, err := fill(template, values, room)
		if err != nil {
			return nil, err
		}
		if len(args) > 1 && !c.isElastic(i) {
			return nil, fmt.Errorf("give one value for %s, not a list", template)
		}
		for _, arg := range args {
			room -= len(arg)
			if strings.HasPrefix(arg, "-") && !strings.HasPrefix(template, "-") && !slices.Contains(c.Args[:i], "--") &&
				hasPlaceholder(template) {
				return nil, fmt.Errorf(
					"%s starts with -, so the program would take it for an option; remove that",
					nameOf(placeholders(template)[0]),
				)
			}
		}
		invocation.args = append(invocation.args, args...)
	}
	lines, err := fill(c.Stdin, values, rules.MaxArgumentBytes)
	invocation.stdin = strings.Join(lines, "\n")
	return invocation, err
}

// isElastic reports whether an item of Args can repeat, or be left out, and the
// others keep their meaning. That holds for a whole option, and for a last
// operand. Elsewhere one value would take the place of another that policy checked.
func (c *Command) isElastic(i int) bool {
	isOption := func(arg string) bool { return len(arg) > 1 && arg[0] == '-' && arg != "--" }
	if isOption(c.Args[i]) {
		return true
	}
	mayBeValue := i > 0 && isOption(c.Args[i-1]) && !strings.Contains(c.Args[i-1], "=") && !hasPlaceholder(c.Args[i-1])
	return i == len(c.Args)-1 && !mayBeValue
}

// readValues refuses an argument that has no placeholder: policy might have decided on it, and the program would not see it.
func (c *Command) readValues(arguments []byte) (map[string][]string, error) {
	var object map[string]jsontext.Value
	if len(arguments) > 0 && json.Unmarshal(arguments, &object) != nil {
		return nil, errors.New("the arguments must be a JSON object, with each key once")
	}
	var known []string
	for _, found := range placeholders(strings.Join(c.Args, " ") + " " + c.Stdin) {
		known = append(known, nameOf(found))
	}
	values := map[string][]string{}
	for _, name := range rules.Names(object) {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the tool has no argument %.40q; it takes %q", name, []string(rules.NewSet(known...)))
		}
		var items []jsontext.Value
		if json.Unmarshal(object[name], &items) != nil {
			items = []jsontext.Value{object[name]}
		}
		for _, item := range items {
			text := string(item)
			if kind := item.Kind(); kind == '{' || kind == '[' || kind == 'n' || kind == '"' && json.Unmarshal(item, &text) != nil ||
				strings.Contains(text, "\x00") {
				return nil, fmt.Errorf("%s must be text without NUL, a number, true, false or a list of those", name)
			}
			if text != "" || len(items) > 1 { // as for policy, an empty value is an absent one
				values[name] = append(values[name], text)
			}
		}
	}
	return values, nil
}

// fill returns a template once for each item of its list, and not at all if an optional argument is absent.
// Together they take no more than so many bytes.
func fill(template string, values map[string][]string, room int) ([]string, error) {
	count, list := 1, ""
	for _, found := range placeholders(template) {
		switch name := nameOf(found); {
		case len(values[name]) == 0 && isOptional(found):
			return nil, nil
		case len(values[name]) == 0:
			return nil, fmt.Errorf("the argument %s is required; add it", name)
		case len(values[name]) > 1 && list != "" && list != name:
			return nil, fmt.Errorf("only one of %s and %s may be a list", list, name)
		case len(values[name]) > 1:
			count, list = len(values[name]), name
		}
	}
	if count > rules.MaxResources {
		return nil, fmt.Errorf("%s has over %d items; split the call", list, rules.MaxResources)
	}
	filled := make([]string, count)
	for i := range filled {
		filled[i] = placeholder().ReplaceAllStringFunc(template, func(found string) string {
			if found[0] == '$' {
				return found
			}
			items := values[nameOf(found)]
			return items[i%len(items)]
		})
		room -= len(filled[i])
		if room < 0 {
			return nil, fmt.Errorf("the values are too long: a program takes %d KiB as arguments and %d MiB as input; send less",
				maxArgumentBytes>>10, rules.MaxArgumentBytes>>20)
		}
	}
	return filled, nil
}

// ParseArguments makes a call's JSON arguments from words of the form NAME=TEXT or NAME:=JSON.
func ParseArguments(words []string) (jsontext.Value, error) {
	object := map[string]jsontext.Value{}
	for _, word := range words {
		name, text, found := strings.Cut(word, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		value := jsontext.Value(text)
		if !isJSON {
			value, _ = jsontext.AppendQuote(nil, text) // invalid UTF-8 is refused below
		}
		switch {
		case !found || name == "":
			return nil, fmt.Errorf(
				"write each argument as NAME=TEXT or NAME:=JSON, not %.40q; the program and its options are the operator's to set",
				word,
			)
		case object[name] != nil:
			return nil, fmt.Errorf(`%s is given twice; give a list as '%[1]s:=["a","b"]'`, name)
		case !value.IsValid() || !utf8.ValidString(word):
			return nil, fmt.Errorf("the value of %s is not valid JSON or UTF-8; give text as %[1]s=TEXT", name)
		}
		object[name] = value
	}
	return json.Marshal(object, json.Deterministic(true))
}
