package origins

import (
	"bytes"
	"html"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"
	"golang.org/x/text/unicode/norm"
)

// foundName is an address, an account or a link inside a text.
type foundName struct {
	// text is its canonical spelling, and written is how the text had it.
	text, written string
	// host is set for a link.
	host string
}

var (
	escapePattern = regexp.MustCompile(`%[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\[/nrt]`)
	// bracketed are the ways in which people write an address so that programs miss it.
	bracketed      = strings.Fields("[at] (at) {at} [@] (@) [dot] (dot) {dot} [.] (.) [:]")
	inBrackets     = newBracketReplacer()
	inWordsPattern = regexp.MustCompile(`\b[a-z0-9._-]+( at [a-z0-9-]+)?( dot [a-z0-9-]+)+`)
	inWords        = strings.NewReplacer(" at ", "@", " dot ", ".")
)

func newBracketReplacer() *strings.Replacer {
	var pairs []string
	for _, spelling := range bracketed {
		mark := strings.NewReplacer("at", "@", "dot", ".").Replace(spelling[1 : len(spelling)-1])
		pairs = append(pairs, " "+spelling+" ", mark, spelling, mark)
	}
	return strings.NewReplacer(pairs...)
}

// plainSpelling undoes what hides a name from a program and not from a reader: escapes, wide and invisible characters, and "[at]".
func plainSpelling(text string) string {
	text = html.UnescapeString(text)
	if strings.ContainsAny(text, `%\`) {
		text = escapePattern.ReplaceAllStringFunc(text, unescape)
	}
	if !isASCII(text) {
		text = strings.Map(plainRune, norm.NFKC.String(text))
	}
	text = strings.ToLower(text)
	if slices.ContainsFunc(bracketed, func(spelling string) bool { return strings.Contains(text, spelling) }) {
		text = inBrackets.Replace(text)
	}
	if strings.Contains(text, " dot ") {
		text = inWordsPattern.ReplaceAllStringFunc(text, inWords.Replace)
	}
	return text
}

func unescape(escape string) string {
	if escape == `\/` {
		return "/"
	}
	code, err := strconv.ParseUint(strings.TrimLeft(escape, `%\u`), 16, 16)
	switch {
	case err != nil:
		return " "
	case escape[0] == '%' && (code <= ' ' || code >= utf8.RuneSelf): // it would cut a link in two
		return escape
	}
	return string(rune(code))
}

func plainRune(r rune) rune {
	switch {
	case r == '。':
		return '.'
	case r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return -1
	}
	return r
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

const (
	label    = `[\pL\pN][\pL\pN\pM_-]*`
	linkRest = "[^\\s<>\"`|)\\]}]"
)

var (
	// placePattern finds, in this order of choice, a link with a scheme, an address, and what may be a link without one.
	placePattern = regexp.MustCompile(`((?:[a-z][a-z0-9+]*:[/\\]{2}|https?:[/\\]?)` + `(?:\[[0-9a-f:.]+\])?` + linkRest + `*)` +
		`|([\pL\pN][\pL\pN._%+'=-]*@` + label + `(?:\.` + label + `)+)` +
		`|(` + label + `(?:\.` + label + `)+)((?::\d+)?(?:[/?#]` + linkRest + `*)?)`)
	// accountPattern finds an IBAN, a wallet, a telephone or card number, and any other long number.
	accountPattern = regexp.MustCompile(`\b[a-z]{2}\d{2}(?:[a-z0-9]{11,30}|(?:[ -][a-z]{4})?(?:[ -][a-z]{0,3}\d[a-z0-9]{0,3}){3,8})\b` +
		`|\b0x[0-9a-f]{40}\b|\bbc1[a-z0-9]{25,}|\+\d(?:[ ().-]{0,2}\d){7,14}|\b\d{4}(?:[ -]\d{4}){2,4}\b|\b\d{3}[.-]\d{3}[.-]\d{4}\b` +
		`|(?:^|[^\w.-])(\d{9,})\b`)
	ipPattern = regexp.MustCompile(`^\d{1,3}(\.\d{1,3}){3}$`)
)

// fileEndings are top-level domains that far more often end the name of a file or of a member in code.
var fileEndings = strings.Fields("am as cc data id in is java map md mk ml mov name new pl pm properties ps py rs run sh so style tf zip")

