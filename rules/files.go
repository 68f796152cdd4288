package rules

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a policy's folder.
const (
	MaxPolicyBytes = 64 << 20
	MaxPolicyFiles = 10_000
)

// Files is a policy in its text form: the contents of each file, by slash-separated path.
type Files map[string][]byte

// IsPolicyFile reports whether a path is one that a policy's folder counts.
// Hidden files and folders, such as .github, are not.
func IsPolicyFile(name string) bool {
	hidden := strings.HasPrefix(name, ".") || strings.Contains(name, "/.")
	return !hidden && slices.Contains([]string{".yaml", ".yml", ".mg"}, strings.ToLower(path.Ext(name)))
}

func isRuleFile(name string) bool { return strings.EqualFold(path.Ext(name), ".mg") }

// ErrNoFiles is what [ReadFiles] says of a folder without a policy.
var ErrNoFiles = errors.New("the folder holds no *.yaml, *.yml or *.mg file")

// ReadFiles reads the policy files in a folder, at any depth.
func ReadFiles(folder fs.FS) (Files, error) {
	files, size := Files{}, int64(0)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), ".") || entry.IsDir():
			return nil
		}
		info, err := fs.Stat(folder, name)
		switch {
		case err == nil && info.IsDir():
			return fmt.Errorf("%s is a link to a folder, which is not followed; put the files there instead", name)
		case strings.EqualFold(path.Ext(name), ".txt") && IsPolicyFile(name[:len(name)-len(".txt")]): // as Notepad and browsers save one
			return fmt.Errorf("%s would be left out of the policy; remove .txt from its name, or move it elsewhere", name)
		case !IsPolicyFile(name):
			return nil
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not an ordinary file; remove it", name)
		}
		size += info.Size()
		if size > MaxPolicyBytes || len(files) >= MaxPolicyFiles {
			return fmt.Errorf("at %s the policy passes %d MiB or %d files; is this the right folder?",
				name, MaxPolicyBytes>>20, MaxPolicyFiles)
		}
		files[name], err = fs.ReadFile(folder, name)
		return err
	})
	if err == nil && len(files) == 0 {
		err = ErrNoFiles
	}
	return files, err
}

// DecodeText reads a file's bytes as text, by its byte order mark or else as UTF-8.
func DecodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
