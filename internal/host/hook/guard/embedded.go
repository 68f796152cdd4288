package guard

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// followEmbedded follows the commands, the code and the patches that some programs take as arguments or as input.
func (sh *shell) followEmbedded(name string, args []string, input string) {
	switch family := strings.TrimRight(name, "0123456789."); {
	case name == "apply_patch":
		sh.refuse(sh.checkPatch(sh.workingDir(), sh.readFiles(strings.Join(args, "\n")+"\n"+input)))
	case name == "patch":
		sh.patch(args, input)
	case isOneOf(name, "tmux screen hyperfine concurrently entr nodemon watchexec nix-shell at batch crontab make ssh scp rsync tar vi vim nvim"):
		for _, arg := range args {
			if _, setting, isSetting := strings.Cut(arg, "="); isSetting && strings.Contains(setting, " ") {
				sh.followPossibleCode(setting)
			} else if strings.Contains(arg, " ") {
				sh.followPossibleCode(strings.TrimPrefix(arg, "!"))
			}
		}
		if !isOneOf(name, "scp rsync tar") { // their input is data
			sh.followPossibleCode(input)
		}
	case name == "sed":
		script, _ := withoutFirstOperand(args)
		sh.sedScript(strings.Join(append(valuesOf(args, "-e --expression"), script), "\n"))
	case isOneOf(name, "mise nix devbox aws-vault bwrap"):
		if at := slices.Index(args, "--"); at >= 0 {
			sh.inSubscope(func() { sh.run(args[at+1:], input) })
		}
	case name == "envsubst" && len(operandsOf(args)) > 0:
		sh.checkNamedVariables(strings.Join(args, " "))
	case name == "envsubst":
		sh.checkNamedVariables(sh.readFiles(input))
	case isOneOf(name, jsonFilters):
		program, _ := withoutFirstOperand(withoutText(name, args))
		sh.checkFilter(program)
	case name == "gh":
		sh.checkFilter(strings.Join(valuesOf(args, "--jq -q"), "\n"))
	case isOneOf(family, "python node deno bun ruby perl php lua osascript awk gawk mawk pwsh"):
		for _, code := range append(slices.Clip(args), input) {
			sh.checkOtherLanguage(code)
			sh.checkEnvironmentUse(family, code)
		}
	}
}

var (
	stringLiteral = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\"[^\"\n]*\"|'[^'\n]*'|`[^`\n]*`") })
	startsProgram = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?i)system|exec|spawn|popen|subprocess|getline|shell script|`")
	})
	beforeText = sync.OnceValue(func() *regexp.Regexp {
		const functions = `print|log|write|includes?\??|contains|indexOf|count|starts_?with\??|ends_?with\??|search|match|exists?\??|existsSync|isfile`
		return regexp.MustCompile(`(?i)([=!]=|\b(` + functions + `)\()\s*r?$`)
	})
	afterText  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*([=!]=|(not\s+)?in\s|\)\.(exists|is_file)\(\))`) })
	sedCommand = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^|[;{/\d$])\s*([erRwW]) +(.+)`) })
)

// sedScript follows the commands with which sed runs a program, or uses a file of its own.
func (sh *shell) sedScript(script string) {
	for _, match := range sedCommand().FindAllStringSubmatch(script, -1) {
		switch command, operand := strings.ToLower(match[1]), match[2]; {
		case strings.HasSuffix(operand, "/") || strings.HasSuffix(operand, "/g"): // it is the text of a substitution
		case command == "e":
			sh.followPossibleCode(operand)
		case command == "r":
			sh.checkFile(operand, read)
		default:
			sh.checkFile(operand, write)
		}
	}
}

// isUsedAsText reports whether the code before and after a string only compares it, prints it or asks whether such a file exists.
func isUsedAsText(before, after string) bool {
	const nearby = 40
	return beforeText().MatchString(before[max(0, len(before)-nearby):]) || afterText().MatchString(after)
}

// checkOtherLanguage looks through the strings of code in another language, line by line, for files and commands.
func (sh *shell) checkOtherLanguage(code string) {
	for line := range strings.Lines(code) {
		if !sh.countSteps(len(line) / 16) {
			return
		}
		var literals []string
		for _, at := range stringLiteral().FindAllStringIndex(line, -1) {
			literal := line[at[0]+1 : at[1]-1]
			literals = append(literals, literal)
			if !isUsedAsText(line[:at[0]], line[at[1]:]) {
				sh.checkFile(sh.expandHome(literal), read)
			}
		}
		if len(literals) > 0 && startsProgram().MatchString(line) {
			sh.followPossibleCode(strings.Join(literals, " "))
			sh.followPossibleCode(strings.Join(literals[1:], " ")) // the first may name a module
		}
	}
}
