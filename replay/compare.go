package replay

import (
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

// Compare replays a call's session tree up to it, and proves the call under both policies.
func Compare(ctx context.Context, history History, base, candidate *rules.Snapshot, proof string) (*Comparison, error) {
	call, err := decisionAt(ctx, history, proof)
	if err != nil {
		return nil, err
	}
	records, err := history.Records(ctx, call.Subject)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 || !startsTree(records[0]) {
		return nil, unreadable(call.Seq, errors.New("the start of its session is not in the ledger"))
	}
	r := newWhatIf(history, base, candidate, Options{Coverage: true}).newReplayer(Report{})
	t := r.begin(records[0])
	for _, record := range records[1:] {
		if record.Seq >= call.Seq {
			break
		}
		if err := r.follow(ctx, t, record, false); err != nil {
			return nil, err
		}
	}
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
