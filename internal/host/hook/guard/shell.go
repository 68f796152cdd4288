package guard

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A shell follows one command. Its methods take what a piece of code would read
// on its standard input and return what it would print, as far as those are known.
type shell struct {
	*Guard
	scope     scope
	functions map[string]*syntax.Stmt
	active    []string               // the functions and scripts being followed, which are not entered again
	outputs   map[syntax.Node]string // of substitutions
	written   map[string]string      // what the command itself puts in files, by path
	input     string                 // of the statement being followed, which its substitutions share
	checked   map[fileUse]bool
	loaded    map[string]bool // the variables that came from a .env file
	// noteDotenv, if it is set, is told of a .env file that is read, in place of a refusal.
	noteDotenv func(file string)
	inScript   bool // the code is a script on disk
	dotGlob    bool
	xtrace     bool // set -x prints every value that is expanded
	// ignoresUnclear is set in text that is not the agent's command itself, such as a
	// script on disk. There, code that cannot be worked out passes.
	ignoresUnclear bool
	depth, steps   int
	err            error // the first refusal
}

func (g *Guard) newShell() *shell {
	sh := &shell{
		Guard:     g,
		scope:     scope{"@": {nil}},
		functions: map[string]*syntax.Stmt{},
		outputs:   map[syntax.Node]string{},
		written:   map[string]string{},
		loaded:    map[string]bool{},
		checked:   map[fileUse]bool{},
	}
	sh.scope.set("PWD", g.dir)
	sh.scope.set("IFS", " \t\n")
	for _, name := range []string{"$", "!", "?", "PPID", "RANDOM", "_", "REPLY"} {
		sh.scope.set(name, unknown)
	}
	return sh
}

func (sh *shell) refuse(err error) {
	if sh.err == nil && (!sh.ignoresUnclear || !errors.Is(err, errUnclear)) {
		sh.err = err
	}
}

// countSteps adds to the work done, and reports whether to go on.
func (sh *shell) countSteps(steps int) bool {
	sh.steps += steps
	if sh.steps > maxSteps {
		sh.refuse(unclear("it has too many commands, words or files; split it"))
	}
	return sh.err == nil && sh.steps <= maxSteps
}

// followNested follows code one level deeper, within the limits.
func (sh *shell) followNested(follow func() string) string {
	if sh.depth >= maxNesting {
		sh.refuse(unclear("it nests more than %d deep; flatten it", maxNesting))
		return unknown
	}
	if !sh.countSteps(1) {
		return unknown
	}
	sh.depth++
	defer func() { sh.depth-- }()
	return follow()
}

// followCode follows shell code in the present scope. Like a shell, it runs what comes before a syntax error.
func (sh *shell) followCode(code, input string) string {
	if !sh.countSteps(len(code) / 64) {
		return unknown
	}
	var statements []*syntax.Stmt
	for statement, err := range syntax.NewParser(syntax.Variant(syntax.LangBash)).StmtsSeq(strings.NewReader(code)) {
		if err != nil {
			sh.refuse(unclear("it is not valid Bash (%s); correct it", quoteForMessage(err.Error())))
		} else {
			statements = append(statements, statement)
		}
	}
	return sh.statements(statements, input)
}

// ignoringUnclear follows code that is refused only for what is found in it, not for being hard to work out.
func (sh *shell) ignoringUnclear(follow func()) {
	was := sh.ignoresUnclear
	sh.ignoresUnclear = true
	follow()
	sh.ignoresUnclear = was
}

// followPossibleCode follows text that some program may hand to a shell.
func (sh *shell) followPossibleCode(text string) {
	sh.ignoringUnclear(func() { sh.inSubscope(func() { sh.followCode(text, unknown) }) })
}

func (sh *shell) statements(statements []*syntax.Stmt, input string) string {
	var output strings.Builder
	for _, statement := range statements {
		output.WriteString(sh.statement(statement, input))
	}
	return output.String()
}

func (sh *shell) statement(statement *syntax.Stmt, input string) string {
	return sh.followNested(func() string {
		defer func(outer string) { sh.input = outer }(sh.input)
		sh.input = input
		var targets []string
		for _, r := range statement.Redirs {
			targets = append(targets, sh.redirect(r)...)
		}
		output := sh.input // as in $(<file)
		if statement.Cmd != nil {
			redirected := sh.input
			sh.input = mergeOutputs(input, redirected) // substitutions come before or after, by the kind of command
			output = sh.command(statement.Cmd, redirected)
		}
		for _, target := range targets {
			sh.written[target] += output + "\n"
		}
		return output
	})
}

func (sh *shell) command(command syntax.Command, input string) string {
	output := unknown
	switch c := command.(type) {
	case *syntax.CallExpr:
		return sh.call(c, input)
	case *syntax.Block:
		return sh.statements(c.Stmts, input)
	case *syntax.Subshell:
		sh.inSubscope(func() { output = sh.statements(c.Stmts, input) })
	case *syntax.BinaryCmd:
		return sh.chain(c, input)
	case *syntax.IfClause:
		for branch := c; branch != nil; branch = branch.Else {
			sh.followOptional(func() { sh.statements(slices.Concat(branch.Cond, branch.Then), input) })
		}
	case *syntax.WhileClause:
		// Twice, since one turn may set what the next one runs.
		sh.followOptional(func() { sh.statements(slices.Concat(c.Cond, c.Do, c.Cond, c.Do), input) })
	case *syntax.ForClause:
		sh.loop(c, input)
	case *syntax.CaseClause:
		sh.followSubstitutions(c.Word)
		for _, item := range c.Items {
			for _, pattern := range item.Patterns {
				sh.followSubstitutions(pattern)
			}
			sh.followOptional(func() { sh.statements(item.Stmts, input) })
		}
	case *syntax.FuncDecl:
		sh.declareFunction(c)
		return ""
	case *syntax.DeclClause:
		sh.declare(c)
		return ""
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return sh.statement(c.Stmt, input)
		}
	case *syntax.CoprocClause:
		sh.statement(c.Stmt, unknown)
	default: // tests and arithmetic run nothing but their substitutions
		sh.followSubstitutions(c)
	}
	return output
}

