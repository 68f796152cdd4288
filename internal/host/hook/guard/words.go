package guard

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// followSubstitutions follows every substitution under a node, whether or not its value
// will be needed, and returns the variables that the node reads.
func (sh *shell) followSubstitutions(node syntax.Node) (variables []string) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CmdSubst:
			sh.inSubscope(func() { sh.outputs[n] = sh.statements(n.Stmts, sh.input) })
			return false
		case *syntax.ProcSubst:
			sh.inSubscope(func() { sh.outputs[n] = sh.statements(n.Stmts, unknown) })
			return false
		case *syntax.ParamExp:
			if n.Param != nil {
				variables = append(variables, variableOf(n.Param.Value))
				sh.checkExpansion(n)
			}
		}
		return sh.err == nil
	})
	return variables
}

// checkExpansion refuses one that traces a secret, or cuts or rewrites it, which would lose its mark.
func (sh *shell) checkExpansion(p *syntax.ParamExp) {
	operator := ""
	if p.Exp != nil {
		operator = p.Exp.Op.String()
	}
	edits := p.Slice != nil || p.Repl != nil || operator != "" && !strings.ContainsAny(operator, "+-?=")
	if edits || sh.xtrace && !p.Length && !strings.Contains(operator, "+") {
		sh.checkText(sh.Get(p.Param.Value).String())
	}
}

func (sh *shell) expander() *expand.Config {
	return &expand.Config{
		Env: sh, ExtGlob: true, DotGlob: sh.dotGlob,
		CmdSubst: func(w io.Writer, node *syntax.CmdSubst) error {
			_, err := io.WriteString(w, sh.outputs[node])
			return err
		},
		ProcSubst: func(node *syntax.ProcSubst) (string, error) {
			pipe := "/dev/fd/pipe" + strconv.Itoa(len(sh.written))
			sh.written[pipe] = sh.outputs[node]
			return pipe, nil
		},
		ReadDir2: func(dir string) ([]fs.DirEntry, error) {
			if !sh.countSteps(1) {
				return nil, nil
			}
			entries, err := os.ReadDir(dir)
			if errors.Is(err, fs.ErrPermission) { // to a shell, that folder is empty
				return nil, nil
			}
			sh.countSteps(len(entries) / 16)
			return entries, err
		},
	}
}

// fields expands words as a shell does for a command.
func (sh *shell) fields(words ...*syntax.Word) (fields []string) {
	for _, word := range words {
		expanded := tryExpand(func() error {
			for field, err := range expand.FieldsSeq(sh.expander(), word) {
				if err != nil || !sh.countSteps(1+len(field)/256) {
					return err
				}
				fields = append(fields, field)
			}
			return nil
		})
		if !expanded {
			fields = append(fields, sh.approximateWord(word))
		}
	}
	if !sh.countSteps(0) {
		return nil
	}
	return fields
}

// text expands a word to one string, with [expand.Literal] or [expand.Document].
func (sh *shell) text(how func(*expand.Config, *syntax.Word) (string, error), word *syntax.Word) (text string) {
	if !tryExpand(func() (err error) { text, err = how(sh.expander(), word); return err }) {
		return sh.approximateWord(word)
	}
	sh.countSteps(len(text) / 256)
	return text
}

// tryExpand reports whether the expander succeeds. It panics on some patterns, and on syntax that it does not know.
func tryExpand(try func() error) (succeeded bool) {
	defer func() { _ = recover() }()
	return try() == nil
}

// approximateWord stands for a word that cannot be expanded: it is unknown, apart from its plain text and its secrets.
func (sh *shell) approximateWord(word *syntax.Word) string {
	var text strings.Builder
	syntax.Walk(word, func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil, *syntax.Word, *syntax.DblQuoted:
			return true
		case *syntax.Lit:
			text.WriteString(n.Value)
		case *syntax.SglQuoted:
			text.WriteString(n.Value)
		case *syntax.ParamExp:
			if n.Param != nil {
				sh.checkText(sh.Get(n.Param.Value).String())
			}
			text.WriteString(unknown)
		default:
			text.WriteString(unknown)
		}
		return false
	})
	return text.String()
}

func (sh *shell) assign(a *syntax.Assign) {
	if a.Name == nil || a.Naked {
		return
	}
	var v value
	if a.Array != nil {
		for _, element := range a.Array.Elems {
			if element.Value != nil {
				v = append(v, sh.fields(element.Value)...)
			}
		}
	} else {
		v = value{sh.text(expand.Literal, a.Value)}
	}
	old := sh.Get(a.Name.Value)
	items := old.List
	if old.Kind == expand.String {
		items = value{old.Str}
	}
	switch {
	case a.Index != nil: // whichever item is asked for, it may be this one
		sh.scope[a.Name.Value] = []value{v, slices.Concat(items, v)}
	case a.Append && a.Array != nil:
		sh.scope[a.Name.Value] = []value{slices.Concat(items, v)}
	case a.Append:
		sh.scope.set(a.Name.Value, old.String()+v[0])
	default:
		sh.export(a.Name.Value, v)
	}
}

// export sets a variable. Some hold a command that other programs will run.
func (sh *shell) export(name string, v value) {
	sh.scope[name] = []value{v}
	if hasSuffix(name, "EDITOR", "PAGER", "ASKPASS", "_COMMAND") || isOneOf(name, "VISUAL BROWSER GIT_EXTERNAL_DIFF LESSOPEN") {
		sh.followPossibleCode(strings.Join(v, " "))
	}
}
