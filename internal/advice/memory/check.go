package memory

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// Limits on what is written and asked.
const (
	maxTextBytes     = 32 << 10
	maxPlaybookBytes = 128 << 10
	maxNameBytes     = 1 << 10
	maxListed        = 64  // tags or entities of one episode
	maxLinks         = 256 // those and the ones that its text names
	// maxBrackets keeps metadata far from the depth at which its event, or a reply around it, could not be read.
	maxBrackets = 256
)

// checker cleans the fields of one request in place, and keeps the first fault.
type checker struct {
	repo Repository
	err  error
}

func (c *checker) require(holds bool, format string, args ...any) {
	if !holds && c.err == nil {
		c.err = rules.Invalidf(format, args...)
	}
}

// text checks a field that may be empty. Nothing in the ledger can be erased, so a secret is refused.
func (c *checker) text(field string, value *string, limit int) {
	c.require(len(*value) <= limit, "field %q holds at most %d bytes; shorten or split it", field, limit)
	if c.err == nil && *value != "" {
		*value = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(*value, "\ufeff"), "\r\n", "\n"))
		c.require(!c.repo.HoldsSecret(*value), "field %q holds a secret, and memory is stored for good; remove it", field)
	}
}

// metadata also checks each string as a reader will decode it, since JSON's escapes can spell any secret.
func (c *checker) metadata(value *rules.JSON) {
	c.text("metadata", (*string)(value), maxTextBytes)
	raw := string(*value)
	c.require(
		strings.Count(raw, "{")+strings.Count(raw, "[") <= maxBrackets,
		`field "metadata" holds at most %d objects and lists`,
		maxBrackets,
	)
	decoder := jsontext.NewDecoder(strings.NewReader(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for token, err := decoder.ReadToken(); err == nil && c.err == nil; token, err = decoder.ReadToken() {
		c.text("metadata", new(token.String()), maxTextBytes)
	}
}

// line checks a name that may be empty.
func (c *checker) line(field string, value *string) {
	c.text(field, value, maxNameBytes)
	c.require(!strings.ContainsFunc(*value, unicode.IsControl), "field %q must be one line, without control characters", field)
}

func (c *checker) present(field, value string) {
	c.require(value != "", "field %q is missing or empty", field)
}

// oneOf checks a field that may be empty, in any letter case.
func oneOf[Word ~string](c *checker, field string, value *Word, choices ...Word) {
	*value = Word(strings.ToLower(strings.TrimSpace(string(*value))))
	c.require(*value == "" || slices.Contains(choices, *value), "field %q must be one of %q", field, choices)
}

func (c *checker) kind(kind *Kind) {
	oneOf(c, "kind", kind, Note, Decision, Convention, Gotcha, SessionOutcome)
}

func (c *checker) context(where *Context) {
	c.line("branch", &where.Branch)
	c.line("file", &where.File)
	c.line("sessionId", &where.SessionID)
}

func (c *checker) name(name *Name) {
	c.line("kind", &name.Kind)
	c.line("name", &name.Name)
	c.present("name", name.Name)
	name.Kind = cmp.Or(strings.ToLower(name.Kind), defaultKind)
}
