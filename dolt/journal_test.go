package dolt

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

func event(head *proofs.Head, size int) proofs.Entry {
	return must(head.Append(&proofs.Record{Subject: "test:x", Event: must(proofs.NewEvent("test", strings.Repeat("x", size)))}))
}

// Whatever was written over, and wherever the last write was torn, exactly the
// acknowledged records that Dolt lacks come back, and at most a part of the torn batch.
func TestJournalRecoversWhatWasAcknowledged(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		j := &journal{dir: dir}
		defer j.close(true)
		var head, inDolt, beingTaken proofs.Head
		for range rapid.IntRange(1, 6).Draw(t, "writes") {
			if rapid.Bool().Draw(t, "drain") && j.offset > 0 {
				inDolt, beingTaken = beingTaken, head
				j.turn()
			}
			must(0, j.write([]proofs.Entry{event(&head, rapid.IntRange(0, 300).Draw(t, "size"))}))
		}
		acknowledged, before := head, must(os.ReadFile(filepath.Join(dir, journalNames[j.active])))
		mark := must(j.leftOver()).mark
		must(0, j.write([]proofs.Entry{event(&head, 10), event(&head, 200)}))
		contents := must(j.leftOver()).contents
		whole := contents[min(j.active, len(contents)-1)]
		tear := rapid.IntRange(int(j.offset)-len(j.frames), int(j.offset)).Draw(t, "tear")
		contents[min(j.active, len(contents)-1)] = append(bytes.Clone(whole[:tear]), before[min(tear, len(before)):]...)

		entries := must(recoverEntries(inDolt, contents))
		if last := inDolt.Seq + uint64(len(entries)); last < acknowledged.Seq || last > head.Seq {
			t.Fatalf("recovered up to %d; %d were acknowledged", last, acknowledged.Seq)
		}
		left := &leftOver{contents: contents, mark: mark, hasMark: true}
		if damage := left.damageAfter(inDolt.Seq + uint64(len(entries))); damage != nil {
			t.Fatalf("a torn write is taken for damage: %v", damage)
		}
		for i, entry := range entries {
			if entry.Seq != inDolt.Seq+uint64(i)+1 {
				t.Fatalf("record %d came back in place %d", entry.Seq, i)
			}
		}
	})
}

// What a failed write left follows from the same record as what is written in its place.
func TestAFailedWriteDoesNotDisplaceLaterRecords(t *testing.T) {
	j := &journal{dir: t.TempDir()}
	defer j.close(true)
	var head proofs.Head
	check(t, j.write([]proofs.Entry{event(&head, 1)}))

	const room = 1 << 20
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: limit.Max}))
	failed := head
	err := j.write([]proofs.Entry{event(&failed, 2), event(&failed, room)})
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if err == nil {
		t.Fatal("the write did not fail")
	}

	j.turn()
	check(t, j.write([]proofs.Entry{event(&head, 3)}))
	if entries := must(recoverEntries(proofs.Head{}, must(j.leftOver()).contents)); entries[len(entries)-1].Hash != head.Hash {
		t.Error("an acknowledged record was lost to one that was not")
	}
}

func TestOpenRecoversTheJournal(t *testing.T) {
	dir := t.TempDir()
	s := must(Open(t.Context(), Location{Dir: dir}))
	must(s.Create(t.Context(), examples.Policy(), nil, "start"))
	var head proofs.Head
	check(t, s.Append(t.Context(), []proofs.Entry{event(&head, 1)}))
	if unfit := head; s.Append(
		t.Context(),
		[]proofs.Entry{must(unfit.Append(&proofs.Record{Subject: strings.Repeat("x", 161), Event: &proofs.Event{Type: "test"}}))},
	) == nil {
		t.Error("a record that Dolt would refuse was acknowledged")
	}
	check(t, s.Close())
	crashed := &journal{dir: dir}
	check(t, crashed.write([]proofs.Entry{event(&head, 2), event(&head, 3)}))
	check(t, crashed.close(false))

	s = must(Open(t.Context(), Location{Dir: dir}))
	defer s.Close()
	if got := must(s.Head(t.Context())); got != head {
		t.Errorf("head %v, want %v", got, head)
	}
}

func FuzzJournal(f *testing.F) {
	f.Add([]byte{0, 0, 0, 1, 7})
	f.Fuzz(func(t *testing.T, content []byte) {
		head := proofs.Head{Seq: 5, Hash: proofs.Hash{1}}
		if entries, err := recoverEntries(head, [][]byte{content}); err != nil || len(entries) > 0 {
			t.Errorf("junk gave %d records, and %v", len(entries), err)
		}
		left := &leftOver{contents: [][]byte{appendMark(content, 6)}}
		if left.damageAfter(head.Seq) == nil {
			t.Error("junk hid a mark")
		}
	})
}

func TestEveryReaderSeesTheBacklog(t *testing.T) {
	s, first := newStore(t)
	ctx := t.Context()
	var head proofs.Head
	counted := func(scan func(count func() error) error) (n int) {
		check(t, scan(func() error { n++; return nil }))
		return n
	}
	for name, sessionsSeen := range map[string]func() int{
		"Head":    func() int { return int(must(s.Head(ctx)).Seq) },
		"Records": func() int { return len(must(s.Records(ctx, "s"))) },
		"Query":   func() int { return len(must(s.Query(ctx, first, "SELECT seq FROM ledger.records")).Rows) },
		"Scan": func() int {
			return counted(func(count func() error) error { return s.Scan(ctx, 0, head.Seq, func([]byte) error { return count() }) })
		},
		"Sessions": func() int {
			return counted(func(count func() error) error {
				return s.Sessions(ctx, proofs.SessionFilter{}, func(proofs.SessionRow) error { return count() })
			})
		},
		"a commit": func() int {
			check(t, s.CommitLedger(ctx))
			return len(must(s.Query(ctx, first, "SELECT seq FROM ledger.records AS OF 'HEAD'")).Rows)
		},
	} {
		start := &proofs.Record{Subject: "s", Session: &rules.Session{ID: "s", Agents: []string{"bot"}}}
		check(t, s.Append(ctx, []proofs.Entry{must(head.Append(start))}))
		if seen := sessionsSeen(); seen != int(head.Seq) {
			t.Errorf("%s saw %d of %d", name, seen, head.Seq)
		}
	}
}
