// Package guard tells whether a shell command or a file operation would reach
// what an agent must not have: a secret, a reviewer's command, the repository's
// own files, or the host settings that keep the hook in place.
//
// It follows a command as a shell would, without running anything, and refuses
// one whose program it cannot work out. It cannot see what other programs do, so
// it is a second line of defence and no sandbox.
package guard

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/scopememory/scopememory/rules/protected"
	"github.com/scopememory/scopememory/rules/secrets"
)

// Limits on one command. Past any of them it is refused.
const (
	MaxCommandBytes = 1 << 20
	maxNesting      = 200     // of statements, substitutions, wrappers and shells
	maxSteps        = 100_000 // statements, words and files looked at
	maxScriptBytes  = 256 << 10
	maxInputBytes   = 16 << 20 // of a patch or a template on disk
)

// errUnclear marks a refusal for want of knowledge, not for something that was found.
var errUnclear = errors.New("it cannot be checked")

func unclear(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errUnclear, fmt.Sprintf(format, args...))
}

// Guard checks what an agent does from one folder. Each method returns nil, or
// an error that tells the agent why not and what to do instead.
type Guard struct {
	// Opens, which may be nil, reports whether policy opens a protected file. publicKey is set if the file is a private key.
	Opens func(file protected.File, publicKey string) bool
	// NoteRiskyGit, which may be nil, is told in words of each thing found that destroys work in git, or sets what git runs.
	NoteRiskyGit func(what string)

	dir         string
	environment map[string]string
	places      *protected.Places
}

// New returns a guard for a host with the given working folder and environment.
func New(dir string, environ []string) *Guard {
	g := &Guard{dir: dir, environment: map[string]string{}}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		g.environment[name] = value
	}
	g.places = protected.Locate(dir, func(name string) string { return g.environment[name] })
	return g
}

// In returns the guard for another working folder.
func (g *Guard) In(dir string) *Guard {
	inner := *g
	inner.dir = filepath.Clean(protected.Absolute(g.dir, dir))
	return &inner
}

// Command checks a shell command.
func (g *Guard) Command(text string) (err error) {
	if len(text) > MaxCommandBytes {
		return unclear("it is over %d MiB; split it", MaxCommandBytes>>20)
	}
	defer func() {
		if recover() != nil { // a fault of the guard's own must not let the command pass
			err = unclear("it uses unusual syntax; write it more simply")
		}
	}()
	sh := g.newShell()
	sh.followCode(text, "")
	return sh.err
}

// Read checks the reading of a file.
func (g *Guard) Read(path string) error { return g.checkToolPath(path, read) }

// Write checks the making, changing or removing of a file.
func (g *Guard) Write(path string) error { return g.checkToolPath(path, write) }

// List checks the listing of the names that a path or a glob stands for.
func (g *Guard) List(path string) error { return g.checkToolPath(path, list) }

// Search checks a ripgrep search, with hidden files, of a file or a folder. The globs may narrow it.
func (g *Guard) Search(path string, globs ...string) error {
	return g.eachInterpretation(path, func(path string) error {
		if err := g.checkPath(g.dir, path, read); err != nil {
			return err
		}
		return g.checkTree(protected.Absolute(g.dir, path), treeUse{access: read, only: globs, obeysIgnoreFiles: len(globs) == 0})
	})
}

func (g *Guard) checkToolPath(path string, use access) error {
	return g.eachInterpretation(path, func(path string) error { return g.checkPath(g.dir, path, use) })
}

// eachInterpretation checks a tool's path as the system would take it, and as Claude Code does: trimmed and cleaned.
func (g *Guard) eachInterpretation(path string, check func(string) error) error {
	asWritten := g.expandHome(path)
	if err := check(asWritten); err != nil || path == "" {
		return err
	}
	trimmed := strings.TrimFunc(path, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
	if tidied := filepath.Clean(g.expandHome(trimmed)); tidied != asWritten {
		return check(tidied)
	}
	return nil
}

func (g *Guard) expandHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return g.environment["HOME"] + path[1:]
	}
	return path
}

// quoteForMessage makes an agent's text fit for a message.
func quoteForMessage(text string) string {
	text = replaceFiles(text, func(string) string { return unknown })
	return fmt.Sprintf("%.200q", secrets.Redact(strings.ReplaceAll(text, unknown, "…")))
}