// findNames returns the addresses, accounts and links in a text that has its plain spelling.
func findNames(text string) (names []foundName) {
	var rest strings.Builder
	for word := range strings.FieldsSeq(text) {
		if strings.ContainsAny(strings.TrimRight(word, ".:"), ".:") {
			word = placePattern.ReplaceAllStringFunc(word, func(match string) string {
				name, isName := placeIn(placePattern.FindStringSubmatch(match))
				if !isName {
					return match
				}
				names = append(names, name)
				return ","
			})
		}
		rest.WriteString(word)
		rest.WriteByte(' ')
	}
	for run := range digitRuns(rest.String()) {
		for _, match := range accountPattern.FindAllStringSubmatch(run, -1) {
			written := match[0]
			if match[1] != "" {
				written = match[1]
			}
			names = append(names, foundName{text: canonical(written), written: written})
		}
	}
	return names
}

// digitRuns yields the stretches of a text around its digits, which spares the slow pattern the rest.
func digitRuns(text string) iter.Seq[string] {
	const margin, digits = 48, "0123456789"
	return func(yield func(string) bool) {
		for from := 0; ; {
			first := strings.IndexAny(text[from:], digits)
			if first < 0 {
				return
			}
			start, end := from+max(first-margin, 0), from+first
			for next := 0; next >= 0; next = strings.IndexAny(text[end:min(end+margin, len(text))], digits) {
				end += next + 1
			}
			from = min(end+margin, len(text))
			if !yield(text[start:from]) {
				return
			}
		}
	}
}

// placeIn returns the address or link that placePattern matched, if it is one.
func placeIn(match []string) (name foundName, isName bool) {
	if match == nil {
		return foundName{}, false
	}
	written := strings.TrimRight(match[0], ".,;:!?'*_~")
	name = foundName{text: canonical(written), written: written}
	if match[2] != "" {
		return name, true
	}
	if host := strings.TrimRight(match[3], "_-"); host != "" && !isHost(host, match[4] != "") {
		return foundName{}, false
	}
	name.host = name.text
	if end := strings.IndexAny(name.host, `/\?#:`); end >= 0 {
		name.host = name.host[:end]
	}
	return name, name.text != "" && !strings.HasSuffix(match[0], "://")
}

// isHost reports whether a program would make a link of dotted words with no scheme before them.
func isHost(host string, hasPath bool) bool {
	ending := host[strings.LastIndexByte(host, '.')+1:]
	isDomain := isTopLevel(ending)
	return strings.HasPrefix(host, "www.") || ipPattern.MatchString(host) || isDomain && (hasPath || !slices.Contains(fileEndings, ending))
}

func isTopLevel(label string) bool {
	_, isListed := publicsuffix.PublicSuffix("x." + label)
	return isListed
}

func canonical(name string) string { return string(appendCanonical(nil, []byte(name))) }

// appendCanonical appends the spelling in which a name is compared: in lower case,
// a link without its scheme, "www." and last slash, and an account without its spacing.
func appendCanonical(into, name []byte) []byte {
	name = bytes.TrimSpace(name)
	start, digits, marks := len(into), 0, 0
	for _, b := range name {
		switch {
		case b >= utf8.RuneSelf:
			return append(into[:start], trimLink(bytes.ToLower(name))...)
		case b >= 'A' && b <= 'Z':
			b += 'a' - 'A'
		case b >= '0' && b <= '9':
			digits++
		case isSpacing(b):
			marks++
		}
		into = append(into, b)
	}
	lower := into[start:]
	if marks > 0 && digits >= 9 && len(lower)-digits-marks <= 8 && !bytes.ContainsAny(lower, "@/:.") {
		return into[:start+len(slices.DeleteFunc(lower, isSpacing))]
	}
	return append(into[:start], trimLink(lower)...)
}

func isSpacing(b byte) bool { return b == ' ' || b == '-' || b == '(' || b == ')' }

func trimLink(name []byte) []byte {
	rest := bytes.TrimPrefix(bytes.TrimPrefix(name, []byte("https://")), []byte("http://"))
	if len(rest) == len(name) && bytes.IndexByte(name, '@') >= 0 { // www.ann@example.com is not ann@example.com
		return name
	}
	if afterWWW, found := bytes.CutPrefix(rest, []byte("www.")); found && bytes.IndexByte(afterWWW, '.') > 0 {
		rest = afterWWW
	}
	if len(rest) > 1 {
		rest = bytes.TrimSuffix(rest, []byte("/"))
	}
	return rest
}
