package main

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/scopememory/scopememory/review/report"
	"github.com/scopememory/scopememory/rules"
)

// printer writes for people: with tables and colour on a terminal, and plainly
// anywhere else. Every value that it is given stays text, whoever wrote it.
type printer struct {
	w        io.Writer
	terminal bool
	colour   bool
	width    int

	used    bool
	failure error // the first write that failed
}

func newPrinter(w io.Writer) *printer {
	p := &printer{w: w}
	if fd, isTerminal := terminalOf(w); isTerminal {
		p.terminal, p.colour = true, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.width, _, _ = term.GetSize(fd)
	}
	return p
}

// terminalOf returns the descriptor of a stream, if that is a terminal.
func terminalOf(stream any) (fd int, isTerminal bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// safe is text that is ready for the terminal, and may hold colour.
type safe string

// tone is what a colour means.
type tone int

const (
	plain tone = iota
	green
	yellow
	red
	bold
	faint
)

// paint makes text safe, and colours it on a terminal.
func (p *printer) paint(t tone, text any) safe {
	clean := clean(text)
	if !p.colour || t == plain {
		return clean
	}
	style := lipgloss.NewStyle().Bold(t == bold).Faint(t == faint)
	switch t {
	case green:
		style = style.Foreground(lipgloss.Green)
	case yellow:
		style = style.Foreground(lipgloss.Yellow)
	case red:
		style = style.Foreground(lipgloss.Red)
	}
	return safe(style.Render(string(clean)))
}

// outcome colours a decision by how far the call gets.
func (p *printer) outcome(outcome rules.Outcome) safe {
	return p.paint([]tone{rules.Refused: red, rules.Waits: yellow, rules.Runs: green}[outcome.Rank()], outcome)
}

// clean returns a value as one visible line. It cuts nothing: an approver must see all.
func clean(value any) safe {
	switch v := value.(type) {
	case safe:
		return v
	case rules.Set:
		return clean(strings.Join(v, ", "))
	case []string:
		return clean(strings.Join(v, ", "))
	}
	return safe(report.Visible(fmt.Sprint(value)))
}

func (p *printer) write(text string) {
	p.used = true
	if p.failure == nil {
		_, p.failure = io.WriteString(p.w, text)
	}
}

// Write lets the printer take text that is safe already.
func (p *printer) Write(text []byte) (int, error) {
	p.write(string(text))
	return len(text), p.failure
}

// line prints one line. Its arguments, other than numbers, are cleaned.
func (p *printer) line(format string, args ...any) {
	for i, arg := range args {
		if _, isText := arg.(fmt.Stringer); isText ||
			!reflect.ValueOf(arg).CanInt() && !reflect.ValueOf(arg).CanUint() && !reflect.ValueOf(arg).CanFloat() {
			args[i] = clean(arg)
		}
	}
	p.write(fmt.Sprintf(format, args...) + "\n")
}

// note and warn print a line that is no part of a command's result.
func (p *printer) note(format string, args ...any) { p.remark("Note:", format, args) }
func (p *printer) warn(format string, args ...any) { p.remark("Warning:", format, args) }

func (p *printer) remark(label, format string, args []any) {
	p.line("%s "+format, append([]any{p.paint(yellow, label)}, args...)...)
}

// paragraph leaves a blank line, unless nothing has been printed.
func (p *printer) paragraph() {
	if p.used {
		p.write("\n")
	}
}

// item prints a sentence after a mark.
func (p *printer) item(t tone, mark, text string) {
	p.hang("  "+p.paint(t, mark)+" ", safe(strings.Repeat(" ", len(mark)+3)), clean(text))
}

// hang prints text after a start. On a terminal, what does not fit goes on after an indent of the same width.
func (p *printer) hang(start, indent, text safe) {
	if room := p.width - lipgloss.Width(string(indent)); 2*room > p.width {
		text = safe(strings.ReplaceAll(lipgloss.Wrap(string(text), room, ""), "\n", "\n"+string(indent)))
	}
	p.line("%s%s", start, text)
}

// relay prints a program's output: unchanged into a pipe, and as plain text on a terminal.
func (p *printer) relay(text string) {
	if !p.terminal {
		p.write(text)
		return
	}
	for line := range strings.Lines(text) {
		p.line("%s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "  "))
	}
}
