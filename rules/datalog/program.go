package datalog

import (
	"fmt"
	"slices"

	"codeberg.org/TauCeti/mangle-go/analysis"
	"codeberg.org/TauCeti/mangle-go/ast"
	"codeberg.org/TauCeti/mangle-go/parse"
)

// Input is a predicate whose facts the caller supplies.
type Input struct {
	Name    string
	Columns []string // what each column holds, such as "Tool"
	Private bool     // only trusted files may read it
}

// Schema is the contract between a program and its caller.
type Schema struct {
	Inputs  []Input
	Outputs []string // one-column predicates that the caller reads
	Open    []string // predicates that any file may add to
}

// Program is a checked set of rules with its shape cache. It is safe for concurrent use.
type Program struct {
	schema     *Schema
	rules      []*rule
	columns    [][]*class // by Predicate; nil if no rule reads it
	binds      []bool     // by Predicate; whether a rule reads it outside a negation
	outputs    []*class
	classCount int

	hasFloats, hasArithmetic bool
	integers, floats         *plan

	cache shapeCache
}

// plan is a program in the form that Mangle's engine takes.
type plan struct {
	info      *analysis.ProgramInfo
	strata    []analysis.Nodeset
	stratum   map[ast.PredicateSym]int
	ruleNamed map[string]int
	stated    []int // the rule behind each of info.InitialFacts
}

// Compile parses and checks the sources. Faults are of type *Error. Every
// string that a rule compares with an input column goes through canonical, so
// that rules may spell a value in any way that the caller folds.
func Compile(schema *Schema, sources []Source, canonical func(column, text string) string) (*Program, error) {
	p := &Program{schema: schema}
	for i := range sources {
		rules, err := parseSource(&sources[i])
		if err != nil {
			return nil, err
		}
		if p.rules = append(p.rules, rules...); len(p.rules) > MaxRules {
			return nil, p.rules[MaxRules].errorf("a policy holds at most %d rules; move lists into the YAML files", MaxRules)
		}
	}
	if err := checkLimits(p.rules); err != nil {
		return nil, err
	}
	if err := checkRules(schema, p.rules); err != nil {
		return nil, err
	}
	for _, r := range p.rules {
		r.clause = r.clause.ReplaceWildcards()
		walkClause(r.clause, p.noteNumbers)
	}
	p.canonicalize(canonical)
	p.assignClasses()
	var err error
	if p.integers, err = p.plan(); err != nil {
		return nil, err
	}
	p.floats = p.integers.withFloats()
	return p, nil
}

func (p *Program) noteNumbers(term ast.BaseTerm) {
	switch t := term.(type) {
	case ast.Constant:
		p.hasFloats = p.hasFloats || t.Type == ast.Float64Type
	case ast.ApplyFn:
		p.hasArithmetic = p.hasArithmetic || slices.Contains(arithmetic, t.Function.Symbol)
	}
}

func (p *Program) assignClasses() {
	k := classify(p.rules)
	p.columns = make([][]*class, len(p.schema.Inputs))
	binds := p.readPredicates()
	var numbered []*class
	for pred, input := range p.schema.Inputs {
		p.binds = append(p.binds, binds[input.Name])
		if _, read := binds[input.Name]; !read {
			continue
		}
		for i := range input.Columns {
			c := k.column(input.Name, i)
			if !slices.Contains(numbered, c) {
				c.index = len(numbered)
				numbered = append(numbered, c)
			}
			p.columns[pred] = append(p.columns[pred], c)
		}
	}
	p.classCount = len(numbered)
	for _, output := range p.schema.Outputs {
		p.outputs = append(p.outputs, k.column(output, 0))
	}
}

// readPredicates returns the predicates in the rules' bodies: false for those that are only ever negated.
func (p *Program) readPredicates() map[string]bool {
	binds := map[string]bool{}
	for _, r := range p.rules {
		for _, premise := range r.clause.Premises {
			if atom, negated, ok := atomOf(premise); ok {
				binds[atom.Predicate.Symbol] = binds[atom.Predicate.Symbol] || !negated
			}
		}
	}
	return binds
}

func (p *Program) plan() (*plan, error) {
	declared := map[ast.PredicateSym]ast.Decl{}
	for _, input := range p.schema.Inputs {
		symbol := ast.PredicateSym{Symbol: input.Name, Arity: len(input.Columns)}
		declared[symbol] = ast.NewSyntheticDeclFromSym(symbol)
	}
	clauses := make([]ast.Clause, len(p.rules))
	for i, r := range p.rules {
		clauses[i] = r.clause
	}
	info, err := analysis.AnalyzeOneUnit(parse.SourceUnit{Clauses: clauses}, declared)
	if err != nil {
		return nil, p.locate(err, declared, clauses)
	}
	pl := &plan{info: info, ruleNamed: map[string]int{}}
	pl.strata, pl.stratum, err = analysis.Stratify(analysis.Program{
		EdbPredicates: info.EdbPredicates, IdbPredicates: info.IdbPredicates, Rules: info.Rules,
	})
	if err != nil {
		return nil, fmt.Errorf("ordering the rules: %w", err)
	}
	// Mangle reorders premises. Keep its order, in which it reports what fired.
	analysed := info.Rules
	for i, r := range p.rules {
		if len(r.clause.Premises) > 0 {
			r.clause, analysed = analysed[0], analysed[1:]
			pl.ruleNamed[r.clause.String()] = i
		} else {
			pl.stated = append(pl.stated, i)
		}
	}
	return pl, nil
}

// locate finds the rule behind an error of Mangle's analysis, which names no place.
func (p *Program) locate(err error, declared map[ast.PredicateSym]ast.Decl, clauses []ast.Clause) error {
	analyzer, setupErr := analysis.New(declared, nil, analysis.NoBoundsChecking)
	if setupErr == nil && analyzer.EnsureDecl(clauses) == nil {
		for _, r := range p.rules {
			if ruleErr := analyzer.CheckRule(analysis.RewriteClause(nil, r.clause)); ruleErr != nil {
				return r.errorf("%v; every variable must first appear in a fact that is not negated", ruleErr)
			}
		}
	}
	if len(p.rules) == 0 {
		return err
	}
	return p.rules[len(p.rules)-1].errorf("%v", err)
}

func (pl *plan) withFloats() *plan {
	info := *pl.info
	info.Rules, info.InitialFacts = nil, nil
	floats := &plan{info: &info, strata: pl.strata, stratum: pl.stratum, ruleNamed: map[string]int{}, stated: pl.stated}
	for _, fact := range pl.info.InitialFacts {
		info.InitialFacts = append(info.InitialFacts, mapClause(ast.Clause{Head: fact}, floatTerm, floatAtom).Head)
	}
	for _, clause := range pl.info.Rules {
		rewritten := mapClause(clause, floatTerm, floatAtom)
		info.Rules = append(info.Rules, rewritten)
		floats.ruleNamed[rewritten.String()] = pl.ruleNamed[clause.String()]
	}
	return floats
}
