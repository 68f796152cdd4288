package main

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
)

// columnGap parts the columns of a table that has no borders.
const columnGap = 2

// list prints a table or, without rows, a sentence.
func (p *printer) list(headings []string, rows [][]any, none string) {
	if len(rows) == 0 {
		p.line("%s", none)
	} else {
		p.table(headings, rows)
	}
}

// table prints rows under headings. Without headings it only lines the columns up.
func (p *printer) table(headings []string, rows [][]any) {
	cells := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			cells[i] = append(cells[i], string(clean(cell)))
		}
	}
	if p.terminal && headings != nil {
		p.drawTable(headings, cells)
		return
	}
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if headings != nil {
		fmt.Fprintln(aligned, strings.Join(headings, "\t"))
	}
	for _, row := range cells {
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	aligned.Flush()
	p.writeTrimmed(text.String())
}

// writeTrimmed prints lines without the spaces that pad their ends.
func (p *printer) writeTrimmed(text string) {
	for line := range strings.Lines(text) {
		p.write(strings.TrimRight(line, " \n") + "\n")
	}
}

// drawTable boxes a table if the terminal has room, and otherwise drops the
// borders and wraps the cells. It never splits an id, which people copy.
func (p *printer) drawTable(headings []string, cells [][]string) {
	padded := func(left, right int) table.StyleFunc {
		return func(row, _ int) lipgloss.Style {
			return lipgloss.NewStyle().PaddingLeft(left).PaddingRight(right).Bold(p.colour && row == table.HeaderRow)
		}
	}
	drawn := table.New().Border(lipgloss.RoundedBorder()).Headers(headings...).Rows(cells...).StyleFunc(padded(1, 1)).String()
	if p.width > 0 && lipgloss.Width(drawn) > p.width {
		if !wrapCells(headings, cells, p.width-columnGap*(len(headings)-1)) {
			p.printBlocks(headings, cells)
			return
		}
		drawn = table.New().
			BorderTop(false).
			BorderBottom(false).
			BorderLeft(false).
			BorderRight(false).
			BorderHeader(false).
			BorderColumn(false).
			Headers(headings...).
			Rows(cells...).
			StyleFunc(padded(0, columnGap)).
			String()
	}
	p.writeTrimmed(drawn)
}

// printBlocks prints each row as a block, with a line for each column.
func (p *printer) printBlocks(headings []string, cells [][]string) {
	for i, row := range cells {
		if i > 0 {
			p.line("")
		}
		var block [][]any
		for column, cell := range row {
			block = append(block, []any{p.paint(bold, headings[column]), safe(cell)})
		}
		p.table(nil, block)
	}
}

// wrapCells narrows the columns with the most slack until all fit the room.
// If their longest words alone would not, it leaves the cells as they are and returns false.
func wrapCells(headings []string, cells [][]string, room int) bool {
	least, slack := make([]int, len(headings)), make([]int, len(headings))
	for column, heading := range headings {
		least[column] = lipgloss.Width(heading)
		widest := least[column]
		for _, row := range cells {
			if column < len(row) {
				widest = max(widest, lipgloss.Width(row[column]))
				least[column] = max(least[column], lipgloss.Width(strings.ReplaceAll(row[column], " ", "\n")))
			}
		}
		slack[column] = widest - least[column]
		room -= least[column]
	}
	if room < 0 {
		return false
	}
	for column := range slack {
		slack[column] = min(slack[column], room)
	}
	for _, spare := range slack {
		room -= spare
	}
	for ; room < 0; room++ {
		slack[slices.Index(slack, slices.Max(slack))]--
	}
	for _, row := range cells {
		for column, cell := range row {
			row[column] = wrapAtSpaces(cell, least[column]+slack[column])
		}
	}
	return true
}

// wrapAtSpaces differs from lipgloss.Wrap in that a hyphen is no place to break.
func wrapAtSpaces(text string, width int) string {
	words := strings.Split(text, " ")
	lines := []string{words[0]}
	for _, word := range words[1:] {
		if longer := lines[len(lines)-1] + " " + word; lipgloss.Width(longer) <= width {
			lines[len(lines)-1] = longer
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}
