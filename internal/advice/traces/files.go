package traces

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Batch is sessions on their way to a daemon. It is not sent as plain JSON, which
// cannot carry malformed arguments unchanged.
type Batch []Session

// MarshalText encodes the sessions, for the same release to read.
func (b Batch) MarshalText() ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode([]Session(b))
	return base64.StdEncoding.AppendEncode(nil, encoded.Bytes()), err
}

// UnmarshalText decodes them.
func (b *Batch) UnmarshalText(text []byte) error {
	return gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text))).Decode((*[]Session)(b))
}

// ReadPaths is [Read] for each path in turn. A folder stands for the .jsonl files
// in it, at any depth, and "-" for stdin.
func ReadPaths(paths []string, stdin io.Reader, visit func(Session) error) error {
	for _, path := range paths {
		var err error
		if info, statErr := os.Stat(path); path == "-" {
			err = Read("stdin", stdin, visit)
		} else if statErr == nil && info.IsDir() {
			err = readFolder(path, visit)
		} else {
			err = readFile(path, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readFolder(folder string, visit func(Session) error) error {
	found := false
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.EqualFold(filepath.Ext(name), ".jsonl") {
			return err
		}
		found = true
		return readFile(filepath.Join(folder, name), visit)
	})
	if err == nil && !found {
		return fmt.Errorf("%s holds no .jsonl file; name the file itself", folder)
	}
	return err
}

func readFile(path string, visit func(Session) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return Read(path, file, visit)
}
