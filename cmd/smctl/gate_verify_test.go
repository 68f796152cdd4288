package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

// sealWithoutTheGate merges a proposal on one user's approval, with a true seal and none of the gate's checks.
func (w *world) sealWithoutTheGate(branch, approver string) {
	ctx := w.T.Context()
	a := must(testkit.Open(ctx, w.Dir))
	defer a.Close()
	r, trust := must(a.Gate.Inspect(ctx, branch)), a.Gate.Main.Trust
	rows := dolt.PolicyChanges(r.Main.Policy, r.Candidate.Policy).Digest()
	sign := func(action, effect string) identity.Signature {
		actor := identity.Vouched{Keys: a.Authority.Keys, User: approver, Method: "github"}
		return must(actor.Sign(r.Main.Policy, trust.Statement(action, branch, r.Head, effect)))
	}
	approval := review.Approval{
		Head:      r.Head,
		Rows:      rows,
		Gained:    r.Gained(),
		Signature: sign("approve", fmt.Sprint(rows, " ", r.Gained(), " false 0")),
	}
	merge := review.Merge{
		Kind: review.KindProposal, Branch: branch, Parent: r.Base, Head: r.Head, Rows: rows, Gained: r.Gained(),
		Approvals: []review.Approval{approval}, MergedBy: sign("merge", rows), Evidence: review.Evidence{Widens: r.Diff.Widens},
	}
	text := "Merge\n\nScopeMemory-Merge-v1: " + string(must(json.Marshal(merge)))
	seal := ed25519.Sign(a.Authority.Keys.Repository, []byte("scopememory seal v1\n"+trust.First+"\n"+text))
	note := dolt.Note{Message: text + "\nScopeMemory-Seal-v1: " + base64.StdEncoding.EncodeToString(seal)}
	candidate := must(a.Store.Merge(ctx, r.Base, r.Head, note))
	defer candidate.Release(ctx)
	must(0, a.Store.FastForward(ctx, dolt.Main, r.Base, candidate.Commit))
}

// proposeWithMergedCoauthor opens the branch "joint", whose coauthor has had their signature merged under another change.
func (w *world) proposeWithMergedCoauthor(coauthor string) {
	a := must(testkit.Open(w.T.Context(), w.Dir))
	vouched := func(user string) identity.Actor {
		return identity.Vouched{Keys: a.Authority.Keys, User: user, Method: "github"}
	}
	edit := func(current *rules.Policy) (*rules.Policy, error) {
		policy := current.Clone()
		testkit.TrustNewBot(70)(policy)
		return policy, nil
	}
	proposal := review.Proposal{Branch: "joint", Message: "Trust", Coauthors: []identity.Actor{vouched(coauthor)}, Edit: edit}
	must(a.Gate.Propose(w.T.Context(), proposal, vouched("sales-rep")))
	must(0, a.Close())
	w.Dolt("policy", "branch", "harmless", "joint~1")
	w.Propose(coauthor, "harmless", testkit.Searches(19))
	w.ok("reviewer-2", "approve", "harmless", "--merge")
}

func TestVerifyRefusesWhatTheGateWould(t *testing.T) {
	t.Parallel()
	t.Run("another reviewer passes", func(t *testing.T) {
		w := newWorld(t, nil)
		w.proposeWithMergedCoauthor("reviewer")
		w.sealWithoutTheGate("joint", "reviewer-2")
		w.ok("reviewer", "verify")
	})
	t.Run("a merged coauthor", func(t *testing.T) {
		w := newWorld(t, nil)
		w.proposeWithMergedCoauthor("reviewer")
		w.refused("is an author", "reviewer", "approve", "joint")
		w.sealWithoutTheGate("joint", "reviewer")
		w.refused("is an author", "reviewer", "verify")
	})
	t.Run("a test dropped beside a widening", func(t *testing.T) {
		w := newWorld(t, nil)
		w.Propose("sales-rep", "b", testkit.All(testkit.Searches(99), testkit.DropTests(newBotTest)))
		w.sealWithoutTheGate("b", "reviewer")
		w.refused("removes or alters a test", "reviewer", "verify")
	})
}
