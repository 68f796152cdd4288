package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const shells = "sh bash zsh dash ksh mksh ash rbash fish csh tcsh"

// subshell follows a shell, which takes its code from -c, a file or its input.
func (sh *shell) subshell(args []string, input string) string {
	options, rest := wrapper{valued: "-o -O --rcfile --init-file"}.split(replacePlus(args))
	rest = args[len(args)-len(rest):]
	sh.dotGlob = sh.dotGlob || slices.Contains(options, "dotglob")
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
	case len(rest) == 0 || hasOption(options, "s"):
		sh.scope["@"] = []value{rest}
		return sh.source(input, unknown)
	case hasOption(options, "n"): // it only checks the syntax
		sh.use(rest[0], read)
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
	sh.use(file, read)
	full := sh.pathOf(file)
	sh.enter(full, args, func() {
		if code, written := sh.written[full]; written {
			sh.source(code, input)
		} else if among(full, "/dev/stdin /dev/fd/0") {
			sh.source(input, unknown)
		} else {
			sh.tolerantly(func() {
				// A long script may use up its own allowance of work, but not the command's.
				steps := sh.steps
				sh.scope.set("0", full)
				sh.scope.set("BASH_SOURCE", full)
				sh.source(head(full, maxScriptBytes), input)
				sh.steps = steps + (sh.steps-steps)/4
			})
		}
	})
}

// runFile follows a program given by its path, if that is a shell script or a link to another name.
func (sh *shell) runFile(file string, args []string, input string) {
	full := sh.pathOf(file)
	sh.refuse(sh.checkProgram(programName(resolve(full)), args))
	code, written := sh.written[full]
	if !written {
		code = head(full, 128)
	}
	line, _, _ := strings.Cut(code, "\n")
	isShell := slices.ContainsFunc(strings.Fields(line), func(word string) bool { return among(path.Base(word), shells) })
	if hasInterpreter := strings.HasPrefix(line, "#!"); hasInterpreter && isShell || !hasInterpreter && written {
		sh.apart(func() { sh.script(file, args, input) })
	}
}

// followEmbedded follows the commands that some programs take among their arguments.
func (sh *shell) followEmbedded(name string, args []string, input string) {
	switch {
	case name == "apply_patch":
		sh.refuse(sh.checkPatch(sh.workingDir(), strings.Join(args, "\n")+"\n"+input))
	case name == "git":
		for _, setting := range valuesOf(args, "-c") {
			_, code, _ := strings.Cut(setting, "=")
			sh.possibleScript(strings.TrimPrefix(code, "!"))
		}
		for _, code := range valuesOf(args, "--exec -x --extcmd --upload-pack --receive-pack") {
			sh.possibleScript(code)
		}
		if slices.Contains(args, "config") {
			sh.possibleScript(strings.TrimPrefix(args[len(args)-1], "!"))
		}
	case among(name, "tmux screen hyperfine concurrently entr nodemon watchexec nix-shell at crontab make ssh scp rsync tar vi vim nvim"):
		for _, arg := range args {
			if _, setting, isSetting := strings.Cut(arg, "="); isSetting && strings.Contains(setting, " ") {
				sh.possibleScript(setting)
			} else if strings.Contains(arg, " ") {
				sh.possibleScript(strings.TrimPrefix(arg, "!"))
			}
		}
		sh.possibleScript(input)
	case among(name, "cp ln mv install"):
		// Under another name it is still the same program.
		if files := operandsOf(args); len(files) == 2 && among(programName(files[0]), "op smctl gh dolt") {
			sh.written[sh.pathOf(files[1])] = programName(files[0]) + ` "$@"`
		}
	case among(name, "mise nix devbox dotenv kubectl"):
		if at := slices.Index(args, "--"); at >= 0 && (name != "kubectl" || slices.Contains(args[:at], "exec")) {
			sh.apart(func() { sh.run(args[at+1:], input) })
		}
	case among(name, "fd fdfind"):
		if at := slices.IndexFunc(args, func(arg string) bool { return among(arg, "-x -X --exec --exec-batch") }); at >= 0 {
			sh.apart(func() { sh.run(args[at+1:], "") })
		}
	case among(strings.TrimRight(name, "0123456789."), "python node deno bun ruby perl php lua osascript awk gawk pwsh"):
		for _, code := range append(args[:len(args):len(args)], input) {
			sh.foreignCode(code)
		}
	}
}

var (
	stringLiteral = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\"[^\"\n]*\"|'[^'\n]*'|`[^`\n]*`") })
	startsProgram = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?i)system|exec|spawn|popen|subprocess|getline|shell script|`")
	})
)

// foreignCode looks through the strings of code in another language, line by line, for files, variables and commands.
func (sh *shell) foreignCode(code string) {
	for line := range strings.Lines(code) {
		var literals []string
		for _, quoted := range stringLiteral().FindAllString(line, -1) {
			literal := quoted[1 : len(quoted)-1]
			literals = append(literals, literal)
			sh.use(sh.expandHome(literal), read)
		}
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r != '_' && (r < 'A' || r > 'Z') && (r < '0' || r > '9') }) {
			if sh.environment[word] != "" {
				sh.checkText(sh.Get(word).String())
			}
		}
		if len(literals) > 0 && startsProgram().MatchString(line) {
			sh.possibleScript(strings.Join(literals, " "))
			sh.possibleScript(strings.Join(literals[1:], " ")) // the first may name a module
		}
	}
}
