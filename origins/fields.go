package origins

import (
	"slices"
	"strings"
	"unicode"
)

// fieldClass is how far a value can be trusted, going by its key.
type fieldClass uint8

const (
	// freeText is written by whoever made the record, however short it is: a subject, a title, a body.
	freeText fieldClass = iota
	// identifier is set by the server: an id, a sender, an account, a record's own link.
	identifier
	// givenName is what somebody called the record. It names that record, and never an address, an account or a link.
	givenName
	// fileName names only a file.
	fileName
	// quantity is a number or a time that names nothing.
	quantity
)

var (
	freeTextWords = strings.Fields(`about alt answer bio blog body caption comment company content description detail diff error
		excerpt homepage html label line location markdown memo message msg note output patch preview prompt purpose query question reason
		reference remark review signature snippet status subject summary tag text title topic transcript value website`)
	// writtenParts hold objects that the author of a record composes.
	writtenParts    = strings.Fields("annotation block embed header metadata payload")
	fileWords       = strings.Fields("attachment file filename filepath path")
	nameWords       = strings.Fields("alias branch name nickname ref slug")
	chosenNameWords = strings.Fields("display real first last given family")
	quantityWords   = strings.Fields("amount balance count length price quantity rating score size total")
)

// keyMeaning is what a key says of the values under it.
type keyMeaning struct {
	class fieldClass
	// coversObjects is set if the objects under the key are free text too, whatever their own keys.
	coversObjects bool
}

// meaningOf judges a key by its last word: message is free text, and message_id is not.
func meaningOf(key string) keyMeaning {
	words := keyWords(key)
	if len(words) == 0 {
		return keyMeaning{class: freeText}
	}
	last, before := words[len(words)-1], words[:len(words)-1]
	follows := func(list []string) bool {
		return slices.ContainsFunc(before, func(word string) bool { return slices.Contains(list, word) })
	}
	switch {
	case slices.Contains(writtenParts, last):
		return keyMeaning{class: freeText, coversObjects: true}
	case slices.Contains(freeTextWords, last), last == "name" && follows(chosenNameWords), last == "to" && slices.Contains(before, "reply"):
		return keyMeaning{class: freeText}
	case slices.Contains(fileWords, last), last == "name" && follows(fileWords):
		return keyMeaning{class: fileName}
	case slices.Contains(nameWords, last):
		return keyMeaning{class: givenName}
	case slices.Contains(quantityWords, last):
		return keyMeaning{class: quantity}
	}
	return keyMeaning{class: identifier}
}

// keyWords returns the words of a key such as replyTo or file_names, singular and in lower case.
func keyWords(key string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range key {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	words := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
	for i, word := range words {
		if word != "status" && word != "alias" {
			words[i] = strings.TrimSuffix(word, "s")
		}
	}
	return words
}
