package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules/protected"
)

const shells = "sh bash zsh dash ksh mksh ash rbash fish csh tcsh"

// subshell follows a shell, which takes its code from -c, a file or its input.
func (sh *shell) subshell(args []string, input string) string {
	options, rest := wrapper{valued: "-o -O --rcfile --init-file"}.split(replacePlus(args))
	rest = args[len(args)-len(rest):]
	sh.dotGlob = sh.dotGlob || slices.Contains(options, "dotglob")
	defer func(outer bool) { sh.traces = outer }(sh.traces)
	sh.traces = hasOption(options, "x v")
	for _, code := range valuesOf(options, "--command") {
		sh.source(code, input)
	}
	if startup := sh.Get("BASH_ENV").Str; startup != "" {
		sh.script(startup, nil, "")
	}
	switch {
	case hasOption(options, "--version --help"):
	case hasOption(options, "c --command") && len(rest) > 0:
		sh.scope.set("0", rest[min(1, len(rest)-1)])
		sh.scope["@"] = []value{rest[min(2, len(rest)):]}
		return sh.source(rest[0], input)
	case slices.Equal(args[:len(options)], []string{"-n"}): // it only checks the syntax
		sh.useArguments("sh", rest, read)
	case len(rest) == 0 || hasOption(options, "s"):
		sh.scope["@"] = []value{rest}
		return sh.source(input, unknown)
	default:
		sh.script(rest[0], rest[1:], input)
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

// script follows a file of shell code.
func (sh *shell) script(file string, args []string, input string) {
	if sh.loadsDotenv(file) {
		sh.apart(func() { sh.scriptOnDisk(sh.pathOf(file), args, input) }) // it may hold commands too
		sh.loadDotenv(file)
		return
	}
	sh.use(file, read)
	full := sh.pathOf(file)
	if _, written := sh.written[full]; !written && !isStream(full) {
		sh.scriptOnDisk(full, args, input)
		return
	}
	sh.enter(full, args, func() { sh.source(sh.contents(file, input), input) })
}

// scriptOnDisk follows a file as it is before the command runs.
func (sh *shell) scriptOnDisk(full string, args []string, input string) {
	sh.enter(onDisk(full), args, func() {
		sh.tolerantly(func() {
			// A long script may use up its own allowance of work, but not the command's.
			steps, wasInScript := sh.steps, sh.inScript
			sh.inScript = true
			sh.scope.set("0", full)
			sh.scope.set("BASH_SOURCE", full)
			sh.source(protected.Head(full, maxScriptBytes), input)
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
		code = onDisk(full)
	}
	code = replaceFiles(code, func(file string) string { return protected.Head(file, 128) })
	line, _, _ := strings.Cut(code, "\n")
	isShell := slices.ContainsFunc(strings.Fields(line), func(word string) bool { return among(path.Base(word), shells) })
	if hasInterpreter := strings.HasPrefix(line, "#!"); hasInterpreter && isShell || !hasInterpreter && isText(code) {
		sh.apart(func() { sh.script(file, args, input) })
	}
}

// isText reports whether a file that names no interpreter is one that a shell would run itself.
func isText(start string) bool { return start != "" && !strings.Contains(start, "\x00") }