// chain follows a run of commands joined by pipes, or by && and ||.
func (sh *shell) chain(last *syntax.BinaryCmd, input string) (output string) {
	isPipe := func(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		inner, isChain := left.Cmd.(*syntax.BinaryCmd)
		if !isChain || len(left.Redirs) > 0 || isPipe(inner) != isPipe(last) {
			break
		}
		links = append(links, inner)
	}
	slices.Reverse(links)
	if isPipe(last) {
		stages := []*syntax.Stmt{links[0].X}
		for _, link := range links {
			stages = append(stages, link.Y)
		}
		output = unknown
		if !sh.filtersEnvironment(stages) {
			sh.inSubscope(func() { output = sh.statement(stages[0], input) })
		}
		for _, link := range links {
			sh.followOptional(func() { output = sh.statement(link.Y, output) })
		}
		return output
	}
	output = sh.statement(links[0].X, input)
	var stops []scope // the chain may end after any of its commands
	for _, link := range links {
		if link.Op == syntax.OrStmt {
			sh.mergeScopes(stops)
			stops = nil
		}
		stops = append(stops, maps.Clone(sh.scope))
		next := sh.statement(link.Y, input)
		if link.Op == syntax.AndStmt {
			output += next
		} else if next != "" {
			output = mergeOutputs(output, next)
		}
	}
	sh.mergeScopes(stops)
	return output
}

func (sh *shell) mergeScopes(others []scope) {
	for _, other := range others {
		sh.mergeScope(other)
	}
}

// mergeOutputs stands for text that may be a or b. Run as a program it is unknown; used as files, both are checked.
func mergeOutputs(a, b string) string {
	if a == b {
		return a
	}
	return unknown + "\n" + strings.TrimPrefix(a, unknown+"\n") + "\n" + b
}

func (sh *shell) loop(c *syntax.ForClause, input string) {
	variables := sh.followSubstitutions(c.Loop)
	sh.followOptional(func() {
		if each, overWords := c.Loop.(*syntax.WordIter); overWords {
			var items []string
			sh.eachCombination(append(variables, "@", "PWD"), func() {
				items = append(items, sh.fields(each.Items...)...)
				if !each.InPos.IsValid() {
					items = append(items, sh.Get("@").List...)
				}
			})
			sh.scope.set(each.Name.Value, items...)
		}
		sh.statements(c.Do, input)
	})
}

func (sh *shell) declareFunction(c *syntax.FuncDecl) {
	if c.Name != nil {
		sh.functions[c.Name.Value] = c.Body
	}
	// A trap or another shell may call it, so it is followed here as well as at each call.
	sh.ignoringUnclear(func() {
		sh.inSubscope(func() {
			sh.scope.set("@", unknown)
			sh.statement(c.Body, unknown)
		})
	})
}

func (sh *shell) declare(c *syntax.DeclClause) {
	if sh.exportDotenv(c) {
		return
	}
	sh.eachCombination(sh.followSubstitutions(c), func() {
		var options, names []string
		for _, a := range c.Args {
			switch {
			case a.Name == nil:
				options = append(options, sh.fields(a.Value)...)
			case a.Naked:
				names = append(names, a.Name.Value)
			default:
				sh.assign(a)
				if c.Variant.Value == "nameref" || hasOption(options, "n") {
					sh.scope.set(a.Name.Value, sh.Get(sh.Get(a.Name.Value).String()).String())
				}
			}
		}
		sh.declareWords(options, names, slices.ContainsFunc(c.Args, func(a *syntax.Assign) bool { return !a.Naked }))
	})
}

// exportAll sets the NAME=value words at the start of some arguments, and returns the rest.
func (sh *shell) exportAll(args []string) []string {
	for len(args) > 0 {
		name, text, isAssignment := strings.Cut(args[0], "=")
		if !isAssignment || !syntax.ValidName(name) {
			break
		}
		sh.export(name, value{text})
		args = args[1:]
	}
	return args
}

func (sh *shell) call(c *syntax.CallExpr, input string) (output string) {
	variables := append(sh.followSubstitutions(c), "PWD")
	for _, a := range c.Assigns {
		if a.Append {
			variables = append(variables, a.Name.Value)
		}
	}
	first := true
	sh.eachCombination(variables, func() {
		args := sh.fields(c.Args...)
		if sh.ignoresUnclear && len(args) == 1 && len(c.Args) > 1 && isOneOf(args[0], "set env printenv") {
			args = nil // a script's `set $files` is not meant as a bare set
		}
		printed := sh.runWith(c.Assigns, args, input)
		if first {
			output, first = printed, false
		} else if sh.countSteps(len(output) / 256) {
			output = mergeOutputs(output, printed)
		}
	})
	return output
}

// runWith runs a command under assignments that last only as long as it does, or makes them if there is none.
func (sh *shell) runWith(assignments []*syntax.Assign, args []string, input string) string {
	for _, a := range assignments {
		if before, set := sh.scope[a.Name.Value]; len(args) > 0 && set {
			defer func() { sh.scope[a.Name.Value] = before }()
		} else if len(args) > 0 {
			defer func() { delete(sh.scope, a.Name.Value) }()
		}
		sh.assign(a)
	}
	return sh.run(args, input)
}
