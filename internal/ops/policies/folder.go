package policies

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// ReadFolder reads the policy files in a folder.
func ReadFolder(dir string) (rules.Files, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; name the one that holds the policy's *.yaml and *.mg files", dir)
	}
	files, err := rules.ReadFiles(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return files, nil
}

// loadFolder reads and validates a policy that is in no repository.
func loadFolder(dir string) (*rules.Source, *rules.Engine, error) {
	files, err := ReadFolder(dir)
	if err != nil {
		return nil, nil, err
	}
	return rules.Load(files, rules.BuiltinRules)
}

// WriteFolder writes a policy's files. Other policy files in the folder would be
// read as part of it, so they are an error unless clean says to remove them.
func WriteFolder(dir string, files rules.Files, clean bool) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir) // no name from a branch can lead outside it
	if err != nil {
		return err
	}
	defer root.Close()
	present, err := rules.ReadFiles(root.FS())
	if err != nil && !errors.Is(err, rules.ErrNoFiles) {
		return fmt.Errorf("%s: %w", dir, err)
	}
	var strays []string
	for _, name := range rules.Names(present) {
		if _, replaced := files[name]; !replaced {
			strays = append(strays, name)
		}
	}
	for _, name := range strays { // in a project's own folder, clean would remove every YAML file
		if _, err := rules.Parse(rules.Files{name: present[name]}, ""); err != nil {
			return fmt.Errorf("%s holds %s, which does not read as policy; export to a folder of its own, or move that file", dir, name)
		}
	}
	if len(strays) > 0 && !clean {
		return fmt.Errorf("%s holds other policy files (%.200s); export to an empty folder, or pass --clean to remove them",
			dir, strings.Join(strays, ", "))
	}
	for _, name := range rules.Names(files) {
		if !fs.ValidPath(name) || !rules.IsPolicyFile(name) {
			return fmt.Errorf("the policy holds a file named %q, which is not a policy file's name", name)
		}
	}
	for _, name := range rules.Names(files) {
		if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o750), root.WriteFile(name, files[name], 0o644)); err != nil {
			return err
		}
	}
	for _, name := range strays {
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	return nil
}
