package watch

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// A key approves only if it stands alone. No letter does anything, so words that were meant for another window are harmless.
const (
	// quietBefore must have passed since the last key, and since the card appeared or changed.
	quietBefore = 700 * time.Millisecond
	// quietAfterTyping must have passed since text was typed or pasted.
	quietAfterTyping = 2 * time.Second
	// quietAfter must then pass with no other key, and no change of the card.
	quietAfter = 400 * time.Millisecond

	maxReasonBytes = 500
)

// keyGuard knows whether a key could be part of something else.
type keyGuard struct {
	// readyAt is the earliest time at which a key may approve, and typingUntil that at which one may do anything else.
	readyAt, typingUntil time.Time
}

// keyStoodAlone comes a moment after the key of an approval.
type keyStoodAlone struct{ pending *answer }

// interrupt drops any approval that has not been sent, and starts the quiet again.
func (s *screen) interrupt() {
	if s.pending != nil {
		s.pending = nil
		s.warn("Nothing was approved, because something else happened just then. Press the key again if you meant it.")
	}
	s.keys.readyAt = s.now().Add(quietBefore)
}

// typed takes text that is no command.
func (s *screen) typed(text string) {
	s.interrupt()
	if s.refusal == nil {
		s.keys.typingUntil = s.now().Add(quietAfterTyping)
	} else if len(s.refusal.reason)+len(text) <= maxReasonBytes {
		s.refusal.reason += strings.Map(printableOrSpace, text)
	}
}

func printableOrSpace(r rune) rune {
	if r < ' ' || r == 0x7f {
		return ' '
	}
	return r
}

func (s *screen) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	if name == "ctrl+c" {
		s.pending = nil
		return tea.Quit
	}
	if s.refusal != nil {
		return s.editReason(key)
	}
	isTyping := s.now().Before(s.keys.typingUntil)
	isAlone := !isTyping && !s.now().Before(s.keys.readyAt) && s.pending == nil
	s.interrupt()
	switch name {
	case "up":
		s.scrollTo(s.top - 1)
	case "down":
		s.scrollTo(s.top + 1)
	case "pgup":
		s.scrollTo(s.top - s.room())
	case "pgdown":
		s.scrollTo(s.top + s.room())
	case "left":
		s.openAt(slices.Index(s.cards, s.current) - 1)
	case "right":
		s.openAt(slices.Index(s.cards, s.current) + 1)
	case "tab":
		if s.current != nil && !isTyping {
			s.wider = (s.wider + 1) % (len(s.current.Wider) + 1)
		}
	case "1", "2", "3":
		return s.approve(name, isAlone)
	case "4":
		if s.current != nil && !isTyping && !s.sending {
			s.refusal = &answer{card: s.current, rejects: true}
			s.say("")
		}
	default:
		s.typed("")
	}
	return nil
}

// approve makes an approval pending, or says why the key does not count.
func (s *screen) approve(key string, isAlone bool) tea.Cmd {
	if s.current == nil {
		return nil
	}
	yes := s.approvalFor(key)
	switch {
	case s.sending:
		s.warn("The last answer is still being signed.")
	case s.room() == 0:
		s.warn("This window is too small to show the request.")
	case s.current.Objection != "":
		s.warn("This cannot be approved: " + s.current.Objection)
	case key != "1" && !s.current.AllowsWiderReach():
		s.warn("A high-risk call is approved one at a time. Press 1.")
	case s.shown < len(s.lines):
		s.warn("Read to the end first, with ↓ or PgDn.")
	case !isAlone:
		s.warn("That came too soon after another key, or after the request appeared. Press it again if you meant it.")
	default:
		s.pending = yes
		s.say("Approving " + reachWords[yes.reach] + "…")
		return tea.Tick(quietAfter, func(time.Time) tea.Msg { return keyStoodAlone{pending: yes} })
	}
	return nil
}

func (s *screen) approvalFor(key string) *answer {
	switch {
	case key == "2":
		return &answer{card: s.current, reach: review.ForSession, resource: s.widerPattern()}
	case key == "3":
		return &answer{card: s.current, reach: review.Always, resource: s.widerPattern()}
	case s.current.Origin == rules.FromCall:
		return &answer{card: s.current, reach: review.Once}
	}
	return &answer{card: s.current} // what is asked ahead of need has its own limits
}

// widerPattern returns the folder or repository that the person chose, or "".
func (s *screen) widerPattern() string {
	if s.wider == 0 {
		return ""
	}
	return s.current.Wider[s.wider-1]
}

func (s *screen) confirm(alone keyStoodAlone) tea.Cmd {
	if s.pending != alone.pending {
		return nil
	}
	s.pending = nil
	return s.send(*alone.pending)
}

func (s *screen) send(a answer) tea.Cmd {
	s.sending = true
	return func() tea.Msg {
		outcome, err := s.deliver(a)
		return delivered{outcome: outcome, err: err}
	}
}

// editReason takes every key until the reason is sent or dropped, even if its card has gone, so that the rest of it reaches no other.
func (s *screen) editReason(key tea.KeyPressMsg) tea.Cmd {
	s.interrupt()
	no := s.refusal
	switch key.String() {
	case "esc":
		s.refusal = nil
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(no.reason)
		no.reason = no.reason[:len(no.reason)-size]
	case "enter":
		s.refusal = nil
		if no.card != s.current {
			s.warn("Nothing was sent, because that request changed or closed while you typed.")
			return nil
		}
		no.reason = strings.TrimSpace(no.reason)
		return s.send(*no)
	default:
		s.typed(key.Text)
	}
	return nil
}
