package dolt

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/proofs"
)

// crash writes some batches, with drains among them, and returns what a kill leaves.
func crash(t *rapid.T, dir string) (left *leftOver, inDolt, acknowledged proofs.Head) {
	j := &journal{dir: dir}
	defer j.close(true)
	var beingTaken proofs.Head
	for range rapid.IntRange(1, 6).Draw(t, "writes") {
		if rapid.Bool().Draw(t, "drain") && j.offset > 0 {
			inDolt, beingTaken = beingTaken, acknowledged
			j.turn()
		}
		var batch []proofs.Entry
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, 200), 1, 3).Draw(t, "sizes") {
			batch = append(batch, event(&acknowledged, size))
		}
		must(0, j.write(batch))
	}
	return must(j.leftOver()), inDolt, acknowledged
}

func harm(t *rapid.T, content []byte) []byte {
	if len(content) == 0 {
		return content
	}
	at := rapid.IntRange(0, len(content)-1).Draw(t, "at")
	content = slices.Clone(content)
	switch rapid.SampledFrom([]string{"flip", "cut", "zero", "remove"}).Draw(t, "harm") {
	case "flip":
		content[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
	case "cut":
		return content[:at]
	case "zero":
		clear(content[at:min(at+100, len(content))])
	default:
		return nil
	}
	return content
}

// Whatever happens to the files, the journal is refused exactly if an acknowledged record is lost or its mark cannot be read.
func TestDamageIsNeverTakenForATornWrite(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		left, inDolt, acknowledged := crash(t, dir)
		wholeMark := string(left.mark)
		for range rapid.IntRange(0, 3).Draw(t, "harms") {
			if file := rapid.IntRange(0, len(left.contents)).Draw(t, "file"); file < len(left.contents) {
				left.contents[file] = harm(t, left.contents[file])
			} else {
				left.mark = harm(t, left.mark)
			}
		}
		last := inDolt.Seq + uint64(len(must(recoverEntries(inDolt, left.contents))))
		damage := left.damageAfter(last)
		if isLost := last < acknowledged.Seq; isLost && damage == nil || !isLost && damage != nil && string(left.mark) == wholeMark {
			t.Fatalf("recovered up to %d of %d, with %v", last, acknowledged.Seq, damage)
		}
	})
}

// After a power cut the mark's own file may be behind. Later writes still vouch for earlier ones.
func TestDamageShowsAfterAPowerCut(t *testing.T) {
	j := &journal{dir: t.TempDir()}
	defer j.close(true)
	var head proofs.Head
	check(t, j.write([]proofs.Entry{event(&head, 10)}))
	lastWrite := int(j.offset)
	check(t, j.write([]proofs.Entry{event(&head, 10), event(&head, 10), event(&head, 10)}))
	for at := range int(j.offset) {
		left := must(j.leftOver())
		left.mark = appendMark(nil, 0)
		left.contents[0][at] ^= 0x10
		last := uint64(len(must(recoverEntries(proofs.Head{}, left.contents))))
		// A write that is torn may have reached the disk in any order.
		if isDamage := at < lastWrite && last == 0; isDamage != (left.damageAfter(last) != nil) {
			t.Fatalf("byte %d: recovered %d, with %v", at, last, left.damageAfter(last))
		}
	}
}

func TestAJournalWithoutMarks(t *testing.T) {
	var head proofs.Head
	var content []byte
	var ends []int
	for range 4 {
		entry := event(&head, 20)
		content = appendFrame(content, entry.Body, entry.Hash)
		ends = append(ends, len(content))
	}
	isRefused := func(content []byte) bool {
		left := &leftOver{contents: [][]byte{content}}
		return left.damageAfter(uint64(len(must(recoverEntries(proofs.Head{}, left.contents))))) != nil
	}
	for at := range content {
		if isRefused(content[:at+1]) {
			t.Fatalf("a write that was torn after byte %d is refused", at)
		}
		flipped := slices.Clone(content)
		flipped[at] ^= 1
		if at < ends[2] && !isRefused(flipped) {
			t.Fatalf("damage to byte %d is taken for a torn write", at)
		}
	}
}

func TestADamagedJournalOpensOnlyToBeSalvaged(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s := must(Open(ctx, Location{Dir: dir}))
	must(s.Create(ctx, examples.Policy(), nil, "start"))
	check(t, s.Close())
	crashed := &journal{dir: dir}
	var head proofs.Head
	check(t, crashed.write([]proofs.Entry{event(&head, 1), event(&head, 2)}))
	check(t, crashed.close(false))
	check(t, os.Truncate(filepath.Join(dir, journalNames[0]), int64(len(must(os.ReadFile(filepath.Join(dir, journalNames[0]))))-1)))

	for _, finishes := range []bool{false, true} {
		_, err := Open(ctx, Location{Dir: dir})
		if damage, _ := errors.AsType[*JournalDamage](err); damage == nil || *damage != (JournalDamage{KeptThrough: 1, LostThrough: 2}) {
			t.Fatalf("opening: %v", err)
		}
		s = must(Open(ctx, Location{Dir: dir, Salvage: true}))
		if finishes {
			check(t, s.FinishSalvage("kept"))
		}
		check(t, s.Close())
	}
	s = must(Open(ctx, Location{Dir: dir}))
	defer s.Close()
	if got := must(s.Head(ctx)).Seq; got != 1 || !exists(filepath.Join(dir, "kept", journalNames[0])) {
		t.Errorf("the ledger ends at %d, or the damaged file is gone", got)
	}
}
