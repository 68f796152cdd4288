package report

import (
	"fmt"
	"sort"
	"strings"

	"github.com/scopememory/scopememory/internal/base/wording"
)

// maxMarkdownRows bounds one list, however much room there is: nobody reads more in a pull request.
const maxMarkdownRows = 200

// MinMarkdownBytes is the least limit that holds the verdict and the totals of any check.
const MinMarkdownBytes = 4000

// Markdown renders a check in at most limit bytes, by cutting the longest lists
// from their ends. It always keeps the verdict and the totals.
// A limit of 0 means none.
func Markdown(c *Check, limit int) string {
	sections := c.Sections()
	render := func(rows int) string {
		var out strings.Builder
		fmt.Fprintf(
			&out,
			"## Check %s\n\nBranch %s at %s, merged with main at %s.\n",
			c.Verdict(),
			Code(c.Branch),
			Code(wording.Short(c.Head)),
			Code(wording.Short(c.Base)),
		)
		for _, section := range sections {
			writeMarkdownSection(&out, section, rows)
		}
		return out.String()
	}
	if whole := render(maxMarkdownRows); limit == 0 || len(whole) <= limit {
		return whole
	}
	return render(sort.Search(maxMarkdownRows, func(rows int) bool { return len(render(rows+1)) > limit }))
}

// MarkdownSection renders one section, with at most some rows in each list.
func MarkdownSection(section Section, rows int) string {
	var out strings.Builder
	writeMarkdownSection(&out, section, rows)
	return out.String()
}

func writeMarkdownSection(out *strings.Builder, section Section, rows int) {
	fmt.Fprintf(out, "\n### %s: %s\n", section.Title, section.Summary)
	if len(section.Notes) > 0 {
		fmt.Fprintf(out, "\n%s\n", strings.Join(section.Notes, " "))
	}
	for _, list := range section.Lists {
		writeMarkdownList(out, list.Cut(rows))
	}
}

func writeMarkdownList(out *strings.Builder, list List) {
	if list.Title != "" {
		fmt.Fprintf(out, "\n**%s**\n", list.Title)
	}
	if len(list.Rows) > 0 {
		out.WriteByte('\n')
	}
	if len(list.Rows) > 0 && list.Header != nil {
		fmt.Fprintf(out, "| %s |\n|%s\n", strings.Join(list.Header, " | "), strings.Repeat("---|", len(list.Header)))
	}
	for _, row := range list.Rows {
		if list.Header == nil {
			fmt.Fprintf(out, "- %s\n", Prose(row[0]))
			continue
		}
		for _, cell := range row {
			fmt.Fprintf(out, "| %s ", Prose(cell))
		}
		out.WriteString("|\n")
	}
	if list.Omitted > 0 {
		fmt.Fprintf(out, "\n%d more not shown.\n", list.Omitted)
	}
}
