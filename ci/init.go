// Package ci is what runs in GitHub Actions: the Action, the workflows that
// [Init] writes into a policy repository, and the jobs behind them.
//
// The jobs only inform reviewers. They hold no key, and the gate runs every check again.
package ci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

//go:embed action.yml workflows
var templates embed.FS

// FirstCommitVariable is the repository variable that the workflows read if no first commit was written into them.
const FirstCommitVariable = "SMCTL_FIRST_COMMIT"

const (
	actionFolder = ".github/actions/smctl/"
	sourceFile   = actionFolder + "source.tar.gz"
)

// InitOptions fit the workflows to a repository.
type InitOptions struct {
	// First is the first commit, which the workflows pin unless it is empty.
	First string
	// LedgerPublished makes the nightly workflow fail where the ledger is missing.
	LedgerPublished bool
	Force           bool
}

// Init writes the workflows, the Action and smctl's source under a folder, and
// returns their paths.
// If a workflow or the Action is there with other text, it writes nothing unless forced.
func Init(dir string, source fs.FS, options InitOptions) (written []string, err error) {
	files := rules.Files{}
	for path, template := range map[string]string{
		actionFolder + "action.yml":          "action.yml",
		".github/workflows/smctl-check.yml":  "workflows/smctl-check.yml",
		".github/workflows/smctl-verify.yml": "workflows/smctl-verify.yml",
	} {
		text, err := templates.ReadFile(template)
		if err != nil {
			return nil, err
		}
		if options.First != "" {
			text = bytes.ReplaceAll(text, []byte("${{ vars."+FirstCommitVariable+" }}"), []byte(strconv.Quote(options.First)))
		}
		if options.LedgerPublished {
			text = bytes.ReplaceAll(text, []byte(`ledger-optional: "true"`), []byte(`ledger-optional: "false"`))
		}
		old, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = text
		if err == nil && !options.Force && !bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), text) {
			return nil, fmt.Errorf("%s is there already, with other text; --force replaces it", filepath.Join(dir, path))
		}
	}
	if files[sourceFile], err = archive(source); err != nil {
		return nil, err
	}
	for _, name := range rules.Names(files) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, files[name], 0o644)); err != nil {
			return written, err
		}
		written = append(written, path)
	}
	return written, nil
}

// archive packs source without its tests. The same source gives the same bytes, so anyone can check them.
func archive(source fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	writer := tar.NewWriter(zipper)
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/testdata/") {
			return err
		}
		content, err := fs.ReadFile(source, path)
		if err != nil {
			return err
		}
		if err := writer.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = writer.Write(content)
		return err
	})
	err = errors.Join(err, writer.Close(), zipper.Close())
	return packed.Bytes(), err
}
