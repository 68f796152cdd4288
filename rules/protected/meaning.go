package protected

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Link is a folder's name that leads elsewhere, such as /tmp on macOS.
type Link struct{ Name, Target string }

// Meaning is the file that a path means to a local server.
type Meaning struct {
	// File is absolute and holds no link.
	File string
	// Spelt is the path made absolute and clean, with its links left as they are.
	Spelt string
	// Link is where the path's last part is, if that is a link.
	Link string
}

// Local returns how the program behind a tool reads paths, and false if it is not known to run on this machine.
func (m *Machine) Local(server, tool string) (Server, bool) {
	if m == nil {
		return Server{}, false
	}
	found := m.server(server, tool)
	return found, found.IsLocal
}

// MovesOrRemoves reports whether a tool's name says that it acts on a folder's entries, and not on what they lead to.
func MovesOrRemoves(tool string) bool {
	_, roles := rolesOf(tool)
	return roles&(roleTakesAll|roleGit) == roleTakesAll
}

// Meaning returns the one file that a path means, or else how to fix the path.
// A confined server is one that refuses whatever lies outside its Roots.
func (s *Server) Meaning(file string, confined bool) (meaning Meaning, fix string) {
	for _, reading := range s.readings(file, confined) {
		other, known := meaningOf(reading)
		switch {
		case !known:
			return Meaning{}, "its links go round in a circle, or lead elsewhere for each program; give the file's own absolute path"
		case meaning.File == "":
			meaning = other
		case norm.NFC.String(other.File) != norm.NFC.String(meaning.File):
			return Meaning{}, fmt.Sprintf("it could mean %s or %s; give the absolute path that you mean", meaning.File, other.File)
		}
		meaning.Link = cmp.Or(meaning.Link, other.Link)
	}
	if !path.IsAbs(meaning.File) {
		return Meaning{}, "give the absolute path, which starts with /"
	}
	return meaning, ""
}

// readings returns the absolute paths that the server might hand to the system for a path.
func (s *Server) readings(file string, confined bool) (readings []string) {
	if isRooted(file) {
		readings = append(readings, expandHome(file, s.Home))
	}
	for _, dir := range s.Dirs {
		switch {
		case path.IsAbs(file):
		case isRooted(file) && !exists(dir+"/~"): // not every server expands ~
		case confined && !s.mayStartAt(dir, file):
		default:
			readings = append(readings, dir+"/"+file)
		}
	}
	for _, reading := range readings {
		// Some servers clean a path before the system follows its links, and some look for another spelling of an accent.
		for _, other := range [...]string{path.Clean(reading), withAccentsOnDisk(path.Clean(reading))} {
			if other != reading {
				readings = append(readings, other)
			}
		}
	}
	return readings
}

// mayStartAt reports whether a confined server could act on a relative path that starts at one of its Dirs.
func (s *Server) mayStartAt(dir, file string) bool {
	climbsOut := IsWithin(path.Clean(file), "..") // then the server tries each root in turn
	if len(s.Roots) == 0 || dir == s.Roots[0] || climbsOut && slices.Contains(s.Roots, dir) {
		return true
	}
	target := Resolve(dir + "/" + file)
	return dir == s.Start && slices.ContainsFunc(s.Roots, func(root string) bool { return IsWithin(target, root) })
}

// IsWithin reports whether a clean path is a folder, or lies inside it.
func IsWithin(file, folder string) bool {
	return file == folder || strings.HasPrefix(file, strings.TrimSuffix(folder, "/")+"/")
}

func meaningOf(file string) (meaning Meaning, known bool) {
	target, known := follow(file)
	if !known {
		return Meaning{}, false
	}
	meaning = Meaning{File: withCaseOnDisk(target), Spelt: path.Clean(file)}
	if meaning.Spelt != target {
		entry := path.Join(Resolve(path.Dir(meaning.Spelt)), path.Base(meaning.Spelt))
		if isLink(entry) {
			meaning.Link = withCaseOnDisk(entry)
		}
	}
	return meaning, true
}

// follow is [Resolve] for a server that may first make the missing folders. It reports false if there is no one answer.
func follow(file string) (target string, known bool) {
	target, rest := "/", file
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(target, part)
		leadsTo, err := os.Readlink(next)
		if err != nil {
			target = next
			if len(target) >= MaxPathBytes { // the system cannot be asked about it
				return "", false
			}
			continue
		}
		links++
		if links > maxLinks || IsWithin(next, "/proc") { // /proc/self is the daemon here, and the server there
			return "", false
		}
		if path.IsAbs(leadsTo) {
			target = "/"
		}
		rest = leadsTo + "/" + rest
	}
	return target, true
}

func isLink(file string) bool {
	_, err := os.Readlink(file)
	return err == nil
}

// withCaseOnDisk respells a path as its folders list it, where the disk ignores letter case: there .GIT is .git.
func withCaseOnDisk(file string) string {
	return respellParts(file, func(dir, part string) bool {
		swapped := strings.Map(swapCase, part)
		return swapped != part && exists(path.Join(dir, swapped)) && exists(path.Join(dir, part))
	}, strings.EqualFold)
}

func swapCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}

// withAccentsOnDisk replaces each missing part of a path with an entry that differs only in how it encodes its accents.
func withAccentsOnDisk(file string) string {
	return respellParts(file, func(dir, part string) bool {
		return !norm.NFD.IsNormalString(part) && !exists(path.Join(dir, part))
	}, func(a, b string) bool { return a == b })
}

// respellParts replaces each doubtful part of a clean path with the entry of its folder that is the same name.
func respellParts(file string, isDoubtful func(dir, part string) bool, same func(a, b string) bool) string {
	respelt := "/"
	for part := range strings.SplitSeq(file, "/") {
		if isDoubtful(respelt, part) {
			part = entryNamed(respelt, part, same)
		}
		respelt = path.Join(respelt, part)
	}
	return respelt
}

func entryNamed(dir, name string, same func(a, b string) bool) string {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed leaves the name as it is
	found := name
	for _, entry := range entries {
		if entry.Name() == name {
			return name
		}
		if same(norm.NFC.String(entry.Name()), norm.NFC.String(name)) {
			found = entry.Name()
		}
	}
	return found
}

// linksAlong returns the links at the top of the disk, and those on the way to some absolute folders.
func linksAlong(folders []string) (links []Link) {
	var names []string
	top, _ := os.ReadDir("/") // without a list, no link there is known
	for _, entry := range top {
		names = append(names, "/"+entry.Name())
	}
	for _, folder := range folders {
		for name := path.Clean(folder); path.IsAbs(name) && name != "/"; name = path.Dir(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if isLink(name) && IsFolder(name) {
			links = append(links, Link{Name: name, Target: Resolve(name)})
		}
	}
	return links
}
