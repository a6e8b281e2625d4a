package simview

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"purser/core/cli/console"
	"purser/core/sim"
)

// Text returns the report as text for a terminal. It shows only the first rows of long tables.
func Text(r *sim.Report) string {
	const maxRows, maxUsers = 10, 5
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", console.Printable(r.Input.Source), period(r))
	overview(r).print(&out, len(measures()))
	for _, g := range []grouping{bySize, byRunTime, byQueue} {
		g.table(r).print(&out, 2*maxRows)
	}
	byUser.table(r).print(&out, maxRows)
	if r.Change != nil {
		fmt.Fprintf(&out, "\n%s\n", strings.Replace(changeSummary(r.Change), ". ", ".\n", 1))
		userChangeTable("Who gains", r.Change.Gains).print(&out, maxUsers)
		userChangeTable("Who loses", r.Change.Losses).print(&out, maxUsers)
	}
	if all := notes(r); len(all) > 0 {
		fmt.Fprintf(&out, "\n%s\n", strings.Join(all, "\n"))
	}
	return out.String()
}

// print writes the table in aligned columns, with at most maxRows rows.
func (t table) print(out *strings.Builder, maxRows int) {
	if len(t.rows) == 0 {
		return
	}
	rows := append([][]cell{cells(t.header...)}, t.rows[:min(len(t.rows), maxRows)]...)
	widths := make([]int, len(t.header))
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(c.text))
		}
	}
	out.WriteString("\n")
	for _, row := range rows {
		fmt.Fprintf(out, "%-*s", widths[0], row[0].text)
		for i, c := range row[1:] {
			fmt.Fprintf(out, "  %*s", widths[i+1], c.text)
		}
		out.WriteString("\n")
	}
	if len(t.rows) > maxRows {
		fmt.Fprintf(out, "and %d more, which --json and --html list\n", len(t.rows)-maxRows)
	}
}
