package datalog

import (
	"fmt"
	"maps"

	"codeberg.org/TauCeti/mangle-go/analysis"
	"codeberg.org/TauCeti/mangle-go/ast"
	"codeberg.org/TauCeti/mangle-go/parse"
)

// plan is a program in the form that Mangle's engine takes.
type plan struct {
	info    analysis.ProgramInfo
	strata  []analysis.Nodeset
	stratum map[ast.PredicateSym]int
	stated  []int // the rule behind each of info.InitialFacts
	// Mangle reports a rule that fired with the premises that it was given, or, in a recursion, with a copy.
	ruleAt    map[*ast.Term]int
	ruleNamed map[string]int
}

func (p *Program) makePlans() error {
	declared := map[ast.PredicateSym]ast.Decl{}
	for _, in := range p.schema.Inputs {
		symbol := ast.PredicateSym{Symbol: in.Name, Arity: len(in.Columns)}
		declared[symbol] = ast.NewSyntheticDeclFromSym(symbol)
	}
	clauses := make([]ast.Clause, len(p.rules))
	for i, r := range p.rules {
		clauses[i] = r.clause
	}
	info, err := analysis.AnalyzeOneUnit(parse.SourceUnit{Clauses: clauses}, declared)
	if err != nil {
		return p.locate(err, declared, clauses)
	}
	// Mangle reorders premises. Keep its order, in which it reports what fired.
	analysed := info.Rules
	for _, r := range p.rules {
		if len(r.clause.Premises) > 0 {
			r.clause, analysed = analysed[0], analysed[1:]
		}
	}
	// Mangle copies the declarations for each evaluation, and needs none of the inputs'.
	maps.DeleteFunc(info.Decls, func(symbol ast.PredicateSym, _ *ast.Decl) bool { _, isInput := declared[symbol]; return isInput })
	base := plan{info: *info}
	if err := base.stratify(); err != nil {
		return fmt.Errorf("ordering the rules: %w", err)
	}
	p.integers = base.with(p.rules, func(clause ast.Clause) ast.Clause { return clause })
	p.floats = base.with(p.rules, func(clause ast.Clause) ast.Clause { return mapClause(clause, floatTerm, floatAtom) })
	return nil
}

// stratify orders the predicates. Mangle gives each its own stratum and pays dearly
// for every one, so those that do not depend on each other are put together.
func (pl *plan) stratify() error {
	groups, groupOf, err := analysis.Stratify(analysis.Program{
		EdbPredicates: pl.info.EdbPredicates, IdbPredicates: pl.info.IdbPredicates, Rules: pl.info.Rules,
	})
	if err != nil {
		return err
	}
	reads := make([][]int, len(groups))
	for _, clause := range pl.info.Rules {
		head := groupOf[clause.Head.Predicate]
		for _, premise := range clause.Premises {
			atom, _, _ := atomOf(premise)
			if read, derived := groupOf[atom.Predicate]; derived && read != head {
				reads[head] = append(reads[head], read)
			}
		}
	}
	depths := make([]int, len(groups))
	pl.stratum = map[ast.PredicateSym]int{}
	for i, group := range groups { // each comes after those that it reads
		for _, read := range reads[i] {
			depths[i] = max(depths[i], depths[read]+1)
		}
		if depths[i] == len(pl.strata) {
			pl.strata = append(pl.strata, analysis.Nodeset{})
		}
		for symbol := range group {
			pl.strata[depths[i]][symbol], pl.stratum[symbol] = struct{}{}, depths[i]
		}
	}
	return nil
}

// with returns a plan that evaluates the rules as they are after a rewrite.
func (pl plan) with(rules []*rule, rewrite func(ast.Clause) ast.Clause) *plan {
	pl.info.Rules, pl.info.InitialFacts = nil, nil
	pl.ruleAt, pl.ruleNamed = map[*ast.Term]int{}, map[string]int{}
	for i, r := range rules {
		clause := rewrite(r.clause)
		if len(clause.Premises) == 0 {
			pl.info.InitialFacts, pl.stated = append(pl.info.InitialFacts, clause.Head), append(pl.stated, i)
		} else {
			pl.info.Rules, pl.ruleNamed[clause.String()] = append(pl.info.Rules, clause), i
		}
	}
	for _, clause := range pl.info.Rules {
		pl.ruleAt[&clause.Premises[0]] = pl.ruleNamed[clause.String()] // of two rules that read alike, proofs cite the last
	}
	return &pl
}

// ruleOf returns the position of a rule that fired.
func (pl *plan) ruleOf(clause *ast.Clause) int {
	if rule, known := pl.ruleAt[&clause.Premises[0]]; known {
		return rule
	}
	return pl.ruleNamed[clause.String()]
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
