package datalog

import (
	"errors"
	"fmt"
	"slices"

	"codeberg.org/TauCeti/mangle-go/ast"
	"codeberg.org/TauCeti/mangle-go/engine"
	"codeberg.org/TauCeti/mangle-go/unionfind"
)

// maxFacts bounds the facts that one evaluation derives, and the rows of one join.
const maxFacts = 20_000

// maxFirings bounds how often rules fire in one evaluation, whether or not they derive anything new.
const maxFirings = 50_000

var errRunaway = errors.New("the rules did too much work on this call")

// Answer is what a program derives from any facts of one shape.
type Answer struct {
	// Failed means that Mangle reported an error. Nothing was derived.
	Failed bool
	// Digest identifies the derivation: which rules fired, on which facts. It is
	// stored in proofs, so it must stay the same in every release.
	Digest [8]byte
	// Rules are the positions in [Program.Rules] of the rules in the derivation.
	Rules []int

	outputs []output // by position in Schema.Outputs
	size    int      // rough bytes, for the cache's bound
}

// output is all that was derived for one predicate.
type output struct {
	facts []outputFact
	// constants holds their texts, if those are the same for all facts of the shape.
	constants []string
}

type outputFact struct {
	value reference
	proof *proof
}

// reference is a value as a shape sees it: a cell of the input, or a constant.
type reference struct {
	cell     int32 // noCell for a constant
	constant ast.Constant
}

func (r *reference) value(f *Facts) Value {
	if r.cell != noCell {
		return f.cells[r.cell].Value
	}
	return valueOf(r.constant)
}

// Count returns how many facts the program derived for an output.
func (a *Answer) Count(output int) int { return len(a.outputs[output].facts) }

// Value returns one of them. Values that come from the input are in its order.
func (a *Answer) Value(f *Facts, output, i int) Value {
	return a.outputs[output].facts[i].value.value(f)
}

// Texts returns all of them without quotes, in order and without repeats. The list is shared.
func (a *Answer) Texts(f *Facts, output int) []string { return a.outputs[output].texts(f) }

func (o *output) texts(f *Facts) (texts []string) {
	if o.constants != nil || len(o.facts) == 0 {
		return o.constants
	}
	for i := range o.facts {
		texts = append(texts, o.facts[i].value.value(f).Plain())
	}
	slices.Sort(texts)
	return slices.Clip(slices.Compact(texts))
}

// Solve answers from the shape cache, and runs Mangle on shapes that are new.
func (p *Program) Solve(f *Facts) *Answer {
	shape := f.shape()
	if answer := p.cache.get(shape); answer != nil {
		return answer
	}
	answer, _ := p.Evaluate(f) // the error would quote this call's values to later callers
	return p.cache.put(shape, answer)
}

// Evaluate runs Mangle without the cache. On an error the answer has Failed set.
func (p *Program) Evaluate(f *Facts) (answer *Answer, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the rule engine failed: %v", cause)
		}
		if err != nil {
			answer = &Answer{Failed: true, outputs: make([]output, len(p.outputs)), size: 128}
		}
	}()
	mode, pl := f.numbers, p.integers
	switch mode {
	case tooLarge:
		return nil, errTooLarge
	case asFloats:
		pl = p.floats
	}
	facts := newStore()
	for _, atom := range f.atoms() {
		for i := 0; i < len(atom.Args) && mode == asFloats; i++ {
			atom.Args[i] = floatTerm(atom.Args[i])
		}
		facts.Add(atom)
	}
	inputs := len(facts.atoms)
	fired := make(recorder, 0, 24)
	_, err = engine.EvalStratifiedProgramWithStats(&pl.info, pl.strata, pl.stratum, facts,
		engine.WithCreatedFactLimit(maxFacts), engine.WithDerivationRecorder(&fired))
	if facts.exhausted() {
		err = errRunaway
	}
	if err != nil {
		return nil, err
	}
	return newProver(f, pl, facts, inputs).answer(fired), nil
}

// firing is one use of a rule, as Mangle reports it.
type firing struct {
	clause   ast.Clause
	head     ast.Atom
	bindings unionfind.UnionFind
	premises []ast.Atom
}

type recorder []firing

func (r *recorder) RuleFired(clause ast.Clause, head ast.Atom, bindings unionfind.UnionFind, premises []ast.Atom) {
	if len(*r) >= maxFirings {
		panic(errRunaway) // a recorder has no other way to stop Mangle; Evaluate recovers
	}
	*r = append(*r, firing{clause: clause, head: head, bindings: bindings, premises: premises})
}

// Compile refuses transforms, so these two are never called.
func (*recorder) LetEmit(ast.Clause, ast.Atom, ast.ConstSubstList, ast.Atom)        {}
func (*recorder) DoEmit(ast.Clause, ast.Atom, []ast.Constant, []ast.Atom, ast.Atom) {}
