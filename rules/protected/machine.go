package protected

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Machine is what a daemon knows of the disk that it shares with its servers.
type Machine struct {
	Places *Places
	// Servers holds the programs that the daemon starts, by server name or by tool id.
	Servers map[string]Server
	// Dirs are where any other server's relative paths may start.
	Dirs []string
}

// Server says how a program reads a path.
type Server struct {
	// IsLocal is set if it is known to run on this machine.
	IsLocal bool
	// HasRoot is set if its settings name a folder, as those of a file server do.
	HasRoot bool
	// Home is what ~ stands for, if that is not the daemon's home.
	Home string
	// Dirs are where a relative path may start.
	Dirs []string
	// Start is the one among them in which it starts, and Roots are those that its command line lists, in order.
	Start string
	Roots []string
	// Links are those on the way to its folders, and those at the top of the disk.
	Links []Link
}

// LocalServer describes a program that starts in an absolute folder. Any folder that its arguments or variables name may be its root.
func (m *Machine) LocalServer(dir string, args []string, env map[string]string) Server {
	server := Server{IsLocal: true, Home: cmp.Or(env["HOME"], m.Places.home), Dirs: []string{Resolve(dir)}}
	server.Start = server.Dirs[0]
	spelt := []string{dir, server.Home}
	settings := slices.Clone(args)
	for name, value := range env {
		// A server is often told where its own credentials are, and that is not its root.
		if name != "PATH" && name != "HOME" && movedBy[name] == "" {
			settings = append(settings, value)
		}
	}
	for _, setting := range settings {
		for _, part := range append(strings.FieldsFunc(setting, func(r rune) bool { return strings.ContainsRune("=,:", r) }), setting) {
			folder := Absolute(dir, expandHome(part, server.Home))
			if part != "" && IsFolder(folder) {
				server.Dirs, server.HasRoot = append(server.Dirs, Resolve(folder)), true
				spelt = append(spelt, folder)
			}
		}
	}
	for _, arg := range args {
		if folder := Absolute(dir, expandHome(arg, server.Home)); arg != "" && IsFolder(folder) {
			server.Roots = append(server.Roots, Resolve(folder))
		}
	}
	server.Links = linksAlong(spelt)
	slices.Sort(server.Dirs)
	server.Dirs = slices.Compact(server.Dirs)
	return server
}

func (m *Machine) server(name, tool string) Server {
	if server, found := m.Servers[name]; found {
		return server
	}
	if server, found := m.Servers[name+"."+tool]; found {
		return server
	}
	return Server{Home: m.Places.home, Dirs: m.Dirs}
}

func expandHome(file, home string) string {
	if file == "~" || strings.HasPrefix(file, "~/") {
		return home + file[1:]
	}
	return file
}

// checkOnDisk looks at each file that a path may lead to. spelt is what its spelling alone says.
func (s *search) checkOnDisk(file string, spelt Kind, m mention) {
	var candidates []string
	if isRooted(file) {
		candidates = []string{expandHome(file, s.server.Home)}
	} else {
		for _, dir := range s.server.Dirs {
			candidates = append(candidates, dir+"/"+file)
		}
	}
	if strings.Contains(file, "..") { // some servers clean a path before the system follows its links
		for _, candidate := range candidates {
			candidates = append(candidates, path.Clean(candidate))
		}
	}
	if !s.spend(len(candidates)) {
		return
	}
	present := slices.DeleteFunc(slices.Clone(candidates), func(candidate string) bool { return !exists(candidate) })
	mayBeNew := m.certain || m.takesAll || spelt != "" || strings.Contains(file, "/") && !strings.Contains(file, " ") || isRooted(file)
	for _, candidate := range candidates {
		switch {
		case slices.Contains(present, candidate):
			s.checkFile(candidate, "", m)
		case mayBeNew && (spelt == "" || len(present) == 0):
			s.checkFile(candidate, spelt, m)
		}
	}
	if len(candidates) == 0 {
		s.add(File{Kind: spelt, Names: s.namesOf(spelt, m, path.Clean(file))})
	}
}

// checkFile goes by a file's path, by where its links lead and by what it holds.
func (s *search) checkFile(file string, otherwise Kind, m mention) {
	clean, target := path.Clean(file), s.machine.Places.Target(file)
	named := cmp.Or(s.machine.Places.KindOf(clean), otherwise)
	actual := s.kindOfContent(target)
	switch {
	case actual != "" && !actual.MayBeOpened():
		s.add(File{Kind: actual, Names: []string{target}})
	case !named.Readable(), named != "" && actual.Readable():
		s.add(File{Kind: named, Names: s.namesOf(named, m, clean, target)})
	case path.Base(clean) == path.Base(target):
		s.add(File{Kind: actual, Names: s.namesOf(actual, m, clean, target)})
	default: // an entry for a link with a harmless name does not open what it leads to
		s.add(File{Kind: actual, Names: []string{target}})
		s.add(File{Kind: named, Names: s.namesOf(named, m, clean)})
	}
	if m.takesAll && IsFolder(target) {
		s.checkFolder(target)
	}
}

// kindOfContent takes a path without links.
func (s *search) kindOfContent(file string) Kind {
	kind := s.machine.Places.KindOf(file)
	switch {
	case kind == Repository || !IsPrivateKey(file):
		return kind
	case s.signs(file):
		return SigningKey
	}
	return Credentials
}

// signs reports whether a private key is a person's, or may be.
func (s *search) signs(file string) bool {
	public := PublicKeyOf(file)
	return public == UnknownKey || public != "" && s.call.Signs(public)
}

// checkFolder looks for protected files at any depth. It follows no link, since moving one leaves its target alone.
func (s *search) checkFolder(folder string) {
	for _, place := range s.machine.Places.Known {
		if strings.HasPrefix(place, strings.TrimSuffix(folder, "/")+"/") && s.machine.Places.KindOf(place) == Repository && exists(place) {
			s.add(File{Kind: Repository, Names: []string{place}})
			return
		}
	}
	_ = filepath.WalkDir(folder, func(file string, entry fs.DirEntry, err error) error {
		if !s.spend(1) || len(s.found) > MaxFiles {
			return fs.SkipAll
		}
		if err != nil { // a folder can be moved although it cannot be read
			s.add(File{Kind: Unchecked, Names: []string{file}})
			return fs.SkipAll
		}
		kind := s.machine.Places.KindOf(file)
		if entry.Type().IsRegular() && (kind != "" || isBundle(file) || path.Ext(file) == "") {
			kind = s.kindOfContent(file)
		}
		if !entry.IsDir() || kind == Repository {
			s.add(File{Kind: kind, Names: []string{file}})
		}
		if kind == Repository {
			return fs.SkipAll
		}
		return nil
	})
}

func (s *search) spend(lookups int) bool {
	s.lookups += lookups
	if s.lookups > maxLookups {
		s.add(File{Kind: Unchecked})
	}
	return s.lookups <= maxLookups
}
