package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	addressPattern = regexp.MustCompile(`(?i)\b(e-?mail|address|recipient|phone)`)
	// holdsAddressesPattern is for a description that opens by saying so. "The text to send to the recipient" does not.
	holdsAddressesPattern = regexp.MustCompile(
		`(?i)^\W*((an?|the|of|or|one|more|list|array|optional|additional|extra|other|comma|separated|primary|main|hidden|blind|carbon|copy)\W+)*` +
			`(e-?mail address(es)?|addresses|b?cc|recipients?(\W*$|\W+(of|to|for|who|that|list|e-?mails?|address(es)?)\b))`,
	)
	emailAddressPattern = regexp.MustCompile(`(?i)\be-?mail address`)
	messageIDPattern    = regexp.MustCompile(`(?i)\b(id|identifier)s?\b`)
	mailPattern         = regexp.MustCompile(`(?i)mail|smtp|outlook`)
)

// sends reports whether the tool delivers something, and does not just move or delete a message.
func (t *toolReader) sends() bool {
	verb := verbOf(t.words)
	return t.writes && (sendingWords.hasAny(t.words) || slices.Contains(t.words, "compose")) && !changingVerbs.has(verb) &&
		!otherVerbs.has(verb)
}

func (t *toolReader) sendsMail() bool {
	return t.sends() && mailPattern.MatchString(t.server+" "+strings.Join(t.words, " "))
}

// isRecipient reports whether an argument says who gets what a call sends.
func (t *toolReader) isRecipient(a *argument, words []string, label string) bool {
	if t.isNamedAsRecipient(a, words, label) {
		return true
	}
	if label != "" || a.isEnum || senderWords.hasAny(words) || !t.sends() {
		return false
	}
	return isDescribedAsAddress(a, words) || t.sendsMail() && isMailHeader(a, words)
}

func isDescribedAsAddress(a *argument, words []string) bool {
	isContent := last(words) != "address" && isPlainlyContent(words)
	return !isContent && (holdsAddressesPattern.MatchString(a.description) || emailAddressPattern.MatchString(a.description))
}

// isMailHeader is true of the names that mean an address only on a tool that sends mail.
func isMailHeader(a *argument, words []string) bool {
	if slices.Contains(words, "in") || messageIDPattern.MatchString(a.description) { // in_reply_to names a message
		return false
	}
	return mailOutlets.has(last(words))
}

func isPlainlyContent(words []string) bool {
	noun := last(words)
	return noun != "address" && (contentWords.has(noun) || messageTexts.has(noun) || messageParts.has(noun))
}

// unknownOutlets returns a note for each argument of a tool that sends which could hide a recipient.
func (t *toolReader) unknownOutlets(targets []target) (notes []string) {
	if !t.sends() {
		return nil
	}
	known := map[*argument]bool{}
	for _, found := range targets {
		known[found.argument], known[found.repo] = true, true
	}
	for _, a := range t.arguments {
		words := wordsOf(a.name())
		isFreeText := (a.isText || a.isList) && !a.isObject && !a.isEnum && !timeFormats.has(a.format)
		if isFreeText && !known[a] && !isPlainlyContent(words) && !bookkeeping.hasAny(words) {
			notes = append(
				notes,
				fmt.Sprintf("it sends, and no template reads the argument %q; add one if that can name a recipient", a.dotted()),
			)
		}
	}
	return notes
}

func (t *toolReader) isNamedAsRecipient(a *argument, words []string, label string) bool {
	noun := last(words)
	sends := sendingWords.hasAny(t.words)
	switch {
	case label == "name" && len(a.path) > 1: // a display name, beside the address
		return false
	case noun == "email" || noun == "mail":
		isMessage := len(words) == 1 && !a.required && !t.writes
		return label == "" && !isMessage && !slices.Contains(words, "from") && !slices.Contains(words, "sender")
	case noun == "address":
		isEmail := slices.Contains(words, "email") || slices.Contains(words, "to") || recipients.hasAny(words) ||
			slices.Contains(words, "wallet")
		return label == "" && (isEmail || sends && (len(words) == 1 || endWords.hasAny(words)))
	case noun == "to" && len(words) == 1:
		if pathWords.hasAny(t.words) && !sends || !addressPattern.MatchString(a.description) && timePattern.MatchString(a.description) {
			return false
		}
		return sends || t.sibling(a, "from") == nil || addressPattern.MatchString(a.description)
	case noun == "to": // reply_to, send_to, assigned_to
		return label == "" &&
			(addressPattern.MatchString(a.description) || deliveringWords.hasAny(words))
	}
	return recipients.has(noun) || slices.Equal(words, []string{"share", "with"}) || slices.Equal(words, []string{"shared", "with"})
}
