package guard

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Programs by what they do with the files that they are given. Any other may read and write them.
const (
	listers = "ls stat test [ du tree realpath readlink dirname basename mkdir ssh-add"
	readers = "cat file less more head tail wc diff cmp jq bat grep egrep fgrep rg ag git sha256sum md5sum"
	// Their first operand is a pattern or a program, unless an option gives it.
	matchers = "grep egrep fgrep rg ag sed awk gawk jq yq fd"
)

// textOptions take prose or a pattern, never a file to use.
const textOptions = "--message --title --body --grep --regexp --exclude --exclude-dir --ignore --ignore-pattern --expression --env-file"

// use checks one use of a file.
func (sh *shell) use(file string, how access) {
	if !sh.spend(1) {
		return
	}
	for part := range strings.SplitSeq(file, "/") { // a glob that had no folder to match in
		if strings.HasPrefix(part, ".s") && !isKnown(absolute(sh.workingDir(), file)) && matchesAny([]string{part}, repositoryFolder) {
			file = repositoryFolder
		}
	}
	sh.refuse(sh.checkPath(sh.workingDir(), file, how))
}

// checkOperands checks every argument that may be a file, or may hold one, as --file=x, @x and x:/mount do.
func (sh *shell) checkOperands(name string, args []string) {
	if name == "find" {
		return
	}
	how := read | write
	switch {
	case among(name, listers), name == "git" && gitOnlyLists(args):
		how = list
	case among(name, readers) && (name != "git" || !slices.ContainsFunc(args, func(arg string) bool { return among(arg, "checkout restore rm mv") })),
		among(name, "sed yq") && !hasOption(args, "i --in-place"):
		how = read
	case among(name, "rm touch tee truncate chmod"):
		how = write
	}
	files := fileArguments(name, args)
	operands := operandsOf(files)
	if among(name, "cp install mv ln") && len(operands) > 1 && !hasOption(args, "t --target-directory") {
		files = operands[:len(operands)-1]
		sh.receive(operands[len(files)], files)
		if among(name, "cp install") {
			how = read
		}
	}
	for _, arg := range files {
		if strings.HasPrefix(arg, "op://") {
			sh.refuse(fmt.Errorf("it hands a 1Password reference to %s; %s", shown(name), useTheGateway))
		}
		sh.useArgument(arg, how)
	}
	if s, sweeps := sweepOf(name, args); sweeps {
		sh.checkSweep(name, operands, s)
	}
}

// gitOnlyLists reports whether git uses no more than the names of the files that it is given.
func gitOnlyLists(args []string) bool {
	_, command := wrapper{valued: "-C -c"}.split(args)
	return len(command) > 0 && (among(command[0], "check-ignore ls-files") ||
		command[0] == "status" && !hasOption(command, "v --verbose") || command[0] == "rm" && hasOption(command, "--cached"))
}

// receive checks the place that files are put, which may be a folder.
func (sh *shell) receive(target string, files []string) {
	sh.use(target, write)
	for _, file := range files {
		sh.use(target+"/"+path.Base(file), write)
	}
}

func (sh *shell) useArgument(arg string, how access) {
	if strings.HasPrefix(arg, "https://") || strings.HasPrefix(arg, "http://") {
		return
	}
	sh.use(arg, how)
	if isOption(arg) && arg[1] != '-' {
		sh.use(arg[2:], how)
	}
	const separators = "=:@,<"
	if strings.ContainsAny(arg, separators) && !strings.ContainsAny(arg, " \n") {
		for part := range strings.FieldsFuncSeq(arg, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			sh.use(sh.expandHome(part), how)
		}
	}
}

// fileArguments leaves out the arguments that the program takes as text, or as a key that it does not show.
func fileArguments(name string, args []string) (files []string) {
	skipped := textOptions
	switch {
	case among(name, "git gh"):
		skipped += " -m -am -b -t -S -G -e"
	case among(name, "ssh scp sftp"):
		skipped += " -i"
	case among(name, "rsync sed"):
		skipped += " -e"
	case among(name, "grep egrep fgrep rg"):
		skipped += " -e -g --glob --include -A -B -C -m -t --type --context --max-count"
	case name == "tree":
		skipped += " -I"
	}
	pattern := among(name, matchers) && len(valuesOf(args, "--regexp --expression -f --file")) == 0 && (!among("-e", skipped) || len(valuesOf(args, "-e")) == 0)
	for i := 0; i < len(args); i++ {
		option, _, joined := strings.Cut(args[i], "=")
		switch {
		case among(option, skipped):
			if !joined {
				i++
			}
		case pattern && !isOption(args[i]):
			pattern = false
		default:
			files = append(files, args[i])
			pattern = pattern || name == "git" && args[i] == "grep" && !slices.Contains(args, "-e")
		}
	}
	return files
}

