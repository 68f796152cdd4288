package datalog

import (
	"codeberg.org/TauCeti/mangle-go/ast"
	"codeberg.org/TauCeti/mangle-go/factstore"
)

// maxScanned bounds the work of one evaluation, in facts looked at.
const maxScanned = 1_000_000

// store is a Mangle fact store that compares values, not hashes, numbers its
// facts, and stops answering when a program has done too much work.
type store struct {
	atoms   []ast.Atom
	index   map[storeKey][]int
	scanned int
}

// storeKey selects the facts of a predicate: all, or those with one first argument.
type storeKey struct {
	predicate string
	first     int64 // Mangle's hash of it, which only narrows the search
	all       bool
}

func newStore() *store { return &store{index: make(map[storeKey][]int, 64)} }

func (s *store) exhausted() bool { return s.scanned > maxScanned }

func keyOf(atom ast.Atom) storeKey {
	if len(atom.Args) > 0 {
		if c, ok := atom.Args[0].(ast.Constant); ok {
			return storeKey{predicate: atom.Predicate.Symbol, first: c.NumValue}
		}
	}
	return storeKey{predicate: atom.Predicate.Symbol, all: true}
}

// find returns the number of a ground atom, or -1.
func (s *store) find(atom ast.Atom) int {
	for _, id := range s.index[keyOf(atom)] {
		if factstore.Matches(atom.Args, s.atoms[id].Args) {
			return id
		}
	}
	return -1
}

func (s *store) Add(atom ast.Atom) bool {
	if s.find(atom) >= 0 {
		return false
	}
	id := len(s.atoms)
	s.atoms = append(s.atoms, atom)
	all := storeKey{predicate: atom.Predicate.Symbol, all: true}
	s.index[all] = append(s.index[all], id)
	if key := keyOf(atom); key != all {
		s.index[key] = append(s.index[key], id)
	}
	return true
}

func (s *store) GetFacts(query ast.Atom, visit func(ast.Atom) error) error {
	for _, id := range s.index[keyOf(query)] {
		if s.scanned++; s.exhausted() {
			return errRunaway
		}
		if factstore.Matches(query.Args, s.atoms[id].Args) {
			if err := visit(s.atoms[id]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *store) Contains(atom ast.Atom) bool { return s.find(atom) >= 0 }

func (s *store) EstimateFactCount() int { return len(s.atoms) }

func (s *store) ListPredicates() []ast.PredicateSym {
	var predicates []ast.PredicateSym
	for key, ids := range s.index {
		if key.all {
			predicates = append(predicates, s.atoms[ids[0]].Predicate)
		}
	}
	return predicates
}

func (s *store) Merge(other factstore.ReadOnlyFactStore) {
	for _, predicate := range other.ListPredicates() {
		_ = other.GetFacts(ast.NewQuery(predicate), func(atom ast.Atom) error { // the callback never fails
			s.Add(atom)
			return nil
		})
	}
}
