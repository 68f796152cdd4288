package protected

import (
	"iter"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// role is what the words of an argument's or a tool's name say about it.
type role uint16

const (
	rolePath        role = 1 << iota // it names a file
	roleBase                         // other arguments may be relative to it
	roleWorkplace                    // the folder in which the tool works, and which it leaves in place
	roleSource                       // what is moved or copied
	roleDestination                  // where to
	roleText                         // prose, code or a pattern, which may mention any file
	roleExclusion                    // what the tool leaves alone
	roleCommand                      // a line for a shell
	roleAction                       // it chooses what the tool does
	roleLabel                        // it only says how a thing is given, as in file_name
	roleTakesAll                     // a verb that acts on all that a folder holds
	roleGit                          // git's verbs act on branches and tags, and not on its folder
)

var rolesOfWords = indexRoles(map[role]string{
	rolePath:        "path file filename filepath pathname dir directory directories folder cwd workdir attachment",
	roleBase:        "path dir directory folder cwd workdir root",
	roleWorkplace:   "cwd workdir working root repo repository project workspace base",
	roleSource:      "source src from old",
	roleDestination: "destination dest dst to new output out",
	roleText: "content text body message msg query queries q search pattern regex regexp description title subject summary " +
		"comment note reason prompt question answer thought sql code string str line keyword term observation caption " +
		"markdown html diff patch replacement replace find label tag topic goal expression",
	roleExclusion: "exclude excluded ignore ignored skip",
	roleCommand:   "command cmd",
	roleAction:    "action operation op mode",
	roleLabel:     "name list",
	roleTakesAll: "move mv rename relocate copy cp duplicate delete remove rm rmdir rmtree trash " +
		"zip tar archive compress pack upload sync rsync link symlink chmod chown",
	roleGit: "git",
})

func indexRoles(lists map[role]string) map[string]role {
	index := map[string]role{}
	for r, list := range lists {
		for word := range strings.FieldsSeq(list) {
			index[word] |= r
			index[word+"s"] |= r
		}
	}
	return index
}

// rolesOf reads a name in snake_case, kebab-case or camelCase. It returns the roles of its noun, and those of all its words.
func rolesOf(name string) (noun, all role) {
	var buffer [32]byte
	word := buffer[:0]
	for i := 0; i <= len(name); i++ {
		isLower := i < len(name) && 'a' <= name[i] && name[i] <= 'z'
		isUpper := i < len(name) && 'A' <= name[i] && name[i] <= 'Z'
		if len(word) > 0 && !isLower && (!isUpper || name[i-1] >= 'a') {
			r := rolesOfWords[string(word)]
			if r != roleLabel {
				noun = r
			}
			all, word = all|r, word[:0]
		}
		if isLower || isUpper {
			word = append(word, name[i]|0x20)
		}
	}
	return noun, all
}

// IsFileKind reports whether a kind of resource is named as one of files.
func IsFileKind(kind string) bool {
	noun, _ := rolesOf(kind)
	return noun&rolePath != 0
}

// spellings yields the paths that servers might take a value for.
func spellings(value string) iter.Seq[string] {
	return func(yield func(string) bool) {
		file := strings.TrimFunc(value, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '"' || r == '\'' })
		if strings.HasPrefix(file, "-") { // --file=NAME
			_, file, _ = strings.Cut(file, "=")
		}
		file, isLocal := pathOfURL(file)
		if !isLocal || !yield(value) {
			return
		}
		file = strings.ReplaceAll(file, `\`, "/")
		for _, other := range [...]string{file, norm.NFC.String(file), norm.NFD.String(file)} {
			if other != value && other != "" && !yield(other) {
				return
			}
			value = other
		}
	}
}

// pathOfURL returns the path of a URL such as file:///a or sqlite:///a, and any other text as it is.
// It reports false for the address of something on another machine.
func pathOfURL(text string) (file string, isLocal bool) {
	scheme, rest, found := strings.Cut(text, ":")
	isFile := strings.EqualFold(scheme, "file")
	if !found || strings.Contains(scheme, "/") || !isFile && !strings.HasPrefix(rest, "//") {
		return text, true
	}
	if afterSlashes, hasHost := strings.CutPrefix(rest, "//"); hasHost {
		host, _, _ := strings.Cut(afterSlashes, "/")
		if host != "" && !isFile {
			return text, strings.Contains(rest, "/../") // a file server would take that for a path
		}
		rest = afterSlashes
		if strings.EqualFold(host, "localhost") {
			rest = afterSlashes[len(host):]
		}
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	if decoded, err := url.PathUnescape(rest); err == nil {
		rest = decoded
	}
	return rest, true
}

// commandWords splits a line for a shell, keeping together what is quoted. It expands nothing.
func commandWords(line string) (words []string) {
	var quote rune
	start := 0
	for i, r := range line {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '\'':
			quote = r
		case strings.ContainsRune(" \t\r\n;|&<>()`", r):
			words, start = append(words, line[start:i]), i+1
		}
	}
	return append(words, line[start:])
}
