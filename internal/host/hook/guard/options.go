package guard

import (
	"slices"
	"strings"
)

// operandsOf returns the arguments that are not options.
func operandsOf(args []string) (operands []string) {
	for i, arg := range args {
		if arg == "--" {
			return append(operands, args[i+1:]...)
		}
		if !isOption(arg) {
			operands = append(operands, arg)
		}
	}
	return operands
}

func isOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// hasOption reports whether one of some options is given: a letter, alone or in a group, or a whole --name.
func hasOption(args []string, options string) bool {
	for option := range strings.FieldsSeq(options) {
		for _, arg := range args {
			name, _, _ := strings.Cut(arg, "=")
			if name == option && len(option) > 1 || len(option) == 1 && isOption(arg) && arg[1] != '-' && strings.Contains(name, option) {
				return true
			}
		}
	}
	return false
}

// hasOnlyOptions reports whether every option is one of some, spelt as they are.
func hasOnlyOptions(args []string, options string) bool {
	return !slices.ContainsFunc(args, func(arg string) bool { return isOption(arg) && arg != "--" && !isOneOf(arg, options) })
}

// valuesOf returns the values of some options, whether they come as "-o value", "--option=value" or "-ovalue".
func valuesOf(args []string, options string) (values []string) {
	for i, arg := range args {
		name, joined, hasValue := strings.Cut(arg, "=")
		switch {
		case isOneOf(arg, options) && i+1 < len(args):
			values = append(values, args[i+1])
		case hasValue && isOneOf(name, options):
			values = append(values, joined)
		case len(arg) > 2 && isOneOf(arg[:2], options):
			values = append(values, arg[2:])
		}
	}
	return values
}

// groupedValuesOf is valuesOf, also for an option that ends a group such as -qc. Valued lists all that take a value.
func groupedValuesOf(args []string, options, valued string) []string {
	values := valuesOf(args, options)
	for i := 1; i < len(args); i++ {
		if group := args[i-1]; len(group) > 2 && group[1] != '-' && takesValue(group, valued) &&
			isOneOf("-"+group[len(group)-1:], options) {
			values = append(values, args[i])
		}
	}
	return values
}

// takesValue reports whether the next argument is the value of one of some options.
// In a group such as -Eu, that is so for the last letter.
func takesValue(arg, options string) bool {
	if isOneOf(arg, options) {
		return true
	}
	for i := 1; isOption(arg) && arg[1] != '-' && i < len(arg); i++ {
		if isOneOf("-"+arg[i:i+1], options) {
			return i == len(arg)-1
		}
	}
	return false
}

// withoutOptions leaves some options, and their values, out of the arguments.
func withoutOptions(args []string, options string) (rest []string) {
	for i := 0; i < len(args); i++ {
		if name, _, joined := strings.Cut(args[i], "="); takesValue(args[i], options) {
			i++
		} else if !joined || !isOneOf(name, options) {
			rest = append(rest, args[i])
		}
	}
	return rest
}

// withoutFirstOperand leaves out the pattern or the program that some commands take before their files.
func withoutFirstOperand(args []string) (first string, rest []string) {
	at := slices.IndexFunc(args, func(arg string) bool { return !isOption(arg) || arg == "--" })
	if at >= 0 && args[at] == "--" {
		at++
	}
	if at < 0 || at == len(args) {
		return "", args
	}
	return args[at], slices.Concat(args[:at], args[at+1:])
}

func hasSuffix(text string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}

// isOneOf reports whether a word is in a list that is separated by spaces.
func isOneOf(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}
