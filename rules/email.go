package rules

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// The email form does not use net/mail, which takes one side where mail programs
// disagree, and whose answers may change with Go while recorded decisions may not.

// addressSyntax is what gives a list of addresses its structure.
const addressSyntax = `@,;<>()"\:`

const writePlainAddresses = `write each address as name@example.com or Name <name@example.com>, with commas between them`

// splitAddresses returns the addresses in a value. A part with no address, such
// as a user name or an account number, is returned whole, and never holds an @.
func splitAddresses(value string) (names []string, fix string) {
	if strings.ContainsFunc(value, imitatesAddressSyntax) {
		return nil, "write @, commas and brackets as plain ASCII characters"
	}
	parts, balanced := splitMailboxes(value)
	if !balanced {
		return nil, "close each quote and bracket; " + writePlainAddresses
	}
	for _, part := range parts {
		found, isClear := part.names()
		if !isClear {
			return nil, "mail programs could read it in more than one way; " + writePlainAddresses
		}
		names = append(names, found...)
	}
	return names, ""
}

// imitatesAddressSyntax is true of characters, such as the full-width @, that a server may turn into syntax.
func imitatesAddressSyntax(r rune) bool {
	return r >= utf8.RuneSelf && strings.ContainsAny(norm.NFKC.String(string(r)), `@;<>"\`+",")
}

// mailbox is the text between two separators.
type mailbox struct {
	whole string
	// bare is the text outside quotes, comments and angle brackets.
	bare string
	// labels are the quoted texts and the comments.
	labels    []string
	hasQuotes bool
	// angled are the texts in angle brackets, and trailing is set if bare text follows one.
	angled   []string
	trailing bool
}

// splitMailboxes cuts a value at the commas, semicolons and line ends outside quotes and brackets.
func splitMailboxes(value string) (parts []mailbox, balanced bool) {
	var part mailbox
	var bare strings.Builder
	start := 0
	finish := func(end int) {
		part.whole, part.bare = strings.TrimSpace(value[start:end]), bare.String()
		parts = append(parts, part)
		part, start = mailbox{}, end+1
		bare.Reset()
	}
	for i := 0; i < len(value); i++ {
		switch c := value[i]; c {
		case ',', ';', '\n', '\r':
			finish(i)
		case '"', '(', '<':
			end := closing(value, i)
			if end < 0 {
				return nil, false
			}
			if c == '<' {
				part.angled = append(part.angled, value[i+1:end])
			} else {
				part.labels = append(part.labels, value[i+1:end])
				part.hasQuotes = part.hasQuotes || c == '"'
			}
			bare.WriteByte(' ')
			i = end
		case ')', '>':
			return nil, false
		default:
			part.trailing = part.trailing || len(part.angled) > 0 && c != ' ' && c != '\t'
			bare.WriteByte(c)
		}
	}
	finish(len(value))
	return parts, true
}

// closing returns the position of what closes the quote or bracket at open, or -1. Only comments nest.
func closing(value string, open int) int {
	closer, depth := `")>`[strings.IndexByte(`"(<`, value[open])], 1
	for i := open + 1; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '\n' || c == '\r':
			return -1
		case c == closer && depth == 1:
			return i
		case c == closer:
			depth--
		case c == '(' && closer == ')':
			depth++
		}
	}
	return -1
}

// names returns what one part of a value names, and false if that is open to doubt.
func (m *mailbox) names() (names []string, isClear bool) {
	switch {
	case m.whole == "":
		return nil, true
	case strings.Contains(m.whole, "=?"): // an encoded word, which could hide anything
		return nil, false
	case isHandle(m.whole):
		return []string{m.whole[1:]}, true
	case !strings.Contains(m.whole, "@"):
		return []string{m.whole}, len(m.angled) == 0
	case len(m.angled) > 1, m.trailing, len(m.angled) == 0 && m.hasQuotes:
		return nil, false
	}
	labels := m.labels
	if len(m.angled) == 1 {
		names, labels = []string{strings.TrimSpace(m.angled[0])}, append(labels, m.bare)
	} else {
		names = strings.FieldsFunc(m.bare, func(r rune) bool { return r == ' ' || r == '\t' })
	}
	for _, name := range names {
		if !isAddress(name) {
			return nil, false
		}
	}
	if len(names) == 0 || strings.ContainsAny(m.bare, `:\`) {
		return nil, false
	}
	// A server that only looks for addresses would find one in a display name or a comment.
	for _, label := range labels {
		if strings.Contains(label, "@") && !strings.EqualFold(strings.Trim(label, " \t'"), names[0]) {
			return nil, false
		}
	}
	return names, true
}

// isHandle is true of "@ann", as chat services write the user ann. With a dot it could be a domain.
func isHandle(text string) bool {
	name, marked := strings.CutPrefix(text, "@")
	return marked && name != "" && !strings.ContainsAny(name, addressSyntax+". \t")
}

// isAddress takes only addresses that have one reading. That leaves out quoted names, the
// relay marks % and !, and domains with a second spelling: outside ASCII, or with a last dot.
func isAddress(text string) bool {
	local, domain, _ := strings.Cut(text, "@")
	oddInLocal := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune(".+-_'=#&$~^", r)
	}
	oddInDomain := func(r rune) bool {
		return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
	}
	for label := range strings.SplitSeq(domain, ".") {
		if label == "" || strings.ContainsFunc(label, oddInDomain) {
			return false
		}
	}
	return local != "" && !strings.ContainsFunc(local, oddInLocal)
}
