package watch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/scopememory/scopememory/internal/ops/inbox"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/report"
	"github.com/scopememory/scopememory/rules"
)

// desk is a screen on a clock of the test's own, with the answers that it has sent.
type desk struct {
	*screen
	clock time.Time
	sent  []answer
	// waiting is the approval whose timer runs, until due.
	waiting *answer
	due     time.Time
}

func newDesk() *desk {
	d := &desk{clock: time.Unix(1e9, 0)}
	d.screen = &screen{now: func() time.Time { return d.clock }, deliver: func(a answer) (string, error) {
		d.sent = append(d.sent, a)
		return "done", nil
	}}
	d.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	d.Update(inbox.Event{Kind: inbox.Connected, User: "lead"})
	return d
}

func (d *desk) do(message tea.Msg) {
	wasSending := d.sending
	_, next := d.Update(message)
	if d.pending != nil && d.pending != d.waiting {
		d.waiting, d.due = d.pending, d.clock.Add(quietAfter)
	}
	if d.sending && !wasSending {
		d.Update(next())
	}
}

func (d *desk) wait(pause time.Duration) {
	d.clock = d.clock.Add(pause)
	if d.waiting != nil && !d.clock.Before(d.due) {
		d.do(keyStoodAlone{pending: d.waiting})
		d.waiting = nil
	}
}

func (d *desk) typeText(text string, gap time.Duration) {
	for _, r := range text {
		d.do(tea.KeyPressMsg{Code: r, Text: string(r)})
		d.wait(gap)
	}
}

// pressAlone presses a key with a second of quiet on each side.
func (d *desk) pressAlone(key string) {
	d.wait(time.Second)
	d.typeText(key, time.Second)
}

func (d *desk) text() string { return ansi.Strip(d.View().Content) }

func cardEvent(kind inbox.Kind, id, head, arguments string) inbox.Event {
	grant := rules.Grant{Tool: "files.write", Resources: rules.Set{"file:/work/a"}, Arguments: rules.Digest{1}}
	return inbox.Event{Kind: kind, Request: id, Card: &inbox.Card{
		Branch: rules.RequestPrefix + id, Seen: review.Seen{Head: head}, Origin: rules.FromCall, Agents: []string{"bot"},
		Asks:  []inbox.Ask{{Grant: grant, Risk: rules.Medium, Exactly: []byte(arguments)}},
		Wider: []string{"file:/work/**"},
	}}
}

func opened(id string) inbox.Event { return cardEvent(inbox.Opened, id, "first", `{"path":"/work/a"}`) }

func closed(id string) inbox.Event { return inbox.Event{Kind: inbox.Closed, Request: id} }

func (d *desk) expect(t *testing.T, want string) {
	t.Helper()
	var got []string
	for _, a := range d.sent {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(a.card.Branch, " ", a.reach, " ", a.resource, " ", a.reason)), " "))
	}
	if strings.Join(got, "; ") != want {
		t.Fatalf("sent %q, want %q, with this on the screen:\n%s", got, want, d.text())
	}
}

func TestOneKeyAnswers(t *testing.T) {
	d := newDesk()
	for _, id := range []string{"a", "b", "c", "d"} {
		d.do(opened(id))
	}
	d.pressAlone("1")
	d.do(closed("a"))
	d.do(tea.KeyPressMsg{Code: tea.KeyTab})
	if !strings.Contains(d.text(), "file:/work/**") {
		t.Errorf("the wider pattern is not shown:\n%s", d.text())
	}
	d.pressAlone("2")
	d.do(closed("b"))
	d.pressAlone("3")
	d.do(closed("c"))
	d.pressAlone("4")
	d.typeText("Use 1 file", time.Second)
	d.do(tea.KeyPressMsg{Code: tea.KeyEnter})
	d.expect(t, "request/a once; request/b session file:/work/**; request/c always; request/d Use 1 file")
}

