package watch

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/scopememory/scopememory/internal/ops/inbox"
	"github.com/scopememory/scopememory/review/report"
	"github.com/scopememory/scopememory/rules"
)

const (
	labelWidth = 13
	minWidth   = 40
	// headerLines are the title and the line under it.
	headerLines = 2
	// messageLines are always kept for a message, so that one does not move the card.
	messageLines = 2
)

var (
	plain   = lipgloss.NewStyle()
	bold    = plain.Bold(true)
	faint   = plain.Faint(true)
	good    = plain.Foreground(lipgloss.Green)
	problem = plain.Foreground(lipgloss.Yellow)
	keycap  = plain.Bold(true).Foreground(lipgloss.Cyan)
)

// textWidth leaves a margin, since terminals disagree on the width of some characters.
func (s *screen) textWidth() int { return max(s.width, minWidth) - 2 }

// wrapped makes text safe, and breaks it into lines. It drops nothing, not even a space.
func wrapped(text string, width int, style lipgloss.Style) []string {
	lines := strings.Split(ansi.Hardwrap(report.Visible(text), width, true), "\n")
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return lines
}

// sentence is wrapped for our own words, which break between words.
func sentence(text string, width int, style lipgloss.Style) []string {
	return strings.Split(style.Render(ansi.Wrap(report.Visible(text), width, "")), "\n")
}

// cardLines lays a card out. Only labels reach the left column, so no text of an agent's can pass for one.
func cardLines(card *inbox.Card, width int) (lines []string) {
	for _, row := range rowsOf(card) {
		style := plain
		if row.isHeading {
			style = bold
		}
		label := row.label
		for _, text := range wrapped(row.text, width-labelWidth, style) {
			lines = append(lines, faint.Render(fmt.Sprintf("%-*s", labelWidth, label))+text)
			label = fmt.Sprintf("%*s", labelWidth-1, "↪")
		}
	}
	return lines
}

// room returns how many lines of the card fit. It is 0 if the window is too small.
func (s *screen) room() int {
	if s.width < minWidth {
		return 0
	}
	return max(0, s.height-headerLines-1-len(s.footer()))
}

func (s *screen) View() tea.View {
	view := tea.NewView(strings.Join(slices.Concat(s.header(), s.body(), s.footer()), "\n"))
	view.AltScreen = true
	view.WindowTitle = "smctl watch"
	if len(s.cards) > 0 {
		view.WindowTitle = fmt.Sprintf("(%d) smctl watch", len(s.cards))
	}
	return view
}

func (s *screen) header() []string {
	title := bold.Render("ScopeMemory inbox")
	if s.user != "" {
		title += faint.Render(" · " + report.Visible(s.user))
	}
	if s.current != nil {
		title += fmt.Sprintf(" · request %d of %d", slices.Index(s.cards, s.current)+1, len(s.cards))
	}
	return []string{title, faint.Render(strings.Repeat("─", s.textWidth()))}
}

// body ends with the line that parts it from the footer.
func (s *screen) body() []string {
	rule := faint.Render(strings.Repeat("─", s.textWidth()))
	switch {
	case s.user == "":
		return append(sentence(noDaemon, s.textWidth(), plain), rule)
	case s.current == nil:
		return append(
			sentence("Nobody is waiting. While this is open, a call that needs you is held for your answer.", s.textWidth(), plain),
			rule,
		)
	case s.room() == 0:
		return []string{"Make this window larger.", rule}
	}
	end := min(s.top+s.room(), len(s.lines))
	if end < len(s.lines) {
		rule = problem.Render(fmt.Sprintf("── %d more lines: ↓ or PgDn ──", len(s.lines)-end))
	}
	return append(slices.Clone(s.lines[s.top:end]), rule)
}

func (s *screen) footer() (lines []string) {
	width := s.textWidth()
	switch {
	case s.refusal != nil:
		lines = wrapped("Reason for the agent: "+s.refusal.reason+"▏", width, plain)
		lines = append(lines, keys(width, "Enter", "reject", "Esc", "go back")...)
	case s.current != nil:
		lines = s.choices(width)
	default:
		lines = keys(width, "Ctrl+C", "leave")
	}
	style := good
	if s.isProblem {
		style = problem
	}
	message := sentence(s.message, width, style)
	for len(message) < messageLines {
		message = append(message, "")
	}
	return append(lines, message[:min(len(message), 2*messageLines)]...)
}

// choices says what each key would give.
func (s *screen) choices(width int) (lines []string) {
	answers := []string{"1", "once"}
	if s.current.Origin != rules.FromCall {
		answers[1] = "as asked"
	}
	var others []string
	if s.current.AllowsWiderReach() {
		answers = append(answers, "2", "this session", "3", "always")
		covered, style := "what is named above", faint
		if s.wider > 0 {
			covered, style = "all of "+s.widerPattern(), problem
		}
		lines = sentence("2 and 3 also allow later calls, with other arguments, on "+covered, width, style)
		if len(s.current.Wider) > 0 {
			others = append(others, "Tab", "widen")
		}
	}
	if len(s.cards) > 1 {
		others = append(others, "← →", "other requests")
	}
	return slices.Concat(keys(width, append(answers, "4", "no")...), lines, keys(width, append(others, "Ctrl+C", "leave")...))
}

// keys lays out pairs of a key and what it does.
func keys(width int, pairs ...string) []string {
	lines := []string{""}
	for pair := range slices.Chunk(pairs, 2) {
		item := keycap.Render(pair[0]) + " " + pair[1] + "   "
		if lipgloss.Width(lines[len(lines)-1]+item) > width {
			lines = append(lines, "")
		}
		lines[len(lines)-1] += item
	}
	return lines
}
