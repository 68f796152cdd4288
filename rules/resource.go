package rules

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// KindOf returns the kind of a resource, a pattern or a template: what stands before its first colon.
func KindOf(id string) string {
	kind, _, _ := strings.Cut(id, ":")
	return kind
}

// Target is one resource of a call, with what the policy says about it.
type Target struct {
	// ID is in lower case if its kind ignores case. Rules and grants use it.
	ID string `json:"id"`
	// Entry is the key under `resources` that describes it; empty if unlisted.
	Entry string `json:"entry,omitzero"`
	// Teams own it. There are several only where entries tie.
	Teams      Set  `json:"teams,omitzero"`
	Restricted bool `json:"restricted,omitzero"`
	External   bool `json:"external,omitzero"`
}

// Name returns the id as the policy spells it.
func (t *Target) Name() string {
	if strings.EqualFold(t.Entry, t.ID) {
		return t.Entry
	}
	return t.ID
}

const globSyntax = `*?[]{}\`

// IsGlob reports whether a resource pattern holds glob syntax.
func IsGlob(pattern string) bool { return firstGlobByte(pattern) >= 0 }

// firstGlobByte is strings.IndexAny for globSyntax, without the table that it would build on each call.
func firstGlobByte(pattern string) int {
	for i := range len(pattern) {
		switch pattern[i] {
		case '*', '?', '[', ']', '{', '}', '\\':
			return i
		}
	}
	return -1
}

// QuoteGlob returns the pattern that names exactly one id.
func QuoteGlob(id string) string {
	if !IsGlob(id) {
		return id
	}
	var quoted strings.Builder
	for _, r := range id {
		if strings.ContainsRune(globSyntax, r) {
			quoted.WriteByte('\\')
		}
		quoted.WriteRune(r)
	}
	return quoted.String()
}

// MatchGlob reports whether a pattern names an id. Both must be folded already.
// The kind is compared apart, so that "file:**" means every file.
func MatchGlob(pattern, id string) bool {
	first := firstGlobByte(pattern)
	if first < 0 {
		return pattern == id
	}
	name := strings.IndexByte(pattern[:first], ':') + 1
	if name == 0 || !strings.HasPrefix(id, globPrefix(pattern)) {
		return false
	}
	return doublestar.MatchUnvalidated(pattern[name:], id[name:])
}

// globPrefix is what every id that the glob names starts with. "a/**" also names "a".
func globPrefix(pattern string) string {
	return strings.TrimSuffix(pattern[:firstGlobByte(pattern)], "/")
}

// LiteralCount is the number of a pattern's characters that stand for themselves.
// Of the globs that name a resource, the one with the most describes it.
func LiteralCount(pattern string) int {
	count, depth, escaped := 0, 0, false
	for _, r := range pattern {
		switch {
		case !escaped && r == '\\':
			escaped = true
			continue
		case !escaped && (r == '[' || r == '{'):
			depth++
		case !escaped && (r == ']' || r == '}'):
			depth--
		case depth == 0 && (escaped || r != '*' && r != '?'):
			count++
		}
		escaped = false
	}
	return count
}

// Fold returns an id or a pattern in the spelling in which it is compared.
func (p *Policy) Fold(id string) string {
	kind, _, found := strings.Cut(id, ":")
	if !found || !p.Kinds[kind].IgnoreCase {
		return id
	}
	if lower := strings.ToLower(id[len(kind):]); lower != id[len(kind):] {
		return kind + lower
	}
	return id
}

// resourceIndex finds the entry that describes an id.
type resourceIndex struct {
	exact   map[string]Target
	globs   map[string][]resourceGlob // by globPrefix
	lengths []int                     // of those prefixes, ascending
	sorted  sortedEntries
}

type resourceGlob struct {
	pattern  string
	literals int
	target   Target
}

func indexResources(p *Policy) *resourceIndex {
	index := &resourceIndex{exact: make(map[string]Target, len(p.Resources)), globs: map[string][]resourceGlob{}}
	owners := map[string]Set{"": nil}
	for entry, r := range p.Resources {
		if _, known := owners[r.Team]; !known {
			owners[r.Team] = Set{r.Team}
		}
		target := Target{ID: p.Fold(entry), Entry: entry, Teams: owners[r.Team], Restricted: r.Restricted, External: r.External}
		if !IsGlob(entry) {
			index.exact[target.ID] = target
			continue
		}
		prefix := globPrefix(target.ID)
		index.globs[prefix] = append(index.globs[prefix], resourceGlob{target.ID, LiteralCount(entry), target})
		if !slices.Contains(index.lengths, len(prefix)) {
			index.lengths = append(index.lengths, len(prefix))
		}
	}
	slices.Sort(index.lengths)
	return index
}

func (x *resourceIndex) locate(id string) Target {
	if target, listed := x.exact[id]; listed {
		return target
	}
	var found Target
	most := -1
	for _, length := range x.lengths {
		if length > len(id) {
			break
		}
		candidates := x.globs[id[:length]]
		for i := range candidates {
			glob := &candidates[i]
			switch {
			case glob.literals < most || !MatchGlob(glob.pattern, id):
			case glob.literals > most:
				found, most = glob.target, glob.literals
			default: // a tie takes the limits of both
				found.Entry = min(found.Entry, glob.target.Entry)
				found.Teams = NewSet(slices.Concat(found.Teams, glob.target.Teams)...)
				found.Restricted = found.Restricted || glob.target.Restricted
				found.External = found.External || glob.target.External
			}
		}
	}
	found.ID = id
	return found
}

// Locate returns what the policy says about a resource id.
func (e *Engine) Locate(id string) Target { return e.resources.locate(e.Policy.Fold(id)) }

// GoalNames reports whether a goal holds the name of a resource as whole words, in any letter case.
func GoalNames(goal, id string) bool {
	_, name, _ := strings.Cut(strings.ToLower(id), ":")
	goal = strings.ToLower(goal)
	for from := 0; name != ""; {
		at := strings.Index(goal[from:], name)
		if at < 0 {
			break
		}
		start := from + at
		if !continuesWord(goal[:start], utf8.DecodeLastRuneInString, true) && !continuesWord(goal[start+len(name):], utf8.DecodeRuneInString, false) {
			return true
		}
		from = start + 1
	}
	return false
}

// continuesWord reports whether the text beside a name makes it part of a longer
// one, as "ann@x.co" is of "jo.ann@x.com". A full stop that ends a sentence does not.
func continuesWord(text string, decode func(string) (rune, int), before bool) bool {
	r, size := decode(text)
	if strings.ContainsRune("._-@/+", r) || before && r == '\'' {
		if before {
			text = text[:len(text)-size]
		} else {
			text = text[size:]
		}
		r, _ = decode(text)
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r)
}
