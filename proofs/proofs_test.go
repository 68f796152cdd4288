package proofs_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/datalog"
)

// The folder testdata/v1 holds a ledger as the first release wrote it, with
// every kind of record and decision. If a change breaks these tests, it breaks
// every user's history too: fix the change, and leave the folder alone.
const frozenHead = "a39a5c77064ea7241b2dbfd1d6173c503dfa0363796a9027e0d38d9fe01d66e8"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func frozenEngine(t *testing.T) *rules.Engine {
	files, err := rules.ReadFiles(os.DirFS("testdata/v1/policy"))
	check(t, err)
	_, engine, err := rules.Load(files, "")
	check(t, err)
	return engine
}

func frozenLedger(t *testing.T) (records []*proofs.Record, bodies [][]byte) {
	text, err := os.ReadFile("testdata/v1/ledger.hex")
	check(t, err)
	for line := range strings.FieldsSeq(string(text)) {
		body, err := hex.DecodeString(line)
		check(t, err)
		record, err := proofs.Decode(body)
		check(t, err)
		records, bodies = append(records, record), append(bodies, body)
	}
	return records, bodies
}

// explainAll derives every decision of a ledger again.
func explainAll(t *testing.T, records []*proofs.Record) (all []*proofs.Proof) {
	snapshot := &rules.Snapshot{Commit: "c1", Engine: frozenEngine(t), Grants: map[string][]rules.Grant{}}
	for i, record := range records {
		if record.Answer != nil {
			snapshot.Grants[record.Subject] = record.Answer.Grants
		} else if record.Decision != nil {
			tree, err := proofs.Fold(records[:i])
			check(t, err)
			proof, err := proofs.Explain(snapshot, tree, record)
			check(t, err)
			all = append(all, proof)
		}
	}
	return all
}

func TestOldRecordsKeepTheirBytesAndHashes(t *testing.T) {
	records, bodies := frozenLedger(t)
	var head proofs.Head
	for i, record := range records {
		entry, err := head.Append(record)
		check(t, err)
		if seq, subject, _ := proofs.Peek(bodies[i]); !bytes.Equal(entry.Body, bodies[i]) || seq != head.Seq || string(subject) != "s1" {
			t.Errorf("record %d, a %s, is now %x", seq, record.Kind(), entry.Body)
		}
	}
	if got := hex.EncodeToString(head.Hash[:]); got != frozenHead {
		t.Errorf("the head is now %s", got)
	}
}

func TestOldProofsStillVerify(t *testing.T) {
	records, _ := frozenLedger(t)
	var got []string
	for _, proof := range explainAll(t, records) {
		got = append(got, fmt.Sprintf("%.5s%v", proof.Outcome, proof.Reasons))
		if !proof.Verified {
			t.Errorf("%s: %s", proof.ID, proof.Summary)
		}
	}
	want := "AUTO_[] ALLOW[] ESCAL[human_step restricted_resource] ALLOW[] DENY[foreign_resource] REPAI[invalid_arguments] " +
		"DENY[too_cheap] DENY[rule_error] ESCAL[high_risk outside_recipe] DENY[delegation_invalid]"
	if strings.Join(got, " ") != want {
		t.Errorf("the decisions are %v", got)
	}
}

func TestAnAlteredDecisionDoesNotVerify(t *testing.T) {
	for name, alter := range map[string]func(*proofs.Decision){
		"outcome":    func(d *proofs.Decision) { d.Verdict.Outcome = rules.Allow },
		"derivation": func(d *proofs.Decision) { d.Verdict.Derivation[0]++ },
		"use":        func(d *proofs.Decision) { d.Verdict.Use.Expires++ },
		"argument":   func(d *proofs.Decision) { d.Call.Arguments[0].Values[0].Text = "front/3" },
	} {
		records, _ := frozenLedger(t)
		alter(records[2].Decision)
		if explainAll(t, records[:3])[0].Verified {
			t.Errorf("a record with another %s verified", name)
		}
	}
}

func outline(lines []datalog.Derivation, depth int) (text string) {
	for _, line := range lines {
		text += fmt.Sprintf("%s%s %s\n", strings.Repeat(" ", depth), line.Fact, line.Ground) + outline(line.Premises, depth+1)
	}
	return text
}

func TestADerivationRunsThroughComparisons(t *testing.T) {
	records, _ := frozenLedger(t)
	const want = `decision("DENY") derived
 is_denied() derived
  deny("too_cheap") derived
   argument("price",0.25) given
   floor(0.5) derived
   0.25 < 0.5 computed
reason("too_cheap") derived
 deny("too_cheap") repeated
`
	if got := outline(explainAll(t, records)[6].Derivations, 0); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAnAgentLearnsNothingOfOtherTeams(t *testing.T) {
	records, _ := frozenLedger(t)
	proof := explainAll(t, records)[4]
	tells := func() bool {
		text, err := json.Marshal(proof)
		check(t, err)
		return bytes.Contains(text, []byte("bank")) || bytes.Contains(text, []byte("restricted"))
	}
	if !tells() {
		t.Fatal("the whole proof does not name the owner")
	}
	proof.ForAgent(frozenEngine(t).Policy)
	if tells() || !slices.Contains(proof.ContextPath, "team:"+proofs.OtherTeam) {
		t.Errorf("an agent sees %+v", proof)
	}
}

func TestRecordsWithoutTheirSessionAreRefused(t *testing.T) {
	records, _ := frozenLedger(t)
	for _, broken := range [][]*proofs.Record{records[1:], slices.Concat(records[:3], records[4:])} {
		if _, err := proofs.Fold(broken); err == nil || !strings.Contains(err.Error(), "start is not in the ledger") {
			t.Errorf("got %v", err)
		}
	}
}

func TestEveryBuiltinReasonHasAMeaning(t *testing.T) {
	for _, rule := range frozenEngine(t).Rules() {
		if reason := append(rule.Head.Constants, "")[0]; rule.Trusted && reason != "" && rule.Head.Predicate != "decision" &&
			strings.Contains(proofs.Meaning(reason), reason) {
			t.Errorf("%s has no meaning", reason)
		}
	}
}

func TestCheckpoints(t *testing.T) {
	public, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	head := proofs.Head{Seq: 42, Hash: proofs.Hash{1}}
	signed, err := proofs.SignCheckpoint(head, key)
	check(t, err)
	for _, saved := range []string{signed, "\ufeff" + strings.ReplaceAll(signed, "\n", "\r\n") + "\r\n"} {
		if opened, err := proofs.OpenCheckpoint(saved, public); err != nil || opened != head {
			t.Errorf("got %v, %v", opened, err)
		}
	}
	if _, err := proofs.OpenCheckpoint(strings.Replace(signed, "\n42\n", "\n41\n", 1), public); err == nil {
		t.Error("an altered checkpoint was accepted")
	}
	if _, err := proofs.OpenCheckpoint(signed, make(ed25519.PublicKey, ed25519.PublicKeySize)); err == nil {
		t.Error("a checkpoint was accepted under another key")
	}
}
