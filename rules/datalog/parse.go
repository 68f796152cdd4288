package datalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"codeberg.org/TauCeti/mangle-go/ast"
	"codeberg.org/TauCeti/mangle-go/parse"
	"codeberg.org/TauCeti/mangle-go/parse/gen"
	"github.com/antlr4-go/antlr/v4"
)

// Limits on one source file.
const (
	MaxSourceBytes = 256 << 10
	MaxNesting     = 16
)

// Source is one file of rules.
type Source struct {
	File, Text string
	// Trusted files may define any predicate. The others may only add to the
	// Schema's open predicates and define helpers of their own.
	Trusted bool
}

// Error is a fault in a rule, with its place.
type Error struct {
	File    string
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// rule is a clause and where it was written.
type rule struct {
	clause    ast.Clause
	source    *Source
	line      int
	variables []ast.Variable
	classes   []*class // of each variable
}

func (r *rule) errorf(format string, args ...any) error {
	return &Error{File: r.source.File, Line: r.line, Message: fmt.Sprintf(format, args...)}
}

// parserMu guards Mangle's parser, which shares its prediction caches between instances.
var parserMu sync.Mutex

func parseSource(source *Source) (rules []*rule, err error) {
	fail := func(line int, message string) ([]*rule, error) {
		return nil, &Error{File: source.File, Line: line, Message: message}
	}
	if len(source.Text) > MaxSourceBytes {
		return fail(1, fmt.Sprintf("the file is over %d KiB; split it", MaxSourceBytes>>10))
	}
	parserMu.Lock()
	defer parserMu.Unlock()
	defer func() {
		if recover() != nil { // Mangle's visitor panics on some malformed terms
			rules, err = fail(1, "the file is not valid Mangle; check its terms")
		}
	}()
	lines, err := clauseLines(source)
	if err != nil {
		return nil, err
	}
	unit, err := parse.Unit(strings.NewReader(source.Text))
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		place, message, _ := strings.Cut(first, " ")
		lineText, _, _ := strings.Cut(place, ":")
		line, _ := strconv.Atoi(lineText)
		return fail(max(line, 1), "syntax error: "+message)
	}
	for i, clause := range unit.Clauses {
		line := 1
		if i < len(lines) {
			line = lines[i]
		}
		rules = append(rules, &rule{clause: clause, source: source, line: line})
	}
	return rules, nil
}

// clauseLines finds the line on which each clause starts, which Mangle's syntax
// tree does not keep, and refuses what should never reach the parser.
func clauseLines(source *Source) ([]int, error) {
	lexer := gen.NewMangleLexer(antlr.NewInputStream(source.Text))
	lexer.RemoveErrorListeners()
	var lines []int
	depth, atStart := 0, true
	for token := lexer.NextToken(); token.GetTokenType() != antlr.TokenEOF; token = lexer.NextToken() {
		if token.GetChannel() != antlr.TokenDefaultChannel {
			continue
		}
		text := token.GetText()
		if token.GetTokenType() == gen.MangleLexerDOT_TYPE || slices.Contains([]string{"Decl", "Package", "Use"}, text) {
			return nil, &Error{File: source.File, Line: token.GetLine(), Message: text + " is not supported in policy rules; remove it"}
		}
		if atStart {
			lines = append(lines, token.GetLine())
		}
		atStart = text == "."
		switch text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth = max(depth-1, 0)
		}
		if depth > MaxNesting {
			return nil, &Error{
				File:    source.File,
				Line:    token.GetLine(),
				Message: fmt.Sprintf("terms nest more than %d deep; flatten them", MaxNesting),
			}
		}
	}
	return lines, nil
}

// atomOf returns the atom of a positive or negated premise.
func atomOf(premise ast.Term) (atom ast.Atom, negated, ok bool) {
	switch p := premise.(type) {
	case ast.Atom:
		return p, false, true
	case ast.NegAtom:
		return p.Atom, true, true
	}
	return ast.Atom{}, false, false
}

// operands returns the terms that a premise relates.
func operands(premise ast.Term) []ast.BaseTerm {
	switch p := premise.(type) {
	case ast.Eq:
		return []ast.BaseTerm{p.Left, p.Right}
	case ast.Ineq:
		return []ast.BaseTerm{p.Left, p.Right}
	}
	atom, _, _ := atomOf(premise)
	return atom.Args
}

// walkTerms visits the terms and everything nested in them.
func walkTerms(terms []ast.BaseTerm, visit func(ast.BaseTerm)) {
	for _, term := range terms {
		visit(term)
		if call, ok := term.(ast.ApplyFn); ok {
			walkTerms(call.Args, visit)
		}
	}
}

// walkClause visits every term of a clause.
func walkClause(clause ast.Clause, visit func(ast.BaseTerm)) {
	walkTerms(clause.Head.Args, visit)
	for _, premise := range clause.Premises {
		walkTerms(operands(premise), visit)
	}
}

// mapClause returns a copy of the clause with its terms, innermost first, and
// then its atoms replaced.
func mapClause(clause ast.Clause, term func(ast.BaseTerm) ast.BaseTerm, atom func(ast.Atom) ast.Atom) ast.Clause {
	var mapTerms func(terms ...ast.BaseTerm) []ast.BaseTerm
	mapTerms = func(terms ...ast.BaseTerm) []ast.BaseTerm {
		mapped := make([]ast.BaseTerm, len(terms))
		for i, t := range terms {
			if call, ok := t.(ast.ApplyFn); ok {
				t = ast.ApplyFn{Function: call.Function, Args: mapTerms(call.Args...)}
			}
			mapped[i] = term(t)
		}
		return mapped
	}
	mapAtom := func(a ast.Atom) ast.Atom { return atom(ast.Atom{Predicate: a.Predicate, Args: mapTerms(a.Args...)}) }
	mapped := ast.Clause{Head: mapAtom(clause.Head)}
	for _, premise := range clause.Premises {
		switch p := premise.(type) {
		case ast.Atom:
			premise = mapAtom(p)
		case ast.NegAtom:
			premise = ast.NegAtom{Atom: mapAtom(p.Atom)}
		case ast.Eq:
			sides := mapTerms(p.Left, p.Right)
			premise = ast.Eq{Left: sides[0], Right: sides[1]}
		case ast.Ineq:
			sides := mapTerms(p.Left, p.Right)
			premise = ast.Ineq{Left: sides[0], Right: sides[1]}
		}
		mapped.Premises = append(mapped.Premises, premise)
	}
	return mapped
}
