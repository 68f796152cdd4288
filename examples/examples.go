// Package examples holds the example policy, which the demo and the tests start from.
package examples

import (
	"embed"
	"io/fs"

	"github.com/scopememory/scopememory/rules"
)

//go:embed policy
var embedded embed.FS

// Files returns a fresh copy of the example policy's files.
func Files() rules.Files {
	folder, err := fs.Sub(embedded, "policy")
	if err != nil {
		panic(err)
	}
	files, err := rules.ReadFiles(folder)
	if err != nil {
		panic(err)
	}
	return files
}

// Policy returns a fresh copy of the example policy. Its users have no keys.
func Policy() *rules.Policy {
	source, _, err := rules.Load(Files(), rules.BuiltinRules)
	if err != nil {
		panic(err)
	}
	return source.Policy.Clone()
}
