// Package scopememory holds smctl's own source. `smctl ci init` copies it into
// a policy repository, whose workflows then build their checker from nothing else.
package scopememory

import "embed"

// Source is all that `go build ./cmd/smctl` reads.
//
//go:embed go.mod go.sum source.go cmd/smctl/*.go ci client dolt examples internal origins proofs recipes replay review rules
var Source embed.FS
