package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Set is a sorted list without repeats.
type Set []string

// NewSet returns the set of the given items, or nil for none.
func NewSet(items ...string) Set {
	set := append(Set(nil), items...)
	slices.Sort(set)
	return slices.Compact(set)
}

// Has reports whether the item is in the set.
func (s Set) Has(item string) bool { return slices.Contains(s, item) }

// HasAll reports whether the set holds every item of another.
func (s Set) HasAll(items Set) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !s.Has(item) })
}

// Time is an instant, in milliseconds since 1970: the precision at which it is recorded.
type Time int64

// TimeOf converts from the standard type.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// Std converts to the standard type, in UTC.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Add returns the time d later.
func (t Time) Add(d Duration) Time { return t + Time(time.Duration(d).Milliseconds()) }

func (t Time) String() string { return t.Std().Format(time.RFC3339) }

// MarshalText writes RFC 3339.
func (t Time) MarshalText() ([]byte, error) { return t.Std().AppendFormat(nil, time.RFC3339Nano), nil }

// UnmarshalText reads RFC 3339 or a date, which means its first instant in UTC.
func (t *Time) UnmarshalText(text []byte) error {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.Parse(layout, string(text)); err == nil {
			*t = TimeOf(parsed)
			return nil
		}
	}
	return fmt.Errorf("%q is not a time; write it like 2030-01-31 or 2030-01-31T12:00:00Z", text)
}

// Duration is a length of time, written like 15m, 1h30m or 7d.
type Duration time.Duration

func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes the shortest form.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads Go's form, or a number of days.
func (d *Duration) UnmarshalText(text []byte) error {
	written := strings.ToLower(string(text))
	if count, inDays := strings.CutSuffix(written, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			written = strconv.FormatUint(days*24, 10) + "h"
		}
	}
	parsed, err := time.ParseDuration(written)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a length of time; write it like 90s, 15m, 1h or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// JSON is a JSON value in one spelling: compact, with sorted keys, and with
// every digit of its integers. Equal values are equal strings.
type JSON string

// CanonicalJSON respells a JSON value.
func CanonicalJSON(raw []byte) (JSON, error) {
	value := jsontext.Value(slices.Clone(raw))
	err := value.Canonicalize(jsontext.CanonicalizeRawInts(false))
	return JSON(value), err
}

// MarshalJSON writes the value itself, not a string.
func (j JSON) MarshalJSON() ([]byte, error) {
	if j == "" {
		return []byte("null"), nil
	}
	return []byte(j), nil
}

// UnmarshalJSON reads any value.
func (j *JSON) UnmarshalJSON(raw []byte) (err error) {
	*j = ""
	if string(raw) != "null" {
		*j, err = CanonicalJSON(raw)
	}
	return err
}

// Outcome is one of the five decisions. Its zero value denies.
type Outcome string

// The decisions, in the order in which they apply.
const (
	Deny        Outcome = "DENY"
	Repair      Outcome = "REPAIR"
	Allow       Outcome = "ALLOW"
	AutoApprove Outcome = "AUTO_APPROVE_EPHEMERAL_GRANT"
	Escalate    Outcome = "ESCALATE_HUMAN"
)

// Rank orders outcomes by how far the call gets.
type Rank int

// The ranks, lowest first.
const (
	Refused Rank = iota
	Waits
	Runs
)

// Rank returns how far a call with this outcome gets.
func (o Outcome) Rank() Rank {
	switch o {
	case Allow, AutoApprove:
		return Runs
	case Escalate:
		return Waits
	default:
		return Refused
	}
}

// Runs reports whether the call may run.
func (o Outcome) Runs() bool { return o.Rank() == Runs }

// enum is a string type with a closed list of values.
type enum interface{ choices() []string }

func (Access) choices() []string   { return []string{string(Read), string(Write), string(Admin)} }
func (Risk) choices() []string     { return []string{string(Low), string(Medium), string(High)} }
func (Approval) choices() []string { return []string{string(Auto), string(Human)} }
func (Outcome) choices() []string {
	return []string{string(Deny), string(Repair), string(Allow), string(AutoApprove), string(Escalate)}
}
