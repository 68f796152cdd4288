package guard

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/scopememory/scopememory/rules/protected"
)

// A project's own scripts and some programs load a .env file without showing it. That passes. The file's secrets
// are then followed as variables, so that printing one is still refused.

// dotenvLoaders run a command with the variables of a .env file.
const dotenvLoaders = "dotenv dotenv-cli dotenvx env-cmd"

// loadsDotenv reports whether a script on disk may take its variables from a file. Under set -x the shell would print them.
func (sh *shell) loadsDotenv(file string) bool {
	_, written := sh.written[sh.pathOf(file)]
	return sh.inScript && !sh.xtrace && !written && sh.isDotenv(file)
}

func (sh *shell) isDotenv(file string) bool {
	full := sh.pathOf(file)
	target := protected.Resolve(full)
	targetKind := sh.places.KindOf(target)
	return sh.places.KindOf(full) == protected.Dotenv && (targetKind == protected.Dotenv || targetKind == "") &&
		!protected.IsPrivateKey(target)
}

// loadDotenv sets a file's variables, without their values.
func (sh *shell) loadDotenv(file string) {
	for line := range strings.Lines(protected.Head(sh.pathOf(file), maxScriptBytes)) {
		name, text, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		name = strings.TrimSpace(name)
		if !syntax.ValidName(name) {
			continue
		}
		sh.loaded[name] = true
		sh.scope.set(name, unknown)
		if looksSecret(name, text) {
			sh.scope.set(name, secretMark+name+unknown)
		}
	}
}

// looksSecret tells a password, a key or an address with a login from a setting such as PORT=3000.
func looksSecret(name, text string) bool {
	const longestSetting = 24
	inName := func(word string) bool { return strings.Contains(strings.ToUpper(name), word) }
	return slices.ContainsFunc([]string{"KEY", "SECRET", "TOKEN", "PASS", "PWD", "CREDENTIAL", "SALT"}, inName) ||
		strings.Contains(text, "@") || len(text) > longestSetting
}

// runDotenvLoader follows one of dotenvLoaders, and the command that it runs.
func (sh *shell) runDotenvLoader(args []string, input string) (output string) {
	const fileOptions = "-e -f --file --env-file"
	loader := wrapper{valueOptions: fileOptions + " -c -v -p"}
	own, command := loader.split(args)
	if len(command) > 0 && command[0] == "run" {
		var more []string
		more, command = loader.split(command[1:])
		own = slices.Concat(own, more)
	}
	sh.inSubscope(func() {
		sh.loadDotenv(".env")
		for _, file := range valuesOf(own, fileOptions) {
			if !sh.isDotenv(file) {
				sh.checkFile(file, read)
			}
			sh.loadDotenv(file)
		}
		switch names := valuesOf(own, "-p"); {
		case len(names) > 0:
			sh.printVariables(names)
		case hasOption(own, "--debug"), len(command) > 0 && isOneOf(command[0], "list decrypt keypair"):
			sh.printVariables(nil)
		case len(command) > 0 && command[0] == "get":
			sh.printVariables(operandsOf(withoutOptions(command[1:], fileOptions)))
		}
		if len(command) > 0 && isOneOf(command[0], "get list decrypt keypair") { // these take their files after the subcommand
			sh.checkArguments("dotenv", command[1:], read)
		}
		output = mergeOutputs(unknown, sh.run(command, input))
	})
	return output
}

// exportDotenv follows a script's `export $(grep -v '^#' .env | xargs)`, and reports whether a declaration has that form.
func (sh *shell) exportDotenv(c *syntax.DeclClause) bool {
	if !sh.inScript || c.Variant.Value != "export" || len(c.Args) != 1 || c.Args[0].Name != nil {
		return false
	}
	var files []string
	sh.noteDotenv = func(file string) { files = append(files, sh.pathOf(file)) }
	sh.followSubstitutions(c)
	sh.noteDotenv = nil
	for _, file := range files {
		sh.loadDotenv(file)
	}
	return len(files) > 0
}
