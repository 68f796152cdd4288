package repository

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// Relocate moves a repository's data folder into another folder, which has none. It returns ErrBusy if the repository is open.
func Relocate(from, to string) error {
	source, target := HomeOf(from), HomeOf(to)
	lock := flock.New(source.Path(lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("locking the repository: %w", err)
	}
	defer lock.Close()
	if !locked {
		return ErrBusy
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	err = os.Rename(string(source), string(target))
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	// On another disk, the copy is whole and durable before the original goes.
	if err := Establish(to, func(draft Home) error { return copyFolder(string(source), string(draft)) }); err != nil {
		return err
	}
	if err := syncPath(to); err != nil {
		return err
	}
	return os.RemoveAll(string(source))
}

func copyFolder(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		copyEntry := copyWholeFile
		if entry.Type() == fs.ModeDir {
			copyEntry = copyFolder
		}
		if err := copyEntry(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return syncPath(to)
}

func copyWholeFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
