package dolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/scopememory/scopememory/proofs"
)

// journalNames are the two files that take turns, so that one is written while
// the other's records go into Dolt. The number in them is their format.
var journalNames = [2]string{"journal-v1.a", "journal-v1.b"}

// journal makes records durable at the cost of one small write. A file is a run
// of frames: a length, a body and the body's hash in the chain. It is written
// over from its start, so whatever follows the last new frame is stale, and the
// chain tells which frames count.
type journal struct {
	dir    string
	files  [2]*os.File
	active int
	offset int64
	frames []byte // scratch
}

// write adds frames to the active file, and returns once they are on disk.
func (j *journal) write(entries []proofs.Entry) error {
	if j.files[j.active] == nil {
		if err := j.create(); err != nil {
			return err
		}
	}
	j.frames = j.frames[:0]
	for i := range entries {
		j.frames = append(append(binary.BigEndian.AppendUint32(j.frames, uint32(len(entries[i].Body))), entries[i].Body...), entries[i].Hash[:]...)
	}
	file := j.files[j.active]
	_, err := file.WriteAt(j.frames, j.offset)
	if err == nil {
		err = syncData(file)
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
	dir, err := os.Open(j.dir)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	j.files[j.active] = file
	return nil
}

// turn starts on the other file, all of whose records must be in Dolt.
func (j *journal) turn() { j.active, j.offset = 1-j.active, 0 }

// close closes the files. With done, all their records are in Dolt, and they are removed.
func (j *journal) close(done bool) (err error) {
	for i, file := range j.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
		if !done {
			continue
		}
		if removeErr := os.Remove(filepath.Join(j.dir, journalNames[i])); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	*j = journal{dir: j.dir}
	return err
}

// leftOver returns the contents of the files that a crash left, or nil.
func (j *journal) leftOver() (contents [][]byte, err error) {
	for _, name := range journalNames {
		content, err := os.ReadFile(filepath.Join(j.dir, name))
		if err == nil {
			contents = append(contents, content)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return contents, nil
}

// recoverEntries returns the records in journal files that follow from a head, in order.
func recoverEntries(head proofs.Head, contents [][]byte) (entries []proofs.Entry, err error) {
	for range contents { // either file may hold the earlier records
		for _, rest := range contents {
			for len(rest) >= 4 {
				size := int(binary.BigEndian.Uint32(rest))
				if size > len(rest)-4-len(head.Hash) {
					break
				}
				body, hash := rest[4:4+size], proofs.Hash(rest[4+size:])
				if rest = rest[4+size+len(hash):]; head.Hash.Next(body) != hash {
					continue
				}
				record, err := proofs.Decode(body)
				if err != nil {
					return nil, fmt.Errorf("reading the journal: %w", err)
				}
				if head.Seq, head.Hash = head.Seq+1, hash; record.Decision != nil {
					head.Decisions++
				}
				entries = append(entries, proofs.Entry{Record: record, Body: body, Hash: hash, Decisions: head.Decisions})
			}
		}
	}
	return entries, nil
}
