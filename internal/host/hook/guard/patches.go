package guard

import (
	"path"
	"strconv"
	"strings"
)

// Patch checks the files that a patch in Codex's format names. A change to one
// shows whether a guess at its lines was right, so it counts as reading too.
func (g *Guard) Patch(patch string) error { return g.checkPatch(g.dir, patch) }

func (g *Guard) checkPatch(dir, patch string) error {
	uses := map[string]access{"*** Add File": write, "*** Delete File": write, "*** Move to": write, "*** Update File": read | write}
	for line := range strings.Lines(patch) {
		if verb, file, _ := strings.Cut(strings.TrimSpace(line), ": "); uses[verb] != 0 {
			if err := g.checkPath(dir, strings.TrimSpace(file), uses[verb]); err != nil {
				return err
			}
		}
	}
	return nil
}

// patch follows the program of that name, which reads a diff from its input, from -i or from its second operand.
func (sh *shell) patch(args []string, input string) {
	sh.inSubscope(func() {
		sh.changeDirs(valuesOf(args, "-d --directory"))
		operands := operandsOf(withoutOptions(args, "-d --directory -i --input -o --output -p --strip -r -F -B -D -V -Y -z"))
		diffs := append(valuesOf(args, "-i --input"), operands[min(1, len(operands)):]...)
		sh.applyDiffs(diffs, input, ".", !hasOption(args, "--dry-run"))
	})
}

// applyDiffs checks the files that some diffs, or else the input, would change under a folder.
func (sh *shell) applyDiffs(diffs []string, input, folder string, writes bool) {
	how := read
	if writes {
		how |= write
	}
	if len(diffs) > 0 {
		input = sh.concatenate(diffs, input)
	}
	for line := range strings.Lines(sh.readFiles(input)) {
		// Any number of a name's first folders may be stripped.
		for _, file := range filesInHeader(strings.TrimSpace(line)) {
			for more := true; more; _, file, more = strings.Cut(file, "/") {
				sh.checkFile(path.Join(folder, file), how)
			}
		}
	}
}

// filesInHeader returns the files that a line names, in a unified, a context or git's diff.
func filesInHeader(line string) []string {
	for _, header := range []string{"--- ", "+++ ", "*** ", "Index: ", "rename from ", "rename to ", "copy from ", "copy to ", "diff --git "} {
		if rest, isHeader := strings.CutPrefix(line, header); isHeader {
			rest, _, _ = strings.Cut(rest, "\t") // a time may follow
			files := []string{rest}
			if header == "diff --git " {
				files = strings.Fields(rest)
			}
			for i, file := range files {
				if unquoted, err := strconv.Unquote(file); err == nil {
					files[i] = unquoted
				}
			}
			return files
		}
	}
	return nil
}
