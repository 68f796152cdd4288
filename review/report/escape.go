// Package report renders the checks of a proposal as text, Markdown and JUnit.
//
// Goals, resource names and much else in a report come from agents. They stay
// text: see [Line] for terminals, and [Code] and [Prose] for Markdown.
package report

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxRunes bounds one piece of untrusted text in a report.
const maxRunes = 500

// Line returns text as one visible line. Line breaks become spaces, and other
// control or invisible characters are spelt out. Past 500 characters it is cut.
func Line(text string) string {
	count := 0
	for at := range text {
		count++
		if count > maxRunes {
			return Visible(text[:at]) + "…"
		}
	}
	return Visible(text)
}

// IsInvisible reports whether a character is a control, or is drawn as nothing. Unicode counts
// variation selectors and fillers as graphic, yet a run of them can carry a whole hidden message.
func IsInvisible(r rune) bool {
	const brailleBlank = '\u2800'
	return !unicode.IsGraphic(r) ||
		r > unicode.MaxLatin1 &&
			(r == brailleBlank || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

// Visible is Line without the cut.
func Visible(text string) string {
	var line strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\r' || r == '\t':
			line.WriteByte(' ')
		case IsInvisible(r):
			fmt.Fprintf(&line, `\u%04x`, r)
		default:
			line.WriteRune(r)
		}
	}
	return line.String()
}

// Code returns text as a Markdown code span, in which GitHub finds no mention,
// link, image or HTML. It is safe in a table's cell too, and holds no HTML comment
// that a search of the raw body could take for a marker.
func Code(text string) string {
	text = strings.NewReplacer("|", `\u007c`, "<!--", `\u003c!--`).Replace(Line(text))
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" || strings.TrimSpace(text) == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// Prose returns a sentence for Markdown. Its plain words stay as they are, and
// any word that could be markup, a mention, a reference or a link becomes [Code].
func Prose(text string) string {
	words := strings.Fields(Line(text))
	for i, word := range words {
		bare := strings.TrimRight(word, ".,:;")
		opening := ""
		if strings.Count(bare, "(") > strings.Count(bare, ")") && bare[0] == '(' {
			opening, bare, word = "(", bare[1:], word[1:]
		} else if strings.Count(bare, "(") < strings.Count(bare, ")") {
			bare = strings.TrimSuffix(bare, ")")
		}
		startsList := i == 0 && opening == "" && strings.ContainsAny(word, ".)") && !unicode.IsLetter([]rune(word)[0])
		if !plainWord(bare) || startsList {
			words[i] = opening + Code(bare) + word[len(bare):]
		}
	}
	return strings.Join(words, " ")
}

func plainWord(word string) bool {
	if len(word) > 3 && strings.EqualFold(word[:3], "gh-") { // a reference to an issue
		return false
	}
	for i, r := range word {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(`'",()`, r) && (r != '-' || i == 0) {
			return false
		}
	}
	return true
}

// Mermaid returns text for a quoted label. All but plain letters and digits become character codes, so
// that it is never syntax. That goes for spaces too: Mermaid finds "direction TB" anywhere in a line.
func Mermaid(text string) string {
	var label strings.Builder
	for _, r := range Line(text) {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("./-", r)) {
			label.WriteRune(r)
		} else {
			fmt.Fprintf(&label, "#%d;", r)
		}
	}
	return label.String()
}

// VisibleJSON spells out, in JSON, the characters that could drive a terminal or hide text.
func VisibleJSON(encoded string) string {
	if !utf8.ValidString(encoded) { // much quicker than the repair
		encoded = strings.ToValidUTF8(encoded, "\ufffd")
	}
	var escaped strings.Builder
	copied := 0
	for i := 0; i < len(encoded); i++ {
		if b := encoded[i]; ' ' <= b && b <= '~' || b == '\n' || !utf8.RuneStart(b) {
			continue
		}
		if r, size := utf8.DecodeRuneInString(encoded[i:]); IsInvisible(r) {
			escaped.WriteString(encoded[copied:i])
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&escaped, `\u%04x`, unit)
			}
			copied = i + size
		}
	}
	if copied == 0 {
		return encoded
	}
	escaped.WriteString(encoded[copied:])
	return escaped.String()
}
