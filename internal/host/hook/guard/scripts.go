package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules/protected"
)

const shells = "sh bash zsh dash ksh mksh ash rbash fish csh tcsh"

// followShell follows a shell, which takes its code from -c, a file or its input.
func (sh *shell) followShell(args []string, input string) string {
	options, rest := wrapper{valueOptions: "-o -O --rcfile --init-file"}.split(replacePlus(args))
	rest = args[len(args)-len(rest):]
	sh.dotGlob = sh.dotGlob || slices.Contains(options, "dotglob")
	defer func(outer bool) { sh.xtrace = outer }(sh.xtrace)
	sh.xtrace = hasOption(options, "x v")
	for _, code := range valuesOf(options, "--command") {
		sh.followCode(code, input)
	}
	if startup := sh.Get("BASH_ENV").Str; startup != "" {
		sh.followScript(startup, nil, "")
	}
	switch {
	case hasOption(options, "--version --help"):
	case hasOption(options, "c --command") && len(rest) > 0:
		sh.scope.set("0", rest[min(1, len(rest)-1)])
		sh.scope["@"] = []value{rest[min(2, len(rest)):]}
		return sh.followCode(rest[0], input)
	case slices.Equal(args[:len(options)], []string{"-n"}): // it only checks the syntax
		sh.checkArguments("sh", rest, read)
	case len(rest) == 0 || hasOption(options, "s"):
		sh.scope["@"] = []value{rest}
		return sh.followCode(input, unknown)
	default:
		sh.followScript(rest[0], rest[1:], input)
	}
	return unknown
}

// replacePlus spells a shell's +o as -o, which takes a value in the same way.
func replacePlus(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.HasPrefix(arg, "+") {
			args[i] = "-" + arg[1:]
		}
	}
	return args
}

// followScript follows a file of shell code.
func (sh *shell) followScript(file string, args []string, input string) {
	if sh.loadsDotenv(file) {
		sh.inSubscope(func() { sh.scriptOnDisk(sh.pathOf(file), args, input) }) // it may hold commands too
		sh.loadDotenv(file)
		return
	}
	sh.checkFile(file, read)
	full := sh.pathOf(file)
	if _, written := sh.written[full]; !written && !isStream(full) {
		sh.scriptOnDisk(full, args, input)
		return
	}
	sh.followCall(full, args, func() { sh.followCode(sh.contents(file, input), input) })
}

// scriptOnDisk follows a file as it is before the command runs.
func (sh *shell) scriptOnDisk(full string, args []string, input string) {
	sh.followCall(contentsWord(full), args, func() {
		sh.ignoringUnclear(func() {
			// A long script may use up its own allowance of work, but not the command's.
			steps, wasInScript := sh.steps, sh.inScript
			sh.inScript = true
			sh.scope.set("0", full)
			sh.scope.set("BASH_SOURCE", full)
			sh.followCode(protected.Head(full, maxScriptBytes), input)
			sh.inScript = wasInScript
			sh.steps = steps + (sh.steps-steps)/4
		})
	})
}

// runFile follows a program given by its path, if that is a shell script or a link to another name.
func (sh *shell) runFile(file string, args []string, input string) {
	full := sh.pathOf(file)
	sh.refuse(sh.checkProgram(programName(protected.Resolve(full)), args))
	code, written := sh.written[full]
	if !written {
		code = contentsWord(full)
	}
	code = replaceFiles(code, func(file string) string { return protected.Head(file, 128) })
	line, _, _ := strings.Cut(code, "\n")
	isShell := slices.ContainsFunc(strings.Fields(line), func(word string) bool { return isOneOf(path.Base(word), shells) })
	if hasInterpreter := strings.HasPrefix(line, "#!"); hasInterpreter && isShell || !hasInterpreter && isText(code) {
		sh.inSubscope(func() { sh.followScript(file, args, input) })
	}
}

// isText reports whether a file that names no interpreter is one that a shell would run itself.
func isText(start string) bool { return start != "" && !strings.Contains(start, "\x00") }
