package guard

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// run follows one program with its arguments.
func (sh *shell) run(argv []string, input string) string {
	if len(argv) == 0 {
		return ""
	}
	return sh.nested(func() string {
		name, args := programName(argv[0]), argv[1:]
		if !isKnown(name) {
			sh.refuse(unclear("the program's name, %s, is worked out as it runs; write the name out, or save the script to a file and run that", shown(argv[0])))
			return unknown
		}
		if body := sh.functions[argv[0]]; body != nil {
			// The program is checked too: the function may be gone by now.
			sh.enter(argv[0], args, func() { sh.statement(body, input) })
		}
		if !among(name, "test [ :") {
			sh.checkText(strings.Join(args, " "))
		}
		if strings.Contains(argv[0], "/") {
			sh.use(argv[0], list)
			sh.runFile(argv[0], args, input)
		}
		if output, isBuiltin := sh.builtin(name, args, input); isBuiltin {
			return output
		}
		sh.use(".", list)
		if output, wraps := sh.unwrap(name, args, input); wraps {
			return output
		}
		sh.refuse(sh.checkProgram(name, args))
		sh.followEmbedded(name, args, input)
		sh.checkOperands(name, args)
		return sh.outputOf(name, args, input)
	})
}

// programName ignores letter case, as some file systems do, and a package's version.
func programName(command string) string {
	name := strings.TrimSuffix(strings.ToLower(path.Base(command)), ".exe")
	if at := strings.LastIndexByte(name, '@'); at > 0 {
		return name[:at]
	}
	return strings.TrimPrefix(name, "=") // zsh reads =name as the program's path
}

// enter follows a function or a script with its own positional parameters, unless it is already being followed.
func (sh *shell) enter(name string, args []string, follow func()) {
	if slices.Contains(sh.active, name) {
		return
	}
	outer := sh.scope["@"]
	sh.active, sh.scope["@"] = append(sh.active, name), []value{args}
	follow()
	sh.active, sh.scope["@"] = sh.active[:len(sh.active)-1], outer
}

// checkText refuses text that holds the value of a secret variable, and returns it.
func (sh *shell) checkText(text string) string {
	if _, marked, found := strings.Cut(text, secretMark); found {
		name, _, _ := strings.Cut(marked, unknown)
		sh.refuse(fmt.Errorf("the variable %s holds a secret; %s", shown(name), useTheGateway))
	}
	return text
}

// printVariables checks the printing of some variables or, if none is named, of all.
func (sh *shell) printVariables(names []string) {
	if len(names) == 0 {
		for name := range sh.environment {
			if sh.isSecretVariable(name) {
				sh.refuse(errors.New("it prints the whole environment, which holds secrets; name the variables that you need"))
			}
		}
	}
	for _, name := range names {
		sh.checkText(sh.Get(name).String())
	}
}

// builtin follows the commands that change the shell's state or only print their arguments.
func (sh *shell) builtin(name string, args []string, input string) (output string, isBuiltin bool) {
	switch name {
	case "echo":
		return echo(args), true
	case "printf":
		return sh.printf(args), true
	case "pwd":
		return sh.workingDir() + "\n", true
	case "which", "type", "whereis":
		return "/" + unknown + "/" + strings.Join(operandsOf(args), " "), true
	case "cd", "pushd":
		sh.changeDir(operandsOf(args))
	case "popd":
		sh.scope["PWD"] = append(slices.Clip(sh.scope["OLDPWD"]), value{sh.dir})
	case "eval":
		return sh.source(strings.Join(args, " "), input), true
	case "source", ".":
		if len(args) > 0 {
			sh.script(args[0], args[1:], input)
		}
	case "trap", "alias":
		for _, arg := range args {
			sh.possibleScript(arg)
			if alias, code, defines := strings.Cut(arg, "="); defines && name == "alias" {
				sh.possibleScript(alias + "() { " + code + ` "$@"; }`)
			}
		}
	case "read", "mapfile", "readarray", "getopts":
		sh.readInto(args, input)
	case "set":
		if len(args) == 0 {
			sh.printVariables(nil)
		} else if at := slices.Index(args, "--"); at >= 0 || !strings.ContainsAny(args[0], "-+") {
			sh.scope["@"] = []value{args[at+1:]}
		}
	case "shift":
		sh.shift()
	case "shopt", "setopt":
		sh.dotGlob = sh.dotGlob || slices.Contains(args, "dotglob") || slices.Contains(args, "globdots")
	case "printenv":
		sh.printVariables(operandsOf(args))
		return unknown, true
	case ":", "true", "false", "exit", "return", "unset":
	default:
		return "", false
	}
	return "", true
}

