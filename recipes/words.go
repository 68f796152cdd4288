package recipes

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// valueWeight is what a number, an address or a quoted word counts for. Values
// differ from one session of a workflow to the next, and its wording does not.
const valueWeight = 0.3

// word is one meaningful word of a text.
type word struct {
	text    string // in lower case
	stem    string
	isValue bool
}

// stopWords say nothing about what is to be done.
var stopWords = sync.OnceValue(func() map[string]bool {
	stop := map[string]bool{}
	for text := range strings.FieldsSeq(`a about also am an and any are as at be been but by can could d did do does for from had has have
		he hello her hey hi him his i in into is it its just kindly let ll m me my need of on or our out please re s she should so some t
		thank thanks that the their them then there these they this those to up us ve want was we were will with would you your`) {
		stop[text] = true
	}
	return stop
})

// What a verb does. In a vector these stand beside stems, and no stem looks like one.
const (
	look   = "!look"
	create = "!create"
	change = "!change"
	send   = "!send"
	remove = "!remove"
)

func isAction(stem string) bool { return strings.HasPrefix(stem, "!") }

// actions maps the stems of common English verbs to what they do, so that goals
// and tool names that say one thing in different words still meet.
var actions = sync.OnceValue(func() map[string]string {
	byStem := map[string]string{}
	for action, verbs := range map[string]string{
		create: "add book create draft make new reserve schedule",
		change: "adjust amend assign change delay edit modify move postpone reassign rename replace reschedule set switch update",
		remove: "cancel clear delete discard drop erase purge remove rid wipe",
		look:   "check fetch find get list look read search show view",
		send:   "notify post publish remind send share tell",
	} {
		for verb := range strings.FieldsSeq(verbs) {
			byStem[stem(verb)] = action
		}
	}
	return byStem
})

func stem(text string) string {
	env := snowballstem.NewEnv(text)
	english.Stem(env)
	return env.Current()
}

// words returns the meaningful words of a text, in order.
func words(text string) []word {
	var all []word
	fields := strings.Fields(strings.ToLower(text))
	quoted := 0 // how many fields, from this one, are inside quotes
	for i, field := range fields {
		if quoted == 0 {
			quoted = quotedFields(fields[i:])
		}
		isValue := quoted > 0 && quoted < len(fields) || strings.ContainsAny(field, "@0123456789") || strings.Contains(field, "://")
		quoted = max(quoted-1, 0)
		for _, part := range splitWords(field) {
			if !stopWords()[part] {
				all = append(all, word{text: part, stem: stem(part), isValue: isValue})
			}
		}
	}
	return all
}

// Terms returns the stems of a text's meaningful words, each once: what a search index needs.
func Terms(text string) []string {
	found := words(text)
	stems := make([]string, len(found))
	for i, w := range found {
		stems[i] = w.stem
	}
	slices.Sort(stems)
	return slices.Compact(stems)
}

// quotedFields returns the length of the quotation that opens the fields, or 0.
func quotedFields(fields []string) int {
	const longest = 60
	if first, _ := utf8.DecodeRuneInString(fields[0]); !strings.ContainsRune(`'"‘“`+"`", first) {
		return 0
	}
	return 1 + slices.IndexFunc(fields[:min(len(fields), longest)], func(field string) bool {
		last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(field, ".,;:?!)"))
		return strings.ContainsRune(`'"’”`+"`", last)
	})
}

// splitWords cuts at punctuation. Scripts without spaces give a word for each character.
func splitWords(field string) []string {
	var parts []string
	for part := range strings.FieldsFuncSeq(field, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }) {
		if strings.ContainsFunc(part, isUnspaced) {
			parts = append(parts, strings.Split(part, "")...)
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

func isUnspaced(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// toolPhrase spells a tool's name as words: "linear.createIssue" gives "create issue".
func toolPhrase(id string) string {
	_, name, _ := strings.Cut(id, ".")
	var phrase strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			phrase.WriteByte(' ')
		}
		phrase.WriteRune(r)
		previous = r
	}
	return strings.Join(splitWords(strings.ToLower(phrase.String())), " ")
}
