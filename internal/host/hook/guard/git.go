package guard

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules/protected"
)

// gitText lists, by subcommand, the options that take prose, a name or a pattern.
var gitText = map[string]string{
	"commit": "-m", "tag": "-m", "stash": "-m", "merge": "-m", "notes": "-m",
	"checkout": "-b -B", "switch": "-c -C", "worktree": "-b -B", "clone": "-b",
	"log": "-S -G", "diff": "-S -G", "show": "-S -G", "grep": "-e -A -B -C -m", "clean": "-e",
}

// gitIgnoredFileOptions lists, by subcommand, the options with which git reads the files that it otherwise ignores.
var gitIgnoredFileOptions = map[string]string{
	"add":   "f --force",
	"stash": "a --all",
	"diff":  "--no-index",
	"grep":  "--no-index --no-exclude-standard",
}

// git follows git, and returns samples of the ignored paths that it prints.
func (sh *shell) git(args []string, input string) string {
	sh.followGitSettings(args)
	own, command := wrapper{valueOptions: "-C -c --git-dir --work-tree --namespace"}.split(args)
	output := unknown
	if len(command) == 0 {
		return output
	}
	sh.inSubscope(func() {
		sh.changeDirs(valuesOf(own, "-C --work-tree"))
		sh.checkArguments("git", valuesOf(own, "--git-dir"), read)
		verb, args := command[0], command[1:]
		if what := gitRisk(verb, args); what != "" {
			sh.noteRiskyGit(what)
		}
		files := withoutOptions(args, textOptions+" "+gitText[verb])
		if verb == "grep" && !givesPattern(verb, args) {
			_, files = withoutFirstOperand(files)
		}
		folders := orWorkingDir(operandsOf(files))
		if stagesUnseen(verb, args) {
			files = slices.DeleteFunc(files, sh.isProjectKey)
		}
		sh.checkArguments("git", files, gitAccess(verb, args))
		sh.checkArguments("git", valuesOf(args, "--output"), write)
		if verb == "stash" {
			folders = []string{"."}
		}
		switch {
		case verb == "apply" || verb == "am":
			diffs := operandsOf(withoutOptions(args, "--directory --exclude --include -p -C"))
			under := cmp.Or(append(valuesOf(args, "--directory"), ".")...)
			sh.applyDiffs(diffs, input, under, !hasOption(args, "--check --stat --numstat --summary") || hasOption(args, "--apply"))
		case verb == "clean" && hasOption(args, "x X") && !hasOption(files, "n --dry-run"):
			sh.checkTrees(folders, treeUse{access: write, except: append(valuesOf(args, "-e --exclude"), "*.json", "*.toml")})
		case verb == "ls-files" && hasOption(args, "o --others") && (!hasOption(args, "--exclude-standard") || hasOption(args, "i --ignored")):
			output = strings.Join(sh.foundPaths(folders, treeUse{}), "\n")
		case hasOption(args, gitIgnoredFileOptions[verb]):
			sh.checkTrees(folders, treeUse{access: read})
		}
	})
	return output
}

// followGitSettings follows the commands and the files that git is told to use.
func (sh *shell) followGitSettings(args []string) {
	for _, setting := range valuesOf(args, "-c") {
		name, value, _ := strings.Cut(setting, "=")
		sh.followPossibleCode(strings.TrimPrefix(value, "!"))
		if strings.EqualFold(name, "include.path") {
			sh.checkFile(sh.expandHome(value), read)
		}
	}
	for _, code := range valuesOf(args, "--exec -x --extcmd --upload-pack --receive-pack") {
		sh.followPossibleCode(code)
	}
	if slices.Contains(args, "config") {
		sh.followPossibleCode(strings.TrimPrefix(args[len(args)-1], "!"))
	}
}

// stagesUnseen reports whether a subcommand puts files in git without showing them.
func stagesUnseen(verb string, args []string) bool {
	return isOneOf(verb, "add commit") && hasOnlyOptions(withoutOptions(args, "-m --message"), "-f --force -A --all -q -N")
}

// isProjectKey reports whether a file is a key that lies in the project, as a test's fixture does, and not one of the user's own.
func (sh *shell) isProjectKey(file string) bool {
	target := protected.Resolve(protected.Absolute(sh.workingDir(), file))
	holdsTarget := func(folder string) bool { return strings.HasPrefix(target+"/", folder+"/") }
	kind := sh.places.KindOf(target)
	isKey := protected.IsPrivateKey(target) && (kind == "" || kind == protected.Credentials) || isOneOf(path.Ext(target), ".p12 .pfx")
	return isKey && kind != protected.Repository && holdsTarget(protected.Resolve(sh.dir)) &&
		!slices.ContainsFunc(sh.places.Known, holdsTarget)
}

// gitAccess says how a subcommand uses the files that it is given.
func gitAccess(verb string, args []string) access {
	switch {
	case isOneOf(verb, "check-ignore ls-files"),
		verb == "status" && !hasOption(args, "v --verbose"),
		verb == "log" && hasOnlyOptions(args, "--oneline --all --follow --stat --name-only --name-status --full-history"),
		verb == "reset" && hasOnlyOptions(args, "-q"),
		verb == "restore" && len(args) > 0 && args[0] == "--staged" && hasOnlyOptions(args, "--staged"),
		verb == "rm" && hasOption(args, "--cached"):
		return list
	case isOneOf(verb, "checkout restore rm mv clean"):
		return read | write
	}
	return read
}
