package guard

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/scopememory/scopememory/rules/secrets"
)

// isSecretVariable reports whether expanding a variable would put a secret in the agent's hands.
func (g *Guard) isSecretVariable(name string) bool {
	if secrets.IsDaemonVariable(name) {
		return true
	}
	value := g.environment[name]
	if value == "" || name == "SMCTL_TOKEN" { // that one is the agent's own
		return false
	}
	return secrets.Contains(value) || hasSuffix(name, "_TOKEN", "_SECRET", "_PASSWORD", "_API_KEY", "_SECRET_KEY", "_SECRET_ACCESS_KEY")
}

// checkText refuses text that holds the value of a secret variable, and returns it.
// A script on disk may hand what it loaded from a .env file to other programs.
func (sh *shell) checkText(text string) string {
	for _, name := range secretsIn(text) {
		if !sh.inScript || !sh.loaded[name] || sh.xtrace {
			sh.refuseSecret(name)
		}
	}
	return text
}

// checkPrinted refuses text that is printed, if it holds the value of any secret variable.
func (sh *shell) checkPrinted(text string) {
	for _, name := range secretsIn(text) {
		sh.refuseSecret(name)
	}
}

func (sh *shell) refuseSecret(variable string) {
	sh.refuse(fmt.Errorf("the variable %s holds a secret; %s", quoteForMessage(variable), useTheGateway))
}

// secretsIn returns the names of the secret variables whose values a text holds.
func secretsIn(text string) (names []string) {
	for _, marked := range strings.Split(text, secretMark)[1:] {
		name, _, _ := strings.Cut(marked, unknown)
		names = append(names, name)
	}
	return names
}

// printVariables checks the printing of some variables or, if none is named, of all.
func (sh *shell) printVariables(names []string) {
	hasSecrets := len(sh.loaded) > 0
	for name := range sh.environment {
		hasSecrets = hasSecrets || len(names) == 0 && sh.isSecretVariable(name)
	}
	if len(names) == 0 && hasSecrets {
		sh.refuse(errors.New("it prints the whole environment, which holds secrets; name the variables that you need"))
	}
	for _, name := range names {
		sh.checkPrinted(sh.Get(name).String())
	}
}

// checkNamedVariables refuses text, in any language, that names a variable which holds a secret.
func (sh *shell) checkNamedVariables(text string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '_' && (r < 'A' || r > 'Z') && (r < '0' || r > '9') }) {
		if sh.environment[word] != "" || sh.scope[word] != nil {
			sh.checkText(sh.Get(word).String())
		}
	}
}

// These match the uses of an environment that do not show all of it. E stands for the environment.
const (
	byKey      = `E(\.(get|fetch|pop|setdefault|update))?\s*[\[(]\s*["'{]`
	byProperty = byKey + `|E\??\.\w+\b([^(]|$)`
	// handedOn is an environment that is made ready for a child, or asked whether it has a name.
	handedOn = `(?i:env)\w*\s*[=:]\s*(\{\s*(\*\*|\.\.\.)\s*|dict\()?E|["']\s+(not\s+)?in\s+E`
)

// A language says how code names the whole environment, and which uses of that are harmless.
type language struct{ environment, harmless string }

var (
	javaScript = language{environment: `(process|Bun|Deno|\))\.env\b`, harmless: byProperty + "|" + handedOn + `|\{[\w\s,]+\}\s*=\s*E`}
	awk        = language{environment: `\bENVIRON\b`, harmless: byKey}
	languages  = map[string]language{
		"node": javaScript, "deno": javaScript, "bun": javaScript, "awk": awk, "gawk": awk, "mawk": awk,
		"python": {environment: `(\bos|\))\.environb?\b|from os import .*\benviron\b`, harmless: byKey + "|" + handedOn},
		"ruby":   {environment: `\bENV\b`, harmless: byKey + `|E=`},
		"perl":   {environment: `%ENV\b`, harmless: `local\s+E`},
		"php":    {environment: `\$_(ENV|SERVER)\b|\bgetenv\(\)|\bphpinfo\b`, harmless: byKey},
		"pwsh":   {environment: `(?i:\benv:)`, harmless: `E\w`},
		"jq":     {environment: `(\benv|\$ENV)\b`, harmless: byProperty + `|[.$]E|E\s*[:(]|[{,]\s*E\s*[},]`},
	}
)

// checkEnvironmentUse refuses code that names a secret variable, or takes the whole of an environment that has one.
func (sh *shell) checkEnvironmentUse(name, code string) {
	sh.checkNamedVariables(code)
	l, known := languages[name]
	if !known || !strings.Contains(strings.ToLower(code), "env") && name != "php" {
		return
	}
	harmless := regexp.MustCompile(strings.ReplaceAll(l.harmless, "E", "("+l.environment+")"))
	if regexp.MustCompile(l.environment).MatchString(harmless.ReplaceAllString(code, " ")) {
		sh.printVariables(nil)
	}
}

// checkFilter checks a program in jq's language, whose strings are text unless they hold code.
func (sh *shell) checkFilter(program string) {
	if !strings.Contains(strings.ToLower(program), "env") {
		return
	}
	sh.checkNamedVariables(program)
	sh.checkEnvironmentUse("jq", stringLiteral().ReplaceAllStringFunc(program, func(quoted string) string {
		if strings.Contains(quoted, `\(`) {
			return quoted
		}
		return `""`
	}))
}
