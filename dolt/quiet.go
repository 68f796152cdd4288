package dolt

import (
	"io"

	"github.com/dolthub/dolt/go/cmd/dolt/cli"
)

// Dolt's procedures print blank lines and progress to standard output, which belongs to smctl's results.
func init() { cli.CliOut = io.Discard }
