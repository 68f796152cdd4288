package dolt

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

func drawEntry(t *rapid.T, head *proofs.Head) proofs.Entry {
	name := rapid.StringN(0, 8, 64)
	// Dolt stores a long value apart from its row.
	text := strings.Repeat(name.Draw(t, "text"), rapid.SampledFrom([]int{1, 40, 1000}).Draw(t, "repeats"))
	record := &proofs.Record{Subject: name.Draw(t, "subject"), At: rules.Time(rapid.Int64().Draw(t, "at"))}
	if rapid.Bool().Draw(t, "starts") {
		record.Session = &rules.Session{
			ID:       record.Subject,
			Team:     name.Draw(t, "team"),
			Agents:   []string{"bot"},
			Goal:     text,
			Imported: rapid.Bool().Draw(t, "imported"),
		}
	} else {
		record.Decision = &proofs.Decision{Session: text, Call: rules.Call{Tool: name.Draw(t, "tool")}}
	}
	return must(head.Append(record))
}

// A table's hash covers its rows and its indexes.
func TestBulkInsertGivesTheTablesThatSQLDoes(t *testing.T) {
	bulk, _ := newStore(t)
	bySQL, _ := newStore(t)
	insert := func(s *Store, entries []proofs.Entry, how func(session, string, [][]any) error) (hashes [2]string, err error) {
		err = s.on(t.Context(), "ledger", func(q session) error {
			return errors.Join(q.insertEntries(entries, how),
				q.one("SELECT DOLT_HASHOF_TABLE('records'), DOLT_HASHOF_TABLE('sessions')", nil, &hashes[0], &hashes[1]))
		})
		return hashes, err
	}
	var head proofs.Head
	var entries []proofs.Entry
	var want [2]string
	rapid.Check(t, func(t *rapid.T) {
		next := head
		entries = make([]proofs.Entry, rapid.IntRange(1, 12).Draw(t, "records"))
		for i := range entries {
			entries[i] = drawEntry(t, &next)
		}
		head, want = next, must(insert(bySQL, entries, session.insertBySQL))
		if got := must(insert(bulk, entries, session.bulkInsert)); got != want {
			t.Fatalf("the tables are %v, want %v", got, want)
		}
	})
	if got, err := insert(bulk, entries, session.bulkInsert); !errors.Is(err, ErrConflict) || got != want {
		t.Errorf("inserting the rows again gave %v, and the tables %v for %v", err, got, want)
	}
}