func TestAKeyCountsOnlyForWhatWasOnTheScreen(t *testing.T) {
	changed := cardEvent(inbox.Changed, "a", "second", `{"path":"/work/b"}`)
	for name, event := range map[string]tea.Msg{
		"it leaves":         closed("a"),
		"it changes":        changed,
		"the daemon stops":  inbox.Event{Kind: inbox.Offline},
		"text is pasted":    tea.PasteMsg{Content: "1"},
		"the window shifts": tea.WindowSizeMsg{Width: 60, Height: 30},
	} {
		for _, keyFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", key first: ", keyFirst), func(t *testing.T) {
				d := newDesk()
				d.do(opened("a"))
				d.do(opened("b"))
				d.wait(time.Minute)
				if keyFirst {
					d.typeText("1", quietAfter/2)
					d.do(event)
				} else {
					d.do(event)
					d.wait(quietBefore / 2)
					d.typeText("1", 0)
				}
				d.wait(time.Minute)
				d.expect(t, "")
			})
		}
	}

	d := newDesk()
	d.wait(time.Minute)
	d.do(opened("a"))
	d.typeText("1", time.Minute)
	d.expect(t, "")
	d.do(opened("b")) // it goes behind the card that is being read
	d.typeText("1", time.Second)
	d.expect(t, "request/a once")
}

func TestAReasonGoesToNoOtherCard(t *testing.T) {
	d := newDesk()
	d.do(opened("a"))
	d.do(opened("b"))
	d.pressAlone("4")
	d.do(closed("a"))
	d.pressAlone("1")
	d.do(tea.KeyPressMsg{Code: tea.KeyEnter})
	d.expect(t, "")
}

func TestALongCardMustBeReadToItsEnd(t *testing.T) {
	d := newDesk()
	d.do(cardEvent(inbox.Opened, "a", "first", `{"content":"`+strings.Repeat(`line\n`, 60)+`last","force":true}`))
	var seen string
	for !strings.Contains(seen, `"force": true`) {
		d.pressAlone("1")
		d.expect(t, "")
		seen += d.text()
		d.do(tea.KeyPressMsg{Code: tea.KeyPgDown})
		seen += d.text()
	}
	d.pressAlone("1")
	d.expect(t, "request/a once")
}

func TestTypingApprovesNothing(t *testing.T) {
	word := rapid.SampledFrom([]string{"1", "2", "3", "4", "12", "y", "yes", "always", "a", "v1.2", "run"})
	rapid.Check(t, func(t *rapid.T) {
		d := newDesk()
		d.do(opened("a"))
		d.wait(time.Minute)
		text := strings.Join(rapid.SliceOfN(word, 2, 12).Draw(t, "words"), " ")
		for _, r := range text {
			d.typeText(string(r), time.Duration(rapid.Int64Range(0, int64(quietAfter)-1).Draw(t, "gap")))
		}
		d.wait(time.Minute)
		if len(d.sent) > 0 {
			t.Fatalf("%q sent %+v", text, d.sent)
		}
	})
}

func TestAgentsTextStaysText(t *testing.T) {
	piece := rapid.SampledFrom([]string{"\x1b[2J", "\x1b]0;x\a", "\r", "\n", "\nTool  x", "\u202e", "\u009b", "\b", "界", " ", "word"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 1, 40).Draw(t, "pieces"), "")
		arguments, _ := json.Marshal(map[string]string{text: text})
		event := cardEvent(inbox.Opened, "a", "first", string(arguments))
		event.Card.Goal, event.Card.Note, event.Card.Asks[0].Resources = text, text, rules.Set{text}
		tools := 0
		for _, line := range cardLines(event.Card, 60) {
			bare := ansi.Strip(line)
			if strings.ContainsFunc(bare, report.IsInvisible) || strings.Count(line, "\x1b") > 4 || lipgloss.Width(line) > 60 {
				t.Fatalf("%q is no plain line", line)
			}
			if strings.HasPrefix(bare, "Tool") {
				tools++
			}
		}
		if tools != 1 || strings.ContainsFunc(Line(event), report.IsInvisible) {
			t.Fatalf("%d tools are named, and the line is %q", tools, Line(event))
		}
	})
}
