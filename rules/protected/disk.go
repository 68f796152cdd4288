package protected

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxPathBytes is the length past which no system opens a path.
	MaxPathBytes = 4096
	maxLinks     = 40
	maxKeyBytes  = 64 << 10
)

// Absolute does not clean the path: ".." after a symbolic link is not the link's folder.
func Absolute(dir, file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return dir + "/" + file
}

// Resolve follows the symbolic links in a path as far as it exists, also one to a file that is yet to be made.
func Resolve(file string) string {
	resolved, rest := ".", file
	if path.IsAbs(file) {
		resolved = "/"
	}
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, part)
		if next == resolved {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil || links > maxLinks {
			return path.Join(next, rest)
		}
		if info.Mode()&os.ModeSymlink == 0 {
			resolved = next
			continue
		}
		target, _ := os.Readlink(next) // a link that has just gone leads nowhere
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
		links++
	}
	return resolved
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// IsFolder follows links.
func IsFolder(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.IsDir()
}

// Head returns the start of a regular file, or "". Reading anything else might never end.
func Head(file string, limit int64) string {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return ""
	}
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, limit))
	return string(start)
}

// IsPrivateKey looks at how a file starts. In a bundle, certificates may come first.
func IsPrivateKey(file string) bool {
	limit := int64(256)
	if isBundle(file) {
		limit = maxKeyBytes
	}
	for line := range strings.Lines(strings.TrimSpace(headText(file, limit))) {
		isKey := strings.HasPrefix(line, "-----BEGIN ") && strings.Contains(line, "PRIVATE KEY")
		if isKey || !isBundle(file) {
			return isKey
		}
	}
	return false
}

// headText is [Head] in UTF-8, as far as the file is text.
func headText(file string, limit int64) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), Head(file, limit))
	return text
}
