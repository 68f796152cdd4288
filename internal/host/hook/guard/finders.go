package guard

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules/protected"
)

// foundPaths returns samples of what a search of some folders finds: an unknown name, and any protected file.
func (sh *shell) foundPaths(roots []string, s treeUse) (paths []string) {
	for _, root := range roots {
		sh.checkFile(root, list)
		paths = append(paths, path.Join(root, unknown))
		for _, name := range s.only {
			paths = append(paths, path.Join(root, name))
		}
		dir := protected.Resolve(protected.Absolute(sh.workingDir(), root))
		for _, place := range sh.placesUnder(dir) {
			for _, s.access = range []access{read, write} {
				if file := sh.firstProtectedFile(dir, place, s); file != "" {
					paths = append(paths, file)
				}
			}
		}
	}
	return slices.Compact(paths)
}

// runOnEach follows a command once for each path, which takes the place of its marks.
func (sh *shell) runOnEach(command, paths []string, marks ...string) {
	for _, file := range paths {
		filled := slices.Clone(command)
		for _, mark := range marks {
			for i := range filled {
				filled[i] = strings.ReplaceAll(filled[i], mark, file)
			}
		}
		sh.inSubscope(func() { sh.run(filled, "") })
	}
}

// argsBefore returns the arguments before the first of some words.
func argsBefore(args []string, words string) []string {
	if end := slices.IndexFunc(args, func(arg string) bool { return isOneOf(arg, words) }); end >= 0 {
		return args[:end]
	}
	return args
}

// find follows find, and returns samples of the paths that it prints.
func (sh *shell) find(args []string) string {
	for len(args) > 0 && isOneOf(args[0], "-H -L -P") {
		args = args[1:]
	}
	start := slices.IndexFunc(append(slices.Clip(args), "-end"), func(arg string) bool { return isOption(arg) || isOneOf(arg, "( !") })
	expression := args[start:]
	paths := sh.foundPaths(orWorkingDir(args[:start]), findTreeUse(expression))
	sh.checkArguments("find", valuesOf(expression, "-fprint -fprint0 -fprintf -fls"), write)
	for i, arg := range expression {
		if isOneOf(arg, "-exec -execdir -ok -okdir") {
			sh.runOnEach(argsBefore(expression[i+1:], "; +"), paths, "{}")
		} else if arg == "-delete" {
			sh.checkArguments("find", paths, write)
		}
	}
	return strings.Join(paths, "\n") + "\n"
}

// findTreeUse reads the names that a find expression asks for and rules out.
func findTreeUse(expression []string) treeUse {
	var s treeUse
	for i := 0; i+1 < len(expression); i++ {
		if !isOneOf(expression[i], "-name -iname -path -ipath") {
			continue
		}
		glob := expression[i+1]
		switch negated := i > 0 && isOneOf(expression[i-1], "! -not"); {
		case negated && strings.HasSuffix(expression[i], "name"):
			s.exceptFiles = append(s.exceptFiles, glob)
		case negated, i+2 < len(expression) && expression[i+2] == "-prune":
			s.except = append(s.except, glob)
		default:
			s.only = append(s.only, glob)
		}
	}
	return s
}

const fdValued = "-e --extension -E --exclude -t --type -d --max-depth --min-depth --exact-depth -S --size -o --owner -j --threads -c --color " +
	"--changed-within --changed-before --base-directory --search-path --ignore-file --max-results --batch-size --format --and"

// fd follows fd, as find does find.
func (sh *shell) fd(args []string) (output string) {
	own, commands := splitFd(args)
	flags := withoutOptions(own, fdValued)
	pattern, rest := withoutFirstOperand(flags)
	sh.inSubscope(func() {
		sh.changeDirs(valuesOf(own, "--base-directory"))
		roots := orWorkingDir(append(operandsOf(rest), valuesOf(own, "--search-path")...))
		paths := sh.foundPaths(roots, fdTreeUse(pattern, own, flags))
		if name := strings.NewReplacer(`\`, "", "^", "", "$", "").Replace(pattern); strings.Trim(name, ".") != "" {
			paths = append(paths, path.Join(roots[0], name)) // asked for by name, it may be at any depth
		}
		for _, command := range commands {
			if !strings.Contains(strings.Join(command, " "), "{") {
				command = append(slices.Clip(command), "{}")
			}
			sh.runOnEach(command, paths, "{}", "{.}", "{/}", "{/.}")
		}
		output = strings.Join(paths, "\n") + "\n"
	})
	return output
}

// splitFd separates fd's own arguments from the commands that it runs.
func splitFd(args []string) (own []string, commands [][]string) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		option, program, joined := strings.Cut(arg, "=")
		switch command := argsBefore(args[i+1:], ";"); {
		case isOneOf(option, "--exec --exec-batch") && joined:
			commands, i = append(commands, append([]string{program}, command...)), i+1+len(command)
		case isOneOf(arg, "--exec --exec-batch"), hasSuffix(arg, "x", "X") && takesValue(arg, "-x -X "+fdValued):
			commands, i = append(commands, command), i+1+len(command)
			if len(arg) > len("-x") { // it may be a group, as in -Hx
				own = append(own, arg)
			}
		default:
			own = append(own, arg)
		}
	}
	return own, commands
}

// fdTreeUse reads which files fd is asked for. A pattern that Go cannot read narrows nothing.
func fdTreeUse(pattern string, own, flags []string) treeUse {
	s := treeUse{
		except:           valuesOf(own, "-E --exclude"),
		skipsHidden:      !hasOption(flags, "H u --hidden --unrestricted"),
		obeysIgnoreFiles: !hasOption(flags, "I u --no-ignore --unrestricted"),
	}
	for _, extension := range valuesOf(own, "-e --extension") {
		s.only = append(s.only, "*."+strings.TrimPrefix(extension, "."))
	}
	switch {
	case hasOption(flags, "p F --full-path --fixed-strings"):
	case hasOption(flags, "g --glob") && s.only == nil && pattern != "":
		s.only = []string{pattern}
	case !hasOption(flags, "g --glob"):
		s.pattern, _ = regexp.Compile("(?i)" + pattern)
	}
	return s
}

// lsOutput returns samples of the names that ls prints: its operands and, if they are asked for, the hidden ones.
func (sh *shell) lsOutput(args []string) string {
	names := operandsOf(args)
	for _, folder := range orWorkingDir(names) {
		if hasOption(args, "a A --all --almost-all") {
			entries, _ := os.ReadDir(sh.pathOf(folder)) // a file has none
			for _, entry := range entries {
				if entry.Name()[0] == '.' {
					names = append(names, entry.Name())
				}
			}
		}
	}
	return mergeOutputs(unknown, strings.Join(names, "\n"))
}

// orWorkingDir returns the folders that a program was given, or else the working one.
func orWorkingDir(folders []string) []string {
	if len(folders) == 0 {
		return []string{"."}
	}
	return folders
}
