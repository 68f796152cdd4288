package rules

import (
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

// isKind reports whether a text is a letter, and then any of the letters, digits and _ . - of ASCII.
func isKind(text string) bool {
	for i, r := range text {
		if r >= utf8.RuneSelf || !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)) {
			return false
		}
	}
	return text != ""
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
	// Private and Public also hold of what is restricted and external.
	Private bool `json:"private,omitzero"`
	Public  bool `json:"public,omitzero"`
	// Everything is set if the id stands for all the resources of its kind, and PartlyUnowned if some of them have no owner.
	Everything    bool `json:"everything,omitzero"`
	PartlyUnowned bool `json:"-"`
}

// takeLabels adds an entry's labels to the target's.
func (t *Target) takeLabels(entry Resource) {
	t.Restricted = t.Restricted || entry.Restricted
	t.External = t.External || entry.External
	t.Private = t.Private || entry.Private || entry.Restricted
	t.Public = t.Public || entry.Public || entry.External
}

func (t *Target) labels() Resource {
	return Resource{Restricted: t.Restricted, External: t.External, Private: t.Private, Public: t.Public}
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
	if !found || !p.Kinds[kind].FoldsCase() {
		return id
	}
	return lowerName(id, kind)
}

// FoldAll returns each of some ids or patterns as [Policy.Fold] does.
func (p *Policy) FoldAll(patterns []string) []string {
	folded := make([]string, len(patterns))
	for i, pattern := range patterns {
		folded[i] = p.Fold(pattern)
	}
	return folded
}

// lowerName returns an id with all but its kind in lower case.
func lowerName(id, kind string) string {
	lower := strings.ToLower(id)
	if strings.HasPrefix(lower, kind) {
		return lower
	}
	return kind + strings.ToLower(id[len(kind):])
}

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
		if !continuesWord(goal[:start], utf8.DecodeLastRuneInString, true) &&
			!continuesWord(goal[start+len(name):], utf8.DecodeRuneInString, false) {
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
