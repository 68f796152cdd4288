package rules

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The url form reads only what browsers and HTTP libraries all read alike. It does not use url.Parse,
// which takes one side where they disagree, and whose answers may change with Go.

var (
	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:`)
	// bareHostPattern is the start of an address without a scheme: a name with a dot, or localhost.
	bareHostPattern  = regexp.MustCompile(`(?i)^(localhost|[^/:@.]+\.[^/:@]+)(:\d+)?(/|$)`)
	hostNamePattern  = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	numericPattern   = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)
	authorityPattern = regexp.MustCompile(`^(\[[^\]]*\]|[^:]*)(?::(\d*))?$`)
	escapePattern    = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	encodedDot       = strings.NewReplacer("%2e", ".", "%2E", ".")
	defaultPorts     = map[string]int{"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}
)

const writeWholeURL = "write the whole URL, like https://example.com/page"

// spellURL returns a URL's scheme, host, port and path. A server may give either scheme to an address without one, so that names both.
func spellURL(value string) (names []string, fix string) {
	if value == "" {
		return nil, ""
	}
	if strings.TrimSpace(value) != value || strings.ContainsFunc(value, unicode.IsControl) {
		return nil, "remove the control characters, and the white space at its ends"
	}
	if end := strings.IndexAny(value, "?#"); end >= 0 {
		value = value[:end]
	}
	if strings.Contains(value, `\`) {
		return nil, "use forward slashes, not backslashes"
	}
	readings := []string{value}
	if bareHostPattern.MatchString(value) {
		readings = []string{"http://" + value, "https://" + value}
	}
	for _, reading := range readings {
		name, fix := spellWholeURL(reading)
		if fix != "" {
			return nil, fix
		}
		names = append(names, name)
	}
	return names, ""
}

func spellWholeURL(text string) (name, fix string) {
	prefix := schemePattern.FindString(text)
	scheme := strings.ToLower(strings.TrimSuffix(prefix, ":"))
	rest, hasHost := strings.CutPrefix(text[len(prefix):], "//")
	if !hasHost {
		// A browser takes http:/a and http:a for http://a. One like about:blank is named as it is, if it cannot pass for another.
		if scheme == "" || scheme == "file" || defaultPorts[scheme] != 0 || rest == "" || strings.Contains(rest, "/") {
			return "", writeWholeURL
		}
		return scheme + ":" + rest, ""
	}
	if scheme == "" {
		return "", writeWholeURL
	}
	authority, path, _ := strings.Cut(rest, "/")
	authority, fix = spellAuthority(scheme, authority)
	if fix != "" {
		return "", fix
	}
	path, fix = spellURLPath(path)
	if authority+path == "" {
		return "", writeWholeURL
	}
	return scheme + "://" + authority + path, fix
}

func spellAuthority(scheme, authority string) (spelt, fix string) {
	if scheme == "file" && (authority == "" || strings.EqualFold(authority, "localhost")) {
		return "", ""
	}
	if strings.Contains(authority, "@") {
		return "", "remove the user name and the @ before the host"
	}
	parts := authorityPattern.FindStringSubmatch(authority)
	if parts == nil {
		return "", "write the port as a number, after one colon"
	}
	host, fix := spellHost(parts[1])
	if fix != "" || parts[2] == "" {
		return host, fix
	}
	port, err := strconv.ParseUint(parts[2], 10, 16)
	switch {
	case err != nil || port == 0:
		return "", "a port is between 1 and 65535"
	case int(port) == defaultPorts[scheme]:
		return host, ""
	}
	return fmt.Sprintf("%s:%d", host, port), ""
}

func spellHost(host string) (spelt, fix string) {
	if strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return "", "write the host in ASCII, with xn-- for a name in another script"
	}
	if inner, isBracketed := strings.CutPrefix(host, "["); isBracketed {
		inner, isClosed := strings.CutSuffix(inner, "]")
		address, err := netip.ParseAddr(inner)
		switch {
		case err != nil || !isClosed || !address.Is6() || address.Zone() != "":
			return "", "write an IPv6 address like [2001:db8::1], without a zone"
		case address.Is4In6():
			return address.Unmap().String(), ""
		}
		return "[" + address.String() + "]", ""
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if !hostNamePattern.MatchString(host) {
		return "", "write the host with only letters, digits, hyphens and dots; " + writeWholeURL
	}
	if _, err := netip.ParseAddr(host); err != nil && numericPattern.MatchString(host) {
		return "", "write an IP address as four decimal numbers, like 192.0.2.1"
	}
	return host, ""
}

// spellURLPath takes the path after the host's slash. It returns "" for the top, and no slash at the end.
func spellURLPath(path string) (spelt, fix string) {
	var segments []string
	isAmbiguous := false // servers count the segments so far in different ways
	for raw := range strings.SplitSeq(path, "/") {
		switch dots := encodedDot.Replace(raw); {
		case dots == ".":
			continue
		case dots == ".." && !isAmbiguous:
			segments = segments[:max(len(segments)-1, 0)]
			continue
		}
		decoded := escapePattern.ReplaceAllStringFunc(raw, func(escape string) string {
			text, _ := url.PathUnescape(escape) // the pattern matches only valid ones
			return text
		})
		isAmbiguous = isAmbiguous || raw == "" || strings.Contains(decoded, "/")
		for segment := range strings.SplitSeq(decoded, "/") {
			name, _, _ := strings.Cut(segment, ";")
			if name = strings.TrimSpace(name); name == "." || name == ".." {
				return "", `servers read its "." or ".." in different ways; write the path without them`
			}
			segments = append(segments, escapeSegment(segment))
		}
	}
	segments = slices.DeleteFunc(segments, func(segment string) bool { return segment == "" })
	if len(segments) == 0 {
		return "", ""
	}
	return "/" + strings.Join(segments, "/"), ""
}

// escapeSegment percent-encodes what cannot stand for itself in a path.
func escapeSegment(segment string) string {
	var escaped []byte
	for _, b := range []byte(segment) {
		if b <= ' ' || b > '~' || b == '?' || b == '#' {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

// GoalNames is [GoalNames], but a goal may also write a web address as people do, without its scheme.
func (p *Policy) GoalNames(goal, id string) bool { return p.Kinds[KindOf(id)].Form.goalNames(goal, id) }

func (f Form) goalNames(goal, id string) bool {
	kind, name, _ := strings.Cut(id, ":")
	scheme, address, _ := strings.Cut(name, "://")
	if f != URLForm || scheme != "http" && scheme != "https" {
		return GoalNames(goal, id)
	}
	// Where the goal gives a scheme, that one counts: the x joins it to its address as one word.
	return GoalNames(goal, id) || GoalNames(strings.ReplaceAll(goal, "://", "x"), kind+":"+address)
}

// checkURLPattern returns how to fix a pattern that is not spelt as ids are.
func checkURLPattern(name string) (fix string) {
	if strings.HasPrefix(name, "**") || strings.HasPrefix(name, "{") {
		return ""
	}
	// The pattern is tried as a URL, up to its first wildcard that could stand for more than letters.
	sample := name
	if end := strings.IndexAny(sample, `[{\`); end >= 0 {
		scheme, rest, _ := strings.Cut(sample[:end], "://")
		if !strings.Contains(rest, "/") && scheme == strings.ToLower(scheme) {
			return ""
		}
		sample = sample[:end] + "x"
	}
	if strings.Contains(sample, "?") && strings.Contains(sample, "=") {
		return "its kind has the url form, in which the query is no part of a name; remove it"
	}
	sample = wildPort.ReplaceAllString(sample, "${1}:1")
	sample = wildcards.ReplaceAllString(sample, "x")
	sample = wildAddress.ReplaceAllString(sample, "://x$1")
	names, fix := spellURL(sample)
	switch {
	case fix != "":
		return "its kind has the url form; " + fix
	case len(names) != 1 || !strings.Contains(name, ":"):
		return "its kind has the url form, so start it with a scheme, like https://example.com/**"
	case names[0] != sample:
		return "its kind has the url form, so write the scheme and the host in lower case, no default port, " +
			"and percent-encode only spaces and what is not ASCII"
	}
	return ""
}

var (
	wildcards = regexp.MustCompile(`[*?]+`)
	wildPort  = regexp.MustCompile(`(://[^/:]*):\d*[*?][\d*?]*`)
	// wildAddress is an IP address in which a wildcard has become an x.
	wildAddress = regexp.MustCompile(`://[\d.]*x[\dx.]*(:|/|$)`)
)
