package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules/protected"
)

// run follows one program with its arguments.
func (sh *shell) run(argv []string, input string) string {
	if len(argv) == 0 {
		return ""
	}
	return sh.followNested(func() string {
		name, args := programName(argv[0]), argv[1:]
		if file := fileOfWord(argv[0]); file != "" && len(args) == 0 {
			sh.scriptOnDisk(file, sh.Get("@").List, input)
			return unknown
		}
		if !isKnown(name) {
			const advice = "write the name out, or save the script to a file and run that"
			sh.refuse(unclear("the program's name, %s, is worked out as it runs; %s", quoteForMessage(argv[0]), advice))
			return unknown
		}
		if body := sh.functions[argv[0]]; body != nil {
			// The program is checked too: the function may be gone by now.
			sh.followCall(argv[0], args, func() { sh.statement(body, input) })
		}
		if !isOneOf(name, "test [ :") {
			sh.checkText(strings.Join(args, " "))
		}
		if strings.Contains(argv[0], "/") {
			sh.checkFile(argv[0], list)
			sh.runFile(argv[0], args, input)
		}
		output, isBuiltin := sh.builtin(name, args, input)
		if isBuiltin {
			return output
		}
		sh.checkFile(".", list)
		output, isWrapper := sh.followWrapper(name, args, input)
		if isWrapper {
			return output
		}
		return sh.program(name, args, input)
	})
}

// program follows what a program does with its own arguments and its input.
func (sh *shell) program(name string, args []string, input string) string {
	sh.refuse(sh.checkProgram(name, args))
	switch name {
	case "find":
		return sh.find(args)
	case "fd", "fdfind":
		return sh.fd(args)
	case "git":
		return sh.git(args, input)
	}
	if isOneOf(name, dotenvLoaders) {
		return sh.runDotenvLoader(args, input)
	}
	if isOneOf(name, "pnpm yarn bun") && len(args) > 0 && isOneOf(args[0], dotenvLoaders) {
		return sh.runDotenvLoader(args[1:], input)
	}
	sh.followEmbedded(name, args, input)
	sh.checkOperands(name, args)
	return sh.outputOf(name, args, input)
}

// programName ignores letter case, as some file systems do, and a package's version.
func programName(command string) string {
	name := strings.TrimSuffix(strings.ToLower(path.Base(command)), ".exe")
	if at := strings.LastIndexByte(name, '@'); at > 0 {
		return name[:at]
	}
	return strings.TrimPrefix(name, "=") // zsh reads =name as the program's path
}

// followCall follows a function or a script with its own positional parameters, unless it is already being followed.
func (sh *shell) followCall(name string, args []string, follow func()) {
	if slices.Contains(sh.active, name) {
		return
	}
	outer := sh.scope["@"]
	sh.active, sh.scope["@"] = append(sh.active, name), []value{args}
	follow()
	sh.active, sh.scope["@"] = sh.active[:len(sh.active)-1], outer
}

// environmentPrinters print shell code that sets up a tool, for eval.
const environmentPrinters = "ssh-agent pyenv rbenv nodenv goenv jenv direnv brew conda mamba micromamba " +
	"fnm mise asdf opam minikube dircolors zoxide luarocks"

// outputOf returns what a program prints, where that follows from its arguments.
func (sh *shell) outputOf(name string, args []string, input string) string {
	operands := operandsOf(args)
	switch {
	case name == "tee":
		for _, file := range operands {
			if hasOption(args, "a --append") {
				sh.noteAppend(sh.pathOf(file))
			}
			sh.written[sh.pathOf(file)] += input
		}
		return input
	case isOneOf(name, "cat head tail sort uniq") && len(operands) == 0:
		return input
	case name == "cat":
		return sh.concatenate(operands, input)
	case len(operands) > 0 && isOneOf(name, "realpath readlink"):
		return protected.Resolve(protected.Absolute(sh.workingDir(), operands[0])) + "\n"
	case len(operands) > 0 && name == "dirname":
		return path.Dir(operands[0]) + "\n"
	case name == "ls":
		return sh.lsOutput(args)
	case isOneOf(name, environmentPrinters), slices.Contains(operands, "completion"):
		return "sm_setup=" + unknown + "\n"
	}
	return unknown
}
