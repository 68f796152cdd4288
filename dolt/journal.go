package dolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/scopememory/scopememory/internal/base/atomicfile"
	"github.com/scopememory/scopememory/proofs"
)

// journalNames are the two files that take turns, so that one is written while
// the other's records go into Dolt. The number in them is their format.
var journalNames = [2]string{"journal-v1.a", "journal-v1.b"}

// crashFiles are all the files that the journal has while it is open.
var crashFiles = [...]string{journalNames[0], journalNames[1], markName}

// journal makes records durable at the cost of one small write. A file is a run
// of frames: a length, a body and the body's hash in the chain. It is written
// over from its start, so whatever follows the last new frame is stale, and the
// chain tells which frames count. journal_check.go tells a torn write from damage.
type journal struct {
	dir    string
	files  [2]*os.File
	mark   *os.File
	active int
	offset int64
	frames []byte // scratch
}

// write adds frames to the active file, and returns once they are on disk.
func (j *journal) write(entries []proofs.Entry) error {
	before := entries[0].Seq - 1
	if j.mark == nil {
		if err := j.createMark(before); err != nil {
			return err
		}
	}
	if j.files[j.active] == nil {
		if err := j.create(); err != nil {
			return err
		}
	}
	j.frames = appendMark(j.frames[:0], before)
	for i := range entries {
		j.frames = appendFrame(j.frames, entries[i].Body, entries[i].Hash)
	}
	file := j.files[j.active]
	_, err := file.WriteAt(j.frames, j.offset)
	if err == nil {
		err = syncData(file)
	}
	if err == nil {
		var buffer [lengthBytes + markBodyBytes + hashBytes]byte
		_, err = j.mark.WriteAt(appendMark(buffer[:0], entries[len(entries)-1].Seq), 0)
	}
	if err != nil {
		// After a crash, a frame that was left here could take the place of an acknowledged one in the other file.
		return errors.Join(err, file.Truncate(j.offset), syncData(file))
	}
	j.offset += int64(len(j.frames))
	return nil
}

func (j *journal) create() error {
	file, err := os.OpenFile(filepath.Join(j.dir, journalNames[j.active]), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := syncFolder(j.dir); err != nil {
		return errors.Join(err, file.Close())
	}
	j.files[j.active] = file
	return nil
}

// createMark makes the file whole or not at all. Creating the journal's first file then makes its name durable.
func (j *journal) createMark(acknowledged uint64) (err error) {
	name := filepath.Join(j.dir, markName)
	if err := atomicfile.Write(name, appendMark(nil, acknowledged), 0o600); err != nil {
		return err
	}
	j.mark, err = os.OpenFile(name, os.O_WRONLY, 0)
	return err
}

func syncFolder(name string) error {
	folder, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// turn starts on the other file, all of whose records must be in Dolt.
func (j *journal) turn() { j.active, j.offset = 1-j.active, 0 }

// close closes the files. With done, all their records are in Dolt, and they are removed.
func (j *journal) close(done bool) (err error) {
	for i, file := range [...]*os.File{j.files[0], j.files[1], j.mark} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
		if !done {
			continue
		}
		if removeErr := os.Remove(filepath.Join(j.dir, crashFiles[i])); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	*j = journal{dir: j.dir}
	return err
}

// leftOver is what a crash left.
type leftOver struct {
	contents [][]byte // of the journal's files
	mark     []byte
	hasMark  bool
}

// leftOver returns nil if there are no such files.
func (j *journal) leftOver() (*leftOver, error) {
	left := new(leftOver)
	for _, name := range crashFiles {
		content, err := os.ReadFile(filepath.Join(j.dir, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case name == markName:
			left.mark, left.hasMark = content, true
		default:
			left.contents = append(left.contents, content)
		}
	}
	if left.contents == nil && !left.hasMark {
		return nil, nil
	}
	return left, nil
}

// recoverEntries returns the records in journal files that follow from a head, in order.
func recoverEntries(head proofs.Head, contents [][]byte) (entries []proofs.Entry, err error) {
	for range contents { // either file may hold the earlier records
		for _, rest := range contents {
			for {
				body, hash, after, whole := cutFrame(rest)
				if !whole {
					break
				}
				rest = after
				if head.Hash.Next(body) != hash {
					continue
				}
				record, err := proofs.Decode(body)
				if err != nil {
					return nil, fmt.Errorf("reading the journal: %w", err)
				}
				head.Seq, head.Hash = head.Seq+1, hash
				if record.Decision != nil {
					head.Decisions++
				}
				entries = append(entries, proofs.Entry{Record: record, Body: body, Hash: hash, Decisions: head.Decisions})
			}
		}
	}
	return entries, nil
}
