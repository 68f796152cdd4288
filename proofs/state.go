package proofs

import (
	"fmt"

	"github.com/scopememory/scopememory/rules"
)

// Apply returns the state of a session tree after one of its records. The tree
// is nil before its first record, and is changed in place afterwards.
func (r *Record) Apply(tree *rules.Tree) (*rules.Tree, error) {
	if tree == nil {
		if r.Session == nil || r.Session.ID != r.Subject {
			return nil, fmt.Errorf("record %d belongs to session %s, whose start is not in the ledger", r.Seq, r.Subject)
		}
		return rules.NewTree(*r.Session), nil
	}
	switch {
	case r.Decision != nil:
		if tree.Session(r.Decision.Session) == nil {
			return nil, fmt.Errorf("record %d belongs to session %s, whose start is not in the ledger", r.Seq, r.Decision.Session)
		}
		tree.Spend(r.Decision.Call.Tool, &r.Decision.Verdict, r.At)
		if r.Decision.Request != "" {
			if request := tree.Request(r.Decision.Request); request != nil {
				request.Blocking = true
			}
		}
	case r.Session != nil:
		tree.Add(*r.Session)
	case r.Request != nil:
		tree.Open(*r.Request)
	case r.Answer != nil:
		tree.Close(r.Answer.Request, r.Answer.Status, r.Answer.Reason, r.At)
	case r.Label != nil:
		tree.Label(r.Label.Name)
	case r.Change != nil:
		tree.SetStatus(r.Change.ID, r.Change.Status)
		tree.ExpireAbandonedRequests(r.At)
	}
	return tree, nil
}

// Fold returns the state of a session tree after its records, or nil if there are none.
func Fold(records []*Record) (tree *rules.Tree, err error) {
	for _, record := range records {
		if tree, err = record.Apply(tree); err != nil {
			return nil, err
		}
	}
	return tree, nil
}
