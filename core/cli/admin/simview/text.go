package simview

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"purser/core/cli/console"
	"purser/core/sim"
)

// Text is for a terminal, and has only the first rows of long tables.
func Text(r *sim.Report) string {
	const mostRows, mostShifts = 10, 5
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", console.Printable(r.Input.Source), period(r))
	overview(r).print(&out, len(measures()))
	for _, g := range []grouping{bySize, byRunTime, byQueue} {
		g.table(r).print(&out, 2*mostRows)
	}
	byUser.table(r).print(&out, mostRows)
	if r.Change != nil {
		fmt.Fprintf(&out, "\n%s\n", strings.Replace(verdict(r.Change), ". ", ".\n", 1))
		shifts("Who gains", r.Change.Gains).print(&out, mostShifts)
		shifts("Who loses", r.Change.Losses).print(&out, mostShifts)
	}
	if all := remarks(r); len(all) > 0 {
		fmt.Fprintf(&out, "\n%s\n", strings.Join(all, "\n"))
	}
	return out.String()
}

func (t table) print(out *strings.Builder, most int) {
	if len(t.rows) == 0 {
		return
	}
	rows, widths := append([][]cell{cells(t.header...)}, t.rows[:min(len(t.rows), most)]...), make([]int, len(t.header))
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
	if len(t.rows) > most {
		fmt.Fprintf(out, "and %d more, which --json and --html list\n", len(t.rows)-most)
	}
}
