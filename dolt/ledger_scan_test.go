package dolt

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/dolthub/dolt/go/libraries/doltcore/schema/typeinfo"
	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

func TestRowsAndBodiesAreReadAsTheyWereWritten(t *testing.T) {
	defer func(was bool) { typeinfo.UseAdaptiveEncoding = was }(typeinfo.UseAdaptiveEncoding)
	for _, typeinfo.UseAdaptiveEncoding = range []bool{true, false} { // as Dolt stores bodies, and as it used to
		compareReaders(t)
	}
}

func compareReaders(t *testing.T) {
	s, _ := newStore(t)
	var head proofs.Head
	var written []proofs.Entry
	rapid.Check(t, func(rt *rapid.T) {
		next := head
		entry := drawEntry(rt, &next)
		check(t, s.Append(t.Context(), []proofs.Entry{entry}))
		head, written = next, append(written, entry)
		from, through := rapid.Uint64Range(0, head.Seq+1).Draw(rt, "from"), rapid.Uint64Range(0, head.Seq+1).Draw(rt, "through")
		check(t, s.withLedger(t.Context(), func(q session) error {
			want := slices.DeleteFunc(slices.Clone(written), func(e proofs.Entry) bool { return e.Seq < from || e.Seq > through })
			sameBody := func(row proofs.Row, e proofs.Entry) bool {
				return row.Seq == e.Seq && bytes.Equal(row.Body, e.Body)
			}
			sameRow := func(row proofs.Row, e proofs.Entry) bool {
				return sameBody(row, e) && row.Hash == e.Hash && row.Columns == e.Columns()
			}
			if !slices.EqualFunc(must(q.selectRows(nil, from, through)), want, sameRow) ||
				!slices.EqualFunc(must(q.selectBodies(nil, from, through)), want, sameBody) {
				t.Errorf("from %d through %d: the rows are not the %d that were written", from, through, len(want))
			}
			return nil
		}))
	})
}

func TestScanCrossesPagesAndGaps(t *testing.T) {
	s, _ := newStore(t)
	var head proofs.Head
	entries := make([]proofs.Entry, 2*pageSize+10)
	for i := range entries {
		entries[i] = must(head.Append(&proofs.Record{Subject: "s", Preflight: &proofs.Preflight{}}))
	}
	check(t, s.Append(t.Context(), entries))
	check(t, s.withLedger(t.Context(), func(q session) error { return q.exec("DELETE FROM ledger.records WHERE seq BETWEEN 3 AND 7") }))
	want := uint64(2)
	check(t, s.Scan(t.Context(), 1, head.Seq-1, func(body []byte) error {
		if got := must(proofs.Decode(body)).Seq; got != want {
			t.Fatalf("got record %d, want %d", got, want)
		}
		want++
		if want == 3 {
			want = 8
		}
		return nil
	}))
	if want != head.Seq {
		t.Errorf("the scan stopped before record %d", want)
	}
}

func TestRowsRefusesATableThatQueriesWouldReadOtherwise(t *testing.T) {
	for _, statements := range [][]string{
		{"RENAME TABLE records TO aside", "CREATE VIEW Records AS SELECT 1", "RENAME TABLE aside TO records"},
		{"ALTER TABLE records RENAME COLUMN tool TO aside", "ALTER TABLE records RENAME COLUMN kind TO tool", "ALTER TABLE records RENAME COLUMN aside TO kind"},
		{"ALTER TABLE records MODIFY at_ms INT NOT NULL"},
	} {
		s, _ := newStore(t)
		for _, statement := range statements {
			check(t, s.on(t.Context(), "ledger", func(q session) error { return q.exec(statement) }))
		}
		if err := s.Rows(t.Context(), 0, 1, nil); !errors.Is(err, rules.ErrRefused) {
			t.Errorf("after %q: got %v", statements, err)
		}
	}
}
