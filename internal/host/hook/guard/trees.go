package guard

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/scopememory/scopememory/rules/protected"
)

// A treeUse is a recursive use of the files under a folder.
type treeUse struct {
	access           access
	only, except     []string       // globs of names
	exceptFiles      []string       // these rule out no folder
	pattern          *regexp.Regexp // of names, if it is not nil
	skipsHidden      bool
	obeysIgnoreFiles bool
}

// checkTree checks a recursive use against the protected places that are known to be under a folder.
func (g *Guard) checkTree(dir string, s treeUse) error {
	dir = protected.Resolve(dir)
	for _, place := range g.placesUnder(dir) {
		if file := g.firstProtectedFile(dir, place, s); file != "" {
			return fmt.Errorf("it would reach %s, which %s. Name a narrower folder, or exclude %s",
				quoteForMessage(file), g.protectionOf(file).why, path.Base(place))
		}
	}
	for _, name := range s.only { // asked for by name, it may be at any depth
		if err := g.checkPath(dir, name, s.access&read); err != nil {
			return err
		}
	}
	return nil
}

// placesUnder returns the places under a folder, with its links resolved, where protected files are known to be kept.
func (g *Guard) placesUnder(dir string) []string {
	if !protected.IsFolder(dir) {
		return nil
	}
	places := append([]string{path.Join(dir, protected.RepositoryFolder)}, g.places.Known...)
	return slices.DeleteFunc(places, func(place string) bool { return !strings.HasPrefix(place, strings.TrimSuffix(dir, "/")+"/") })
}

// firstProtectedFile returns a protected file at or under a place that a recursive use of a folder would use, or "".
func (g *Guard) firstProtectedFile(dir, place string, s treeUse) (reached string) {
	for part := range strings.SplitSeq(strings.TrimPrefix(place, dir), "/") {
		if s.skipsHidden && strings.HasPrefix(part, ".") || excludes(s.except, part) {
			return ""
		}
	}
	if s.obeysIgnoreFiles && strings.TrimSpace(protected.Head(place+"/.ignore", 64)) == "*" {
		return ""
	}
	_ = filepath.WalkDir(place, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // what the hook cannot open, the agent cannot either
			return fs.SkipDir
		case excludes(s.except, entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir(),
			excludes(s.except, entry.Name()),
			excludes(s.exceptFiles, entry.Name()),
			len(s.only) > 0 && !matchesAny(s.only, entry.Name()),
			s.pattern != nil && !s.pattern.MatchString(entry.Name()):
			return nil
		}
		if p := g.protectionOf(file); p != nil && p.forbids&s.access != 0 {
			reached = file
			return fs.SkipAll
		}
		return nil
	})
	return reached
}

// excludes reports whether one of some globs rules out a name in whichever folder it is.
// So build/* rules out build, and not every name.
func excludes(globs []string, name string) bool {
	return name != "" && slices.ContainsFunc(globs, func(glob string) bool {
		for hasSuffix(glob, "/", "/*", "/**") {
			glob = glob[:strings.LastIndexByte(glob, '/')]
		}
		folder, last := path.Split(glob)
		return strings.Trim(folder, "*./") == "" && matchesAny([]string{last}, name)
	})
}

// matchesAny compares a name with the last part of each glob.
func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := doublestar.Match(strings.ToLower(path.Base(glob)), strings.ToLower(name))
		return matches
	})
}
