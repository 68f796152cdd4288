package main

import (
	"strings"
	"testing"

	"charm.land/lipgloss/v2"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/datalog"
)

func TestComparisonFitsTheTerminal(t *testing.T) {
	id := "file:" + strings.Repeat("/a-long-folder", 12)
	fact := datalog.Derivation{Fact: `call_resource("` + id + `")`, Ground: "given"}
	proof := func(outcome rules.Outcome, facts ...string) *proofs.Proof {
		return &proofs.Proof{
			Session:     &rules.Session{Agents: []string{"bot"}},
			Verdict:     rules.Verdict{Outcome: outcome, Resources: rules.Set{id}},
			Facts:       facts,
			Derivations: []datalog.Derivation{{Fact: "decision()", Premises: []datalog.Derivation{fact, fact}}},
		}
	}
	var out strings.Builder
	printComparison(&printer{w: &out, terminal: true, colour: true, width: 80}, &replay.Comparison{
		Proof: "p2", Move: &replay.Move{Shift: replay.Gained, Cause: replay.Cause{Type: "resource", Name: id}},
		Base: proof(rules.Escalate), Candidate: proof(rules.AutoApprove, fact.Fact),
	})
	if lipgloss.Width(out.String()) > 80 || strings.Count(out.String(), "folder") != 7*12 {
		t.Errorf("it overflows, or has lost text:\n%s", &out)
	}
}
