package rules

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var (
	// narrowingQualifiers only filter a search's results, in the query languages of code hosts, trackers, chat and mail.
	narrowingQualifiers = strings.Fields(`
		after assignee author base before closed commenter comments created draft ext extension filename from has head
		involves is label lang language linked mentions merged milestone no priority reason review review-requested
		reviewed-by size sort state status subject type updated`)
	// placeQualifiers choose where to look. Some servers take them with a space after the colon too.
	placeQualifiers = strings.Fields("channel in org owner project repo space team user")

	qualifierPattern = regexp.MustCompile(`([\pL\pN_-]*)\s*:`)
	// inFieldPattern is the harmless use of "in:". In a chat service, "in:#hr" picks a channel.
	inFieldPattern = regexp.MustCompile(`\bin:(title|body|comments)(,(title|body|comments))*(\s|$)`)
	// operatorPattern finds what can undo or replace a limit that the server joins to the query.
	operatorPattern = regexp.MustCompile(`\bOR\b|\||\bNOT\s*$|(^|[^<>])=|~|(?i:\bin\s*\(|\bselect\b[\s\S]*\bfrom\b)`)
)

// isPlainQuery reports whether a value is search words that cannot choose where the
// search looks: it has no operator, and no qualifier but those known to narrow it.
func isPlainQuery(value Value) bool {
	if value.Kind == OtherValue {
		return false
	}
	query := norm.NFKC.String(value.Text)
	if operatorPattern.MatchString(query) || !bracketsBalance(query) {
		return false
	}
	query = inFieldPattern.ReplaceAllString(strings.ToLower(query), " ")
	for _, match := range qualifierPattern.FindAllStringSubmatchIndex(query, -1) {
		name, rest := strings.TrimPrefix(query[match[2]:match[3]], "-"), query[match[1]:]
		isProse := name != "" && !slices.Contains(placeQualifiers, name) && (rest == "" || rest[0] == ' ') // as in "TypeError: x is null"
		if !isProse && !slices.Contains(narrowingQualifiers, name) {
			return false
		}
	}
	return true
}

// bracketsBalance is false of a query that could close a quote or a bracket which the server put round it.
func bracketsBalance(query string) bool {
	depth := 0
	for _, r := range query {
		switch r {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth < 0 {
			return false
		}
	}
	return depth == 0 && strings.Count(query, `"`)%2 == 0
}

// holdsMoreThanWords reports whether some value is more than plain search words. A gap in a list, or a null, is not.
func holdsMoreThanWords(values []Value) bool {
	return slices.ContainsFunc(values, func(value Value) bool {
		isGap := value.Kind == OtherValue && (value.Text == "" || value.Text == "null")
		return !isGap && !isPlainQuery(value)
	})
}
