// Package secrets recognises credentials in text by their well-known formats.
// It makes no guess from entropy, so ids and hashes are left alone.
package secrets

import (
	"regexp"
	"strings"
)

// Placeholder stands where a secret was.
const Placeholder = "[redacted]"

// A format is tried only where its prefix starts a word, which keeps ordinary text cheap.
type format struct {
	prefix string
	whole  *regexp.Regexp
}

var formats = indexFormats(map[string]string{
	"op://":       `[^\s/"'<>][^/"'<>\n]{0,200}/[^/"'<>\n]{1,200}/[^\s"'<>]+`, // 1Password reference
	"ops_":        `eyJ[A-Za-z0-9+/=_-]{40,}`,                                 // 1Password service account
	"gh":          `[pousr]_[A-Za-z0-9]{30,}`,
	"github_pat_": `[A-Za-z0-9_]{40,}`,
	"glpat-":      `[A-Za-z0-9_.-]{20,}`,
	"xox":         `[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}`, // Slack
	"xapp-":       `[0-9]-[A-Za-z0-9-]{20,}`,
	"lin_":        `(?:api|oauth)_[A-Za-z0-9]{30,}`,
	"sk-":         `(?:(?:ant|proj|svcacct|admin)-[A-Za-z0-9_-]{30,}|[A-Za-z0-9]{32,})`,
	"sk_":         `(?:live|test)_[A-Za-z0-9]{16,}`, // Stripe
	"rk_":         `(?:live|test)_[A-Za-z0-9]{16,}`,
	"AKIA":        `[A-Z0-9]{16}\b`, // AWS
	"ASIA":        `[A-Z2-7]{16}\b`,
	"AIza":        `[A-Za-z0-9_-]{35}`, // Google
	"ya29.":       `[A-Za-z0-9_.-]{30,}`,
	"npm_":        `[A-Za-z0-9]{36}`,
	"pypi-":       `AgE[A-Za-z0-9_-]{50,}`,
	"hf_":         `[A-Za-z]{34}\b`,
	"smk_":        `[A-Za-z0-9_-]{30,}`, // ScopeMemory API key
	"eyJ":         `[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{16,}`,
	"-----BEGIN ": `[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z0-9 ]{0,40}-----|$)`,
})

func indexFormats(bodies map[string]string) (byFirstByte [256][]format) {
	for prefix, body := range bodies {
		byFirstByte[prefix[0]] = append(byFirstByte[prefix[0]], format{prefix, regexp.MustCompile("^" + regexp.QuoteMeta(prefix) + body)})
	}
	return byFirstByte
}

// Find returns the byte range of the first secret in text.
func Find(text string) (start, end int, found bool) {
	for i := range len(text) {
		candidates := formats[text[i]]
		if candidates == nil || i > 0 && isWordByte(text[i-1]) && isWordByte(text[i]) {
			continue
		}
		for _, f := range candidates {
			if !strings.HasPrefix(text[i:], f.prefix) {
				continue
			}
			if match := f.whole.FindStringIndex(text[i:]); match != nil {
				return i, i + match[1], true
			}
		}
	}
	return 0, 0, false
}

// Contains reports whether text holds a secret.
func Contains(text string) bool {
	_, _, found := Find(text)
	return found
}

// Redact replaces every secret in text with the Placeholder.
func Redact(text string) string {
	var clean strings.Builder
	for {
		start, end, found := Find(text)
		if !found {
			if clean.Len() == 0 {
				return text
			}
			return clean.String() + text
		}
		clean.WriteString(text[:start] + Placeholder)
		text = text[end:]
	}
}

func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}
