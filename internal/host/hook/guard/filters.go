package guard

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// filtersEnvironment reports whether a pipeline prints the environment and keeps its secrets out, as `env | grep NODE` does.
func (sh *shell) filtersEnvironment(stages []*syntax.Stmt) bool {
	if !slices.Contains([]string{"env", "printenv", "set", "export -p", "export"}, strings.Join(sh.plainWords(stages[0]), " ")) {
		return false
	}
	if sh.hasOwnSecrets() {
		return false
	}
	for _, stage := range stages[1:] {
		words := sh.plainWords(stage)
		switch {
		case len(words) == 0:
			return false
		case len(words) == 1 && words[0] == "sort":
		case words[0] == "wc":
			return len(words) == 1 || len(words) == 2 && words[1] == "-l"
		case words[0] == "cut":
			return isOneOf(strings.Join(words[1:], ""), "-d=-f1 -f1-d=") && !sh.hasSecretThat(regexp.MustCompile(`\n`))
		case isOneOf(words[0], "grep egrep rg"):
			return sh.grepDropsSecrets(words[0], words[1:])
		default:
			return false
		}
	}
	return false
}

// plainWords returns the words of a simple command with no variable, substitution, redirection or function in it, or else nil.
func (sh *shell) plainWords(statement *syntax.Stmt) (words []string) {
	isPlain := true
	syntax.Walk(statement, func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil, *syntax.Stmt, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.Word, *syntax.CallExpr:
		case *syntax.DeclClause:
			words = append(words, n.Variant.Value)
		case *syntax.Assign:
			isPlain = isPlain && n.Name == nil
		default:
			isPlain = false
		}
		return isPlain
	})
	if !isPlain {
		return nil
	}
	syntax.Walk(statement, func(node syntax.Node) bool {
		word, isWord := node.(*syntax.Word)
		if isWord {
			words = append(words, sh.fields(word)...)
		}
		return !isWord
	})
	if len(words) == 0 || sh.functions[words[0]] != nil {
		return nil
	}
	return words
}

// grepDropsSecrets tries a simple pattern on each secret variable.
func (sh *shell) grepDropsSecrets(program string, args []string) bool {
	patterns := operandsOf(args)
	isKnownOption := func(arg string) bool { return !isOption(arg) || strings.Trim(arg[1:], "iEewc") == "" }
	if len(patterns) == 0 || slices.ContainsFunc(args, func(arg string) bool { return !isKnownOption(arg) }) {
		return false
	}
	if program == "grep" && len(args) == 2 && args[0] == "-c" {
		return true
	}
	// Each dialect reads these signs as Go does, or else as plain text, which no name has.
	pattern := strings.NewReplacer(`\|`, "|", `\(`, "(", `\)`, ")").Replace(strings.Join(patterns, "|"))
	if !regexp.MustCompile(`^[\w^|()=.*-]+$`).MatchString(pattern) {
		return false
	}
	flags := "(?m)"
	if hasOption(args, "i") {
		flags = "(?mi)"
	}
	matcher, err := regexp.Compile(flags + pattern)
	return err == nil && !sh.hasSecretThat(matcher)
}

// hasSecretThat reports whether a pattern matches a secret variable's line, as env, set or export prints it.
func (sh *shell) hasSecretThat(matches *regexp.Regexp) bool {
	for name, text := range sh.environment {
		lines := []string{name + "=" + text, "declare -x " + name + `="` + text + `"`, "export " + name + "='" + text + "'"}
		if sh.isSecretVariable(name) && slices.ContainsFunc(lines, matches.MatchString) {
			return true
		}
	}
	return false
}

// hasOwnSecrets reports whether the command has put a secret in a variable.
func (sh *shell) hasOwnSecrets() bool {
	for _, values := range sh.scope {
		if strings.Contains(strings.Join(slices.Concat(values...), ""), secretMark) {
			return true
		}
	}
	return false
}
