package replay

import (
	"cmp"
	"context"
	"errors"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// Comparison is one recorded call with its proof under each policy.
type Comparison struct {
	Proof string `json:"proof"`
	// Recorded is what was decided at the time.
	Recorded rules.Outcome `json:"recorded"`
	// Move is nil if the call's rank is unchanged.
	Move      *Move         `json:"move,omitzero"`
	Base      *proofs.Proof `json:"base"`
	Candidate *proofs.Proof `json:"candidate"`
}

// Compare replays a call's session tree up to it, with any others that share its limits,
// and proves the call under both policies.
func Compare(ctx context.Context, history History, base, candidate *rules.Snapshot, proof string) (*Comparison, error) {
	call, err := decisionAt(ctx, history, proof)
	if err != nil {
		return nil, err
	}
	r, t, err := newWhatIf(history, base, candidate, Options{wholeTree: call.Subject}).replayUpTo(ctx, call)
	if err != nil {
		return nil, err
	}
	r.chooseTotals(t, call.At, true)
	move, moved, err := r.decide(ctx, t, call)
	if err != nil {
		return nil, err
	}
	comparison := &Comparison{
		Proof: call.ID(), Recorded: call.Decision.Verdict.Outcome,
		Base:      proofs.Prove(base, t.was.tree, r.was.session, r.was.call, call.At),
		Candidate: proofs.Prove(candidate, t.is.tree, r.is.session, r.is.call, call.At),
	}
	comparison.Base.ID, comparison.Candidate.ID = call.ID(), call.ID()
	if moved {
		comparison.Move = &move
	}
	return comparison, nil
}

// replayUpTo returns the tree of a call as it stood just before it.
func (w *whatIf) replayUpTo(ctx context.Context, call *proofs.Record) (*replayer, *treePair, error) {
	lanes, workers := w.newLanes(call.Seq-1, Report{Limit: 1})
	r := workers[0]
	if w.shared != nil {
		if err := w.scan(ctx, lanes, call.Seq-1); err != nil {
			return nil, nil, err
		}
		if t := cmp.Or(lanes[0].recent[call.Subject], lanes[0].older[call.Subject]); t != nil {
			return r, t, nil
		}
	}
	t, err := r.treeBefore(ctx, call)
	return r, t, err
}

// treeBefore reads a record's tree by subject, and returns it as it stood just before the record.
func (r *replayer) treeBefore(ctx context.Context, next *proofs.Record) (*treePair, error) {
	records, err := r.history.Records(ctx, next.Subject)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 || !startsTree(records[0]) {
		return nil, unreadable(next.Seq, errors.New("the start of its session is not in the ledger"))
	}
	t := r.begin(records[0])
	for _, record := range records[1:] {
		if record.Seq >= next.Seq {
			break
		}
		if err := r.follow(ctx, t, record, false); err != nil {
			return nil, err
		}
	}
	return t, nil
}
