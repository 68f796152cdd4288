package protected

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Limits on the search of one call. Past any of them it finds an [Unchecked] file.
const (
	MaxFiles   = 32
	maxBases   = 16
	maxLookups = 200_000
)

// File is a protected file that a call names. Its CBOR keys are a stored format.
type File struct {
	Kind Kind `cbor:"1,keyasint" json:"kind"`
	// Names are those of the file itself: as the call spells it, in full, and with its links followed.
	Names []string `cbor:"2,keyasint,omitempty" json:"names,omitzero"`
}

// Call is a tool call, as far as the search needs it.
type Call struct {
	// Server and Tool are the two parts of the tool's id.
	Server, Tool string
	Writes       bool
	// Arguments is decoded JSON.
	Arguments map[string]any
	// Paths are known to name files, whatever their arguments are called.
	Paths []string
	// Signs reports whether a public key, in the form of authorized_keys, can sign for a person.
	Signs func(publicKey string) bool
}

// Find returns the protected files that a call names, in a fixed order. With a nil machine it goes by spelling alone.
func Find(call *Call, machine *Machine) []File {
	s := search{call: *call, machine: machine}
	if machine != nil {
		s.server = machine.server(call.Server, call.Tool)
		_, s.toolRoles = rolesOf(call.Tool)
	}
	s.visitObject(call.Arguments, 0, nil)
	for _, file := range call.Paths {
		s.check(mention{text: file, certain: true}, nil)
	}
	slices.SortFunc(s.found, compareFiles)
	return s.found
}

func compareFiles(a, b File) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), slices.Compare(a.Names, b.Names))
}

// search is the state of one [Find].
type search struct {
	call      Call
	machine   *Machine
	server    Server
	toolRoles role
	lookups   int
	found     []File
}

// mention is a text that may name a file.
type mention struct {
	text string
	// certain is set if its argument is known to take a path.
	certain bool
	// takesAll is set if the call would move, copy or remove all that is in a folder of that name.
	takesAll bool
}

// scope is what an argument's neighbours say about it.
type scope struct {
	bases []string // the folders that they name
	roles role     // of all their names, and of the tool's action
	// noun and ownRoles are those of the argument's own name.
	noun, ownRoles role
}

func (s *search) visitObject(object map[string]any, outer role, bases []string) {
	in := scope{bases: slices.Clip(bases), roles: s.toolRoles & (roleTakesAll | roleGit)}
	for name, value := range object {
		noun, all := rolesOf(name)
		in.roles |= all & roleDestination
		text, isText := value.(string)
		if isText && noun&roleBase != 0 && len(object) > 1 && len(text) <= MaxPathBytes {
			in.bases = append(in.bases, text)
		}
		if isText && noun&roleAction != 0 {
			_, verbs := rolesOf(text)
			in.roles |= verbs & roleTakesAll
		}
	}
	if len(in.bases) > maxBases {
		s.add(File{Kind: Unchecked})
		return
	}
	for name, value := range object {
		if outer&rolePath != 0 { // as in {"files": {"a.txt": "…"}}
			s.check(mention{text: name}, bases)
		}
		in.noun, in.ownRoles = rolesOf(name)
		s.visit(value, &in)
	}
}

func (s *search) visit(value any, in *scope) {
	switch v := value.(type) {
	case map[string]any:
		s.visitObject(v, in.noun, in.bases)
	case []any:
		for _, item := range v {
			s.visit(item, in)
		}
	case string:
		s.visitText(v, in)
	}
}

func (s *search) visitText(text string, in *scope) {
	switch {
	case in.noun&roleText != 0, in.ownRoles&roleExclusion != 0:
	case in.noun&roleCommand != 0 && s.server.IsLocal:
		for _, word := range commandWords(text) {
			s.check(mention{text: word}, in.bases)
		}
	default:
		isSource := in.ownRoles&roleSource != 0 && in.roles&roleDestination != 0
		isOperand := in.roles&(roleTakesAll|roleGit) == roleTakesAll && in.ownRoles&(roleWorkplace|roleDestination) == 0
		m := mention{text: text, certain: in.noun&rolePath != 0}
		// A channel or a branch may share its name with a folder where the server happens to start.
		isAboutFiles := m.certain || isSource || s.server.HasRoot || s.toolRoles&rolePath != 0 || strings.ContainsAny(text, "/.~")
		m.takesAll = isAboutFiles && (isSource || isOperand)
		s.check(m, in.bases)
		for _, part := range partsOf(text) {
			s.check(mention{text: part}, in.bases)
		}
	}
}

// partsOf splits a value such as HEAD:.env or a.txt,b.txt. It returns nothing for a sentence or a URL.
func partsOf(text string) []string {
	const separators = ":,\n"
	if !strings.ContainsAny(text, separators) || strings.Contains(text, " ") || strings.Contains(text, "://") {
		return nil
	}
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// check tries each path that a mention might stand for.
func (s *search) check(m mention, bases []string) {
	if m.text == "" || len(s.found) > MaxFiles || !m.certain && strings.Contains(strings.TrimSpace(m.text), "\n") {
		return
	}
	for file := range spellings(m.text) {
		s.checkPath(file, m)
		for _, base := range bases {
			if isRooted(file) || base == m.text || !m.certain && ByName(base) != "" {
				continue
			}
			// Nothing says that the two belong together, so the result is no more than a guess.
			base, _ = pathOfURL(base)
			s.checkPath(base+"/"+file, mention{takesAll: m.takesAll, text: m.text})
		}
	}
}

func isRooted(file string) bool {
	return path.IsAbs(file) || file == "~" || strings.HasPrefix(file, "~/")
}

func (s *search) checkPath(file string, m mention) {
	clean := path.Clean(file)
	if len(clean) > MaxPathBytes {
		return
	}
	if len(file) > MaxPathBytes { // only a server that cleans it can open it
		file = clean
	}
	kind := ByName(clean)
	// A sentence can end in a file's name, and process.env is no file. Only the disk can tell.
	if kind != "" && !m.certain && (!isRooted(clean) && strings.Contains(clean, " ") || kind == Dotenv && !startsAsDotenv(clean)) {
		kind = ""
	}
	if s.machine == nil || !m.certain && !isRooted(file) && !s.server.IsLocal && kind == "" {
		s.add(File{Kind: kind, Names: s.namesOf(kind, m, clean)})
		return
	}
	s.checkOnDisk(file, kind, m)
}

// namesOf returns the names by which an entry could open a file. The call's own spelling is one if it is no disguise.
func (s *search) namesOf(kind Kind, m mention, names ...string) []string {
	if kind == "" {
		return nil
	}
	all := slices.Clone(names)
	if spelt := path.Clean(m.text); path.Base(spelt) == path.Base(names[0]) && len(spelt) <= MaxPathBytes {
		all = append(all, spelt)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (s *search) add(file File) {
	if file.Kind == "" || file.Kind.Readable() && !s.call.Writes || len(s.found) > MaxFiles {
		return
	}
	if slices.ContainsFunc(s.found, func(other File) bool { return compareFiles(file, other) == 0 }) {
		return
	}
	if len(s.found) == MaxFiles {
		file = File{Kind: Unchecked}
	}
	s.found = append(s.found, file)
}
