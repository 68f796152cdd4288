package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/scopememory/scopememory/internal/base/wording"
)

// Text renders reports for people at a terminal, or for a log.
type Text struct {
	Out io.Writer
	// Rows bounds each list.
	Rows int
	// Table draws a table whose cells are safe to print. Nil gives plain columns.
	Table func(header []string, rows [][]string)
}

// Check writes a whole check, with its verdict last.
func (t Text) Check(c *Check) {
	fmt.Fprintf(t.Out, "Branch %s at %s, merged with main at %s\n\n", Line(c.Branch), wording.Short(c.Head), wording.Short(c.Base))
	for _, section := range c.Sections() {
		t.Section(section)
		fmt.Fprintln(t.Out)
	}
	fmt.Fprintln(t.Out, "Check", c.Verdict())
}

// Section writes one part of a report.
func (t Text) Section(section Section) {
	fmt.Fprintf(t.Out, "%s: %s\n", section.Title, section.Summary)
	for _, note := range section.Notes {
		fmt.Fprintln(t.Out, note)
	}
	for _, list := range section.Lists {
		t.list(list.Cut(t.Rows))
	}
}

func (t Text) list(list List) {
	if list.Title != "" {
		fmt.Fprintf(t.Out, "\n%s\n", list.Title)
	}
	rows := make([][]string, len(list.Rows))
	for i, row := range list.Rows {
		for _, cell := range row {
			rows[i] = append(rows[i], Line(cell))
		}
	}
	switch {
	case list.Header == nil:
		for _, row := range rows {
			fmt.Fprintf(t.Out, "  - %s\n", row[0])
		}
	case t.Table != nil:
		t.Table(list.Header, rows)
	default:
		columns := tabwriter.NewWriter(t.Out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(columns, strings.ToUpper(strings.Join(list.Header, "\t")))
		for _, row := range rows {
			fmt.Fprintln(columns, strings.Join(row, "\t"))
		}
		columns.Flush()
	}
	if list.Omitted > 0 {
		fmt.Fprintf(t.Out, "  … and %d more\n", list.Omitted)
	}
}
