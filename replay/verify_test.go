package replay_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
)

// rewrite edits one record and works out every later hash again, as a careful forger would.
func (l *memoryLedger) rewrite(seq uint64, edit func(*proofs.Record)) {
	var head proofs.Head
	for i := range l.rows {
		record := orPanic(proofs.Decode(l.rows[i].Body))
		if record.Seq == seq {
			edit(record)
		}
		entry := orPanic(head.Append(record))
		l.rows[i] = proofs.Row{Columns: entry.Columns(), Body: entry.Body, Hash: entry.Hash}
	}
}

func TestVerifyNamesWhatWasTamperedWith(t *testing.T) {
	type tampering = func(l *memoryLedger, trust *replay.Trust)
	for want, tamper := range map[string]tampering{
		"record 2 was edited: it does not match": func(l *memoryLedger, _ *replay.Trust) {
			l.rows[1].Body = []byte(strings.Replace(string(l.rows[1].Body), "SALES", "sales", 1))
		},
		"record 3 was edited: the record is damaged": func(l *memoryLedger, _ *replay.Trust) { l.rows[2].Body = []byte("junk") },
		"record 2 was removed":                       func(l *memoryLedger, _ *replay.Trust) { l.rows = slices.Delete(l.rows, 1, 2) },
		"records 1 to 2 were removed":                func(l *memoryLedger, _ *replay.Trust) { l.rows = l.rows[2:] },
		"position 2 holds record 3": func(l *memoryLedger, _ *replay.Trust) {
			l.rows[1].Body, l.rows[2].Body = l.rows[2].Body, l.rows[1].Body
		},
		"the columns of record 2":                   func(l *memoryLedger, _ *replay.Trust) { l.rows[1].Subject = "hidden" },
		"the columns of record 6":                   func(l *memoryLedger, _ *replay.Trust) { l.rows[5].Decisions = 0 },
		"the sessions table was edited":             func(l *memoryLedger, _ *replay.Trust) { l.sessions[0].Team = "finance" },
		"the sessions table lacks":                  func(l *memoryLedger, _ *replay.Trust) { l.sessions = l.sessions[1:] },
		"which record 6 does not start":             func(l *memoryLedger, _ *replay.Trust) { l.sessions = append(l.sessions, proofs.SessionRow{Seq: 6}) },
		"the sessions table lists record 5":         func(l *memoryLedger, _ *replay.Trust) { l.rows = l.rows[:4] },
		"it ends at record 5, and a saved":          func(l *memoryLedger, trust *replay.Trust) { l.rows, trust.Saved = l.rows[:5], []proofs.Head{l.head} },
		"does not match the checkpoint in record 4": func(l *memoryLedger, _ *replay.Trust) { l.rewrite(2, func(r *proofs.Record) { r.Writer++ }) },
		"does not match a saved checkpoint": func(l *memoryLedger, trust *replay.Trust) {
			trust.Saved = []proofs.Head{l.head}
			l.rewrite(6, func(r *proofs.Record) { r.Writer++ })
		},
		"the checkpoint in record 4 does not verify": func(_ *memoryLedger, trust *replay.Trust) { trust.Key = slices.Repeat([]byte{9}, 32) },
		"proof p6 says ALLOW, but the policy at its commit gives DENY": func(l *memoryLedger, _ *replay.Trust) {
			l.rewrite(6, func(r *proofs.Record) { r.Decision.Verdict.Outcome = rules.Allow })
		},
		"proof p6 has other reasons": func(l *memoryLedger, _ *replay.Trust) {
			l.rewrite(6, func(r *proofs.Record) { r.Decision.Verdict.Derivation[0]++ })
		},
		"not on the verified main": func(l *memoryLedger, _ *replay.Trust) { l.rewrite(6, func(r *proofs.Record) { r.Commit = "branch" }) },
		"start is not in the ledger": func(l *memoryLedger, _ *replay.Trust) {
			l.rewrite(6, func(r *proofs.Record) { r.Subject, r.Decision.Session = "ghost", "ghost" })
		},
	} {
		l := newMemoryLedger()
		s := l.start(renewalPrep, false)
		l.call(s, createIssue, issueArguments)
		l.call(s, createIssue, issueArguments)
		l.checkpoint()
		l.call(l.start(renewalPrep, false), "linear.delete_team", salesArguments)
		trust := l.trust()
		tamper(l, &trust)
		result := orPanic(replay.Verify(t.Context(), l, orPanic(l.Head(t.Context())).Seq, trust, nil))
		if result.OK || !strings.Contains(result.Problems[0].Message, want) {
			t.Errorf("got %+v, want first: %s", result.Problems, want)
		}
	}
}

func TestHonestLedgerVerifiesAndAnyFlippedBitDoesNot(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		l := drawHistory(rt, true)
		trust := l.trust()
		trust.Saved = []proofs.Head{l.head}
		result := orPanic(replay.Verify(t.Context(), l, orPanic(l.Head(t.Context())).Seq, trust, nil))
		if !result.OK || result.Decisions != int(l.head.Decisions) || result.SignedThrough != l.head.Seq {
			rt.Fatalf("%+v", result)
		}
		row := &l.rows[rapid.IntRange(0, len(l.rows)-1).Draw(rt, "row")]
		row.Body[rapid.IntRange(0, len(row.Body)-1).Draw(rt, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(rt, "bit")
		result = orPanic(replay.Verify(t.Context(), l, orPanic(l.Head(t.Context())).Seq, trust, nil))
		if !slices.ContainsFunc(result.Problems, func(f replay.Finding) bool { return f.Seq == row.Seq }) {
			rt.Fatalf("record %d was edited: %+v", row.Seq, result.Problems)
		}
	})
}

func TestVerifyFollowsMoreTreesThanItKeeps(t *testing.T) {
	l := newMemoryLedger()
	var sessions []string
	for range 1500 {
		sessions = append(sessions, l.start(renewalPrep, false))
	}
	for _, s := range slices.Concat(sessions, sessions) {
		l.call(s, createIssue, issueArguments)
	}
	l.rewrite(3001, func(r *proofs.Record) { r.Decision.Verdict.Use.Ordinal = 1 })
	result := orPanic(replay.Verify(t.Context(), l, l.head.Seq, l.trust(), nil))
	if result.Decisions != 3000 || len(result.Problems) == 0 || result.Problems[0].Seq != 3001 || len(result.Problems) > 1 {
		t.Errorf("%+v", result)
	}
}
