package dolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/internal/base/atomicfile"
)

const (
	// salvageName is the folder that holds a damaged journal until [Store.FinishSalvage].
	// While it is there the store opens only to salvage, so a recovery that is cut short leaves nothing live.
	salvageName = "damaged-journal"
	damageName  = "damage.json"
)

// Salvaged returns the damage that the store was opened despite, or nil.
func (s *Store) Salvaged() *JournalDamage { return s.salvaged }

// FinishSalvage lets the store open as usual again, and keeps the damaged files in a folder of the given name.
// Call it once all that a lost record may have withdrawn is withdrawn.
func (s *Store) FinishSalvage(name string) error {
	if err := os.Rename(filepath.Join(s.dir, salvageName), filepath.Join(s.dir, name)); err != nil {
		return err
	}
	return syncFolder(s.dir)
}

// unfinishedSalvage returns the damage that an earlier salvage set aside, or nil.
func (j *journal) unfinishedSalvage() (*JournalDamage, error) {
	text, err := os.ReadFile(filepath.Join(j.dir, salvageName, damageName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	damage := new(JournalDamage)
	if err == nil {
		err = json.Unmarshal(text, damage)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", filepath.Join(j.dir, salvageName, damageName), err)
	}
	return damage, nil
}

// setAside notes the damage, and then moves the journal's files out of the way.
func (j *journal) setAside(damage *JournalDamage) error {
	folder := filepath.Join(j.dir, salvageName)
	text, err := json.Marshal(damage)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(folder, damageName), text, 0o600); err != nil {
		return err
	}
	if err := errors.Join(syncFolder(folder), syncFolder(j.dir)); err != nil {
		return err
	}
	for _, name := range crashFiles {
		kept := filepath.Join(folder, name)
		for exists(kept) { // from an earlier salvage that was cut short
			kept += ".later"
		}
		if err := os.Rename(filepath.Join(j.dir, name), kept); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return syncFolder(j.dir)
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}
