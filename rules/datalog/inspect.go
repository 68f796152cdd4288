package datalog

import (
	"slices"

	"codeberg.org/TauCeti/mangle-go/ast"
)

// Rule describes one clause of a program.
type Rule struct {
	File    string
	Line    int
	Text    string
	Head    Pattern
	Body    []Pattern // the premises that are not built-ins
	Trusted bool
	// Literals holds the head, and then every premise in the order of evaluation.
	Literals []Literal
}

// Pattern is a predicate as a rule uses it.
type Pattern struct {
	Predicate string
	Negated   bool
	// Constants holds the string in each column, or "" where there is something else.
	Constants []string
}

// Rules lists the clauses, in the order that [Answer.Rules] counts them.
func (p *Program) Rules() []Rule {
	described := make([]Rule, len(p.rules))
	for i, r := range p.rules {
		described[i] = Rule{
			File:    r.source.File,
			Line:    r.line,
			Text:    r.clause.String(),
			Head:    patternOf(r.clause.Head, false),
			Trusted: r.source.Trusted,
		}
		described[i].Literals = literalsOf(r.clause)
		for _, premise := range r.clause.Premises {
			if atom, negated, ok := atomOf(premise); ok && !atom.Predicate.IsBuiltin() {
				described[i].Body = append(described[i].Body, patternOf(atom, negated))
			}
		}
	}
	return described
}

func patternOf(atom ast.Atom, negated bool) Pattern {
	pattern := Pattern{Predicate: atom.Predicate.Symbol, Negated: negated, Constants: make([]string, len(atom.Args))}
	for i, arg := range atom.Args {
		if c, ok := arg.(ast.Constant); ok && c.Type == ast.StringType {
			pattern.Constants[i] = c.Symbol
		}
	}
	return pattern
}

// canonicalize respells the strings that meet an input column.
func (p *Program) canonicalize(canonical func(column, text string) string) {
	k := classify(p.rules)
	labels := map[*class][]string{}
	for _, input := range p.schema.Inputs {
		for i, label := range input.Columns {
			if c := k.column(input.Name, i); !slices.Contains(labels[c], label) {
				labels[c] = append(labels[c], label)
			}
		}
	}
	for _, r := range p.rules {
		respelt := map[string]string{}
		for _, literal := range r.literals() {
			atom, _, isAtom := atomOf(literal)
			terms := operands(literal)
			for i := range terms {
				var c *class
				if isAtom && !atom.Predicate.IsBuiltin() {
					c = k.column(atom.Predicate.Symbol, i)
				} else if atom.Predicate.Symbol != ":string:matches" {
					c = r.classOf(terms[1-i])
				}
				walkTerms(terms[i:i+1], func(term ast.BaseTerm) {
					if constant, ok := term.(ast.Constant); ok && constant.Type == ast.StringType {
						for _, label := range labels[c] {
							if text := canonical(label, constant.Symbol); text != constant.Symbol {
								respelt[constant.Symbol] = text
							}
						}
					}
				})
			}
		}
		r.clause = mapClause(r.clause, func(term ast.BaseTerm) ast.BaseTerm {
			if c, ok := term.(ast.Constant); ok && c.Type == ast.StringType && respelt[c.Symbol] != "" {
				return ast.String(respelt[c.Symbol])
			}
			return term
		}, func(a ast.Atom) ast.Atom { return a })
	}
}