func echo(args []string) string {
	escapes := false
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
		escapes, args = escapes || strings.Contains(args[0], "e"), args[1:]
	}
	text := strings.Join(args, " ")
	if escapes {
		text, _, _ = expand.Format(&expand.Config{}, text, nil)
	}
	return text + "\n"
}

func (sh *shell) printf(args []string) string {
	if len(args) > 2 && args[0] == "-v" {
		sh.scope.set(args[1], sh.printf(args[2:]))
		return ""
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return ""
	}
	var output strings.Builder
	for format, rest := args[0], append([]string{}, args[1:]...); ; {
		text, used, err := expand.Format(&expand.Config{}, format, rest)
		if err != nil || !sh.spend(len(text)/256) {
			return either(unknown, strings.Join(args, " "))
		}
		output.WriteString(text)
		if rest = rest[used:]; used == 0 || len(rest) == 0 {
			return output.String()
		}
	}
}

func (sh *shell) changeDir(operands []string) {
	from, to := sh.workingDir(), sh.Get("HOME").Str
	if len(operands) > 0 {
		if to = operands[0]; to == "-" {
			to = sh.Get("OLDPWD").Str
		}
	}
	sh.use(to, list)
	sh.scope.set("OLDPWD", from)
	if to = path.Clean(absolute(from, to)); isFolder(to) || !isKnown(to) {
		sh.scope.set("PWD", to)
	} else { // it may be made first, or the shell may stay where it is
		sh.scope.set("PWD", to, from)
	}
}

// readInto gives each variable every word of the input, and an unknown one besides.
func (sh *shell) readInto(args []string, input string) {
	words := strings.Fields(input)
	for _, name := range args {
		if syntax.ValidName(name) && sh.spend(len(words)) {
			sh.scope.set(name, append(words, unknown)...)
		}
	}
}

// shift keeps every tail of the parameters, since it is mostly called in a loop.
func (sh *shell) shift() {
	var tails []value
	for _, args := range sh.scope["@"] {
		for i := 1; i <= len(args) && len(tails) < maxAlternatives; i++ {
			tails = append(tails, args[i:])
		}
	}
	sh.scope["@"] = append(tails, nil)
}

// environmentPrinters print shell code that sets up a tool, for eval.
const environmentPrinters = "ssh-agent pyenv rbenv nodenv goenv jenv direnv brew conda mamba micromamba fnm mise asdf opam minikube dircolors zoxide luarocks"

// outputOf returns what a program prints, where that follows from its arguments.
func (sh *shell) outputOf(name string, args []string, input string) string {
	operands := operandsOf(args)
	switch {
	case name == "tee":
		for _, file := range operands {
			sh.written[sh.pathOf(file)] += input
		}
		return input
	case among(name, "cat head tail sort uniq") && len(operands) == 0:
		return input
	case name == "cat" && len(operands) == 1:
		return sh.contents(operands[0])
	case len(operands) > 0 && among(name, "realpath readlink"):
		return resolve(absolute(sh.workingDir(), operands[0])) + "\n"
	case len(operands) > 0 && name == "dirname":
		return path.Dir(operands[0]) + "\n"
	case name == "find":
		return sh.found(args)
	case name == "ls" && len(operands) > 0:
		return either(unknown, strings.Join(operands, "\n"))
	case among(name, environmentPrinters), slices.Contains(operands, "completion"):
		return "sm_setup=" + unknown + "\n"
	}
	return unknown
}

// contents returns what the command itself wrote to a file. Of other files it knows nothing.
func (sh *shell) contents(file string) string {
	if text, written := sh.written[sh.pathOf(file)]; written {
		return text
	}
	return unknown
}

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

// valuesOf returns the values of some options, whether they come as "-o value", "--option=value" or "-ovalue".
func valuesOf(args []string, options string) (values []string) {
	for i, arg := range args {
		name, joined, hasValue := strings.Cut(arg, "=")
		switch {
		case among(arg, options) && i+1 < len(args):
			values = append(values, args[i+1])
		case hasValue && among(name, options):
			values = append(values, joined)
		case len(arg) > 2 && among(arg[:2], options):
			values = append(values, arg[2:])
		}
	}
	return values
}