// sweepOf says how a program uses the files under the folders that it is given, if it does.
func sweepOf(name string, args []string) (s sweep, sweeps bool) {
	s = sweep{access: read, only: valuesOf(args, "--include"), except: valuesOf(args, "--exclude --exclude-dir")}
	switch name {
	case "grep", "egrep", "fgrep", "diff", "zip", "scp":
		return s, hasOption(args, "r R --recursive")
	case "cp", "rsync":
		return s, hasOption(args, "r R a --recursive --archive")
	case "tar":
		return s, len(args) > 0 && (hasOption(args, "c --create") || !isOption(args[0]) && strings.Contains(args[0], "c"))
	case "rg", "ag":
		for _, glob := range valuesOf(args, "-g --glob") {
			if negated, excludes := strings.CutPrefix(glob, "!"); excludes {
				s.except = append(s.except, strings.TrimSuffix(negated, "/**"))
			} else {
				s.only = append(s.only, glob)
			}
		}
		s.obeysIgnoreFiles = len(s.only) == 0 && !hasOption(args, "u --no-ignore")
		return s, hasOption(args, "u . --hidden") || len(s.only) > 0
	case "rm", "chmod", "chown":
		return sweep{access: write}, hasOption(args, "r R --recursive")
	case "mv":
		return sweep{access: write}, true
	case "git":
		return gitSweep(args)
	}
	return s, false
}

// gitSweep knows the uses of git that reach files which it otherwise ignores.
func gitSweep(args []string) (s sweep, sweeps bool) {
	if slices.Contains(args, "clean") {
		return sweep{access: write, except: append(valuesOf(args, "-e --exclude"), "*.json", "*.toml")}, hasOption(args, "x X") && !hasOption(args, "n --dry-run")
	}
	_, command := wrapper{valued: "-C -c"}.split(args)
	options := map[string]string{"add": "f --force", "stash": "a --all", "diff": "--no-index", "grep": "--no-index --no-exclude-standard"}
	return sweep{access: read}, len(command) > 0 && hasOption(command, options[command[0]])
}

func (sh *shell) checkSweep(name string, folders []string, s sweep) {
	switch {
	case name == "git" && slices.Contains(folders, "stash"):
		folders = []string{"."}
	case name == "git":
		folders = append(folders[min(1, len(folders)):], ".")[:max(1, len(folders)-1)]
	case among(name, "cp rsync scp mv") && len(folders) > 0:
		folders = folders[:len(folders)-1] // the last one receives
	case among(name, matchers) && len(folders) == 0:
		folders = []string{"."}
	}
	for _, folder := range folders {
		if folder != "" && sh.spend(1) {
			sh.refuse(sh.checkTree(absolute(sh.workingDir(), folder), s))
		}
	}
}

// found follows find, and returns paths that stand for those that it prints.
func (sh *shell) found(args []string) string {
	for len(args) > 0 && among(args[0], "-H -L -P") {
		args = args[1:]
	}
	start := slices.IndexFunc(append(args[:len(args):len(args)], "-end"), func(arg string) bool { return isOption(arg) || among(arg, "( !") })
	roots, expression := args[:start], args[start:]
	if len(roots) == 0 {
		roots = []string{"."}
	}
	s := findSweep(expression)
	var paths []string
	for _, root := range roots {
		sh.use(root, list)
		paths = append(paths, path.Join(root, unknown))
		for _, name := range s.only {
			paths = append(paths, path.Join(root, name))
		}
		for _, place := range sh.placesUnder(absolute(sh.workingDir(), root)) {
			if file := sh.firstReached(place, s); file != "" {
				paths = append(paths, file)
			}
		}
	}
	for i, arg := range expression {
		command := expression[i+1:]
		if end := slices.IndexFunc(command, func(arg string) bool { return arg == ";" || arg == "+" }); end >= 0 {
			command = command[:end]
		}
		for _, file := range paths {
			if among(arg, "-exec -execdir -ok -okdir") {
				sh.apart(func() { sh.run(replaceAll(command, "{}", file), "") })
			} else if arg == "-delete" {
				sh.use(file, write)
			}
		}
	}
	return strings.Join(paths, "\n") + "\n"
}

// findSweep reads the names that a find expression asks for and rules out.
func findSweep(expression []string) sweep {
	s := sweep{access: read}
	for i := 0; i+1 < len(expression); i++ {
		if !among(expression[i], "-name -iname -path -ipath") {
			continue
		}
		glob := expression[i+1]
		if i > 0 && among(expression[i-1], "! -not") || i+2 < len(expression) && expression[i+2] == "-prune" {
			s.except = append(s.except, strings.TrimSuffix(glob, "/*"))
		} else {
			s.only = append(s.only, glob)
		}
	}
	return s
}
