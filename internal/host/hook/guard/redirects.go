package guard

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// redirect follows a redirection, and returns the files that it may write.
// One that reads gives its descriptor every text that it may stand for.
func (sh *shell) redirect(r *syntax.Redirect) (targets []string) {
	var inputs []string
	sh.eachCombination(append(sh.followSubstitutions(r), "PWD"), func() {
		if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc {
			inputs = append(inputs, sh.checkText(sh.hereText(r)))
			return
		}
		for _, file := range sh.fields(r.Word) {
			sh.checkText(file)
			switch r.Op {
			case syntax.DplIn:
				inputs = append(inputs, sh.contents("/dev/fd/"+file, sh.input))
			case syntax.RdrInOut:
				sh.checkFile(file, write)
				fallthrough
			case syntax.RdrIn:
				sh.checkFile(file, read)
				inputs = append(inputs, sh.contents(file, sh.input))
			case syntax.AppOut, syntax.AppAll:
				sh.noteAppend(sh.pathOf(file))
				fallthrough
			default:
				sh.checkFile(file, write)
				targets = append(targets, sh.pathOf(file))
			}
		}
	})
	switch text := strings.Join(slices.Compact(inputs), "\n"); {
	case inputs == nil:
	case r.N == nil || r.N.Value == "0":
		sh.input = text
	default:
		sh.written["/dev/fd/"+r.N.Value] = text
	}
	return targets
}

// hereText returns the text of a here-document or a here-string.
func (sh *shell) hereText(r *syntax.Redirect) string {
	switch delimiter := r.Word.Lit(); {
	case r.Op == syntax.WordHdoc:
		return sh.text(expand.Literal, r.Word)
	case r.Hdoc != nil && (delimiter == "" || strings.Contains(delimiter, `\`)): // it is quoted
		return r.Hdoc.Lit()
	}
	return sh.text(expand.Document, r.Hdoc)
}
