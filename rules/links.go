package rules

import (
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const hostPattern = `[\pL\pN][\pL\pN\pM_.%-]*`

// linkPatterns find the host of what mail and chat programs turn into a link.
var linkPatterns = []*regexp.Regexp{
	regexp.MustCompile(`https?:[/\\]+(` + hostPattern + `|\[[0-9a-f:.]+\])`),
	regexp.MustCompile(`https?:[/\\]+[^\s/\\?#]*@(` + hostPattern + `)`), // what stands before an @ is only a user's name
	regexp.MustCompile(`(?:^|[^\pL\pN./\\@-])(www\.` + hostPattern + `)`),
}

// hostsLinkedIn returns the hosts of the links in some texts. Paths and queries are left out, as they may hold secrets.
func hostsLinkedIn(texts []Value) (hosts []Value) {
	var names []string
	for _, value := range texts {
		text := strings.ReplaceAll(strings.ToLower(norm.NFKC.String(value.Text)), "。", ".")
		for _, pattern := range linkPatterns {
			for _, match := range pattern.FindAllStringSubmatch(text, -1) {
				names = append(names, strings.TrimRight(match[1], "._-"))
			}
		}
	}
	for _, name := range NewSet(names...) {
		hosts = append(hosts, Value{Text: name})
	}
	return hosts
}
