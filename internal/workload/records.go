package workload

import (
	"iter"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// Records decides the workload's calls and yields the ledger that they leave:
// sessions, the requests that escalated calls open, and decisions. Nobody answers
// a request, so every record can be verified at the one commit. Seq counts from 1,
// and [proofs.Head.Append] may renumber it.
func (w *Workload) Records(engine *rules.Engine, commit string, digestKey []byte) iter.Seq[*proofs.Record] {
	return func(yield func(*proofs.Record) bool) {
		var trees [Lanes]*rules.Tree
		var seq uint64
		for sent := range w.Calls() {
			var records []*proofs.Record
			if sent.First {
				trees[sent.Lane] = rules.NewTree(*sent.Session)
				records = append(records, &proofs.Record{Session: sent.Session})
			}
			call := engine.Read(sent.Tool, sent.Arguments, digestKey)
			for _, record := range decide(records, engine, trees[sent.Lane], &call, sent.At) {
				seq++
				record.Seq, record.At, record.Subject, record.Commit = seq, sent.At, sent.Session.ID, commit
				if !yield(record) {
					return
				}
			}
		}
	}
}

// decide appends the records of one call, and moves the tree past it.
func decide(records []*proofs.Record, engine *rules.Engine, tree *rules.Tree, call *rules.Call, now rules.Time) []*proofs.Record {
	session := tree.Root()
	next := engine.Step(tree, session, call, now)
	tree.Apply(call, &next, now)
	recorded := &proofs.Decision{Session: session.ID, Call: *call, Verdict: next.Verdict}
	if next.Request != nil {
		recorded.Request = next.Request.ID
	}
	if next.Asks {
		records = append(records, &proofs.Record{Request: next.Request})
	}
	return append(records, &proofs.Record{Decision: recorded})
}
