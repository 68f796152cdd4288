package report_test

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/review/report"
)

func TestCharactersDrawnAsNothingAreSpeltOut(t *testing.T) {
	const text = "é日SALES\u034f\u3164\u2800\ufe01\U000e0100"
	if got, want := report.Line(text), `é日SALES\u034f\u3164\u2800\ufe01\ue0100`; got != want {
		t.Errorf("Line gave %+q, want %+q", got, want)
	}
	if got, want := report.VisibleJSON(text), `é日SALES\u034f\u3164\u2800\ufe01\udb40\udd00`; got != want {
		t.Errorf("VisibleJSON gave %+q, want %+q", got, want)
	}
}

func TestUntrustedTextStaysText(t *testing.T) {
	for _, c := range []struct{ text, code, prose string }{
		{"ask the team, please.", "`ask the team, please.`", "ask the team, please."},
		{"waits (a_b, c_d).", "`waits (a_b, c_d).`", "waits (`a_b`, `c_d`)."},
		{"ping @org/security on #12", "`ping @org/security on #12`", "ping `@org/security` on `#12`"},
		{"![x](https://example.com/x.png)", "`![x](https://example.com/x.png)`", "`![x](https://example.com/x.png)`"},
		{"ok\n## Approved", "`ok ## Approved`", "ok `##` Approved"},
		{"a`b <img>", "`` a`b <img> ``", "`` a`b `` `<img>`"},
		{"a|b <!-- x", "`a\\u007cb \\u003c!-- x`", "`a\\u007cb` `\\u003c!--` x"},
		{"1. see www.example.com", "`1. see www.example.com`", "`1`. see `www.example.com`"},
		{"red\x1b[31m\u202e", "`red\\u001b[31m\\u202e`", "`red\\u001b[31m\\u202e`"},
	} {
		if got := report.Code(c.text); got != c.code {
			t.Errorf("Code(%q) = %q, want %q", c.text, got, c.code)
		}
		if got := report.Prose(c.text); got != c.prose {
			t.Errorf("Prose(%q) = %q, want %q", c.text, got, c.prose)
		}
	}
	if got := report.Line(strings.Repeat("é", 600)); got != strings.Repeat("é", 500)+"…" {
		t.Errorf("long text was cut to %d bytes", len(got))
	}
}
