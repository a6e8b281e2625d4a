package simview

import (
	_ "embed" // For the style.
	"fmt"
	"html"
	"strings"

	"purser/core/cli/console"
	"purser/core/sim"
)

//go:embed page.css
var style string

// page builds the HTML of a report. It does not use html/template, which would slow the start of every command.
type page struct {
	strings.Builder
	*sim.Report
}

// add appends formatted HTML. It escapes every string among the values.
func (p *page) add(format string, values ...any) {
	for i, value := range values {
		if text, isText := value.(string); isText {
			values[i] = strings.ReplaceAll(html.EscapeString(console.Printable(text)), " -&gt; ", " → ")
		}
	}
	fmt.Fprintf(&p.Builder, format, values...)
}

// Page returns the report as a complete HTML document, which has no script and loads nothing.
func Page(r *sim.Report) string {
	p := &page{Report: r}
	p.add(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Simulation: %s</title><style>`, r.Input.Source)
	p.WriteString(style)
	p.add(`</style></head><body><header><div><p class="brand">Purser simulation</p><h1>%s</h1><p>%s</p></div>`+
		`<ul class="legend">`, r.Input.Source, period(r))
	for i, s := range summaries(r) {
		p.add(`<li class="%s">%s</li>`, p.seriesClass(i), s.Policy)
	}
	p.add("</ul></header>\n<main>")
	p.cards()
	p.charts()
	if r.Change != nil {
		p.add(`<h2>Who gains and who loses</h2><p>%s</p><div class="grid">`, changeSummary(r.Change))
		p.table(userChangeTable("Who gains", r.Change.Gains))
		p.table(userChangeTable("Who loses", r.Change.Losses))
		p.add("</div>\n")
	}
	p.add(`<h2>Figures</h2><div class="grid wide">`)
	for _, t := range []table{overview(r), byUser.table(r), bySize.table(r), byRunTime.table(r), byQueue.table(r)} {
		p.table(t)
	}
	p.add("</div>\n<h2>Notes</h2><ul>")
	const slowdownNote = "Bounded slowdown is a job's wait plus its run time, divided by its run time. " +
		"The divisor is at least ten seconds, and the result is at least 1."
	for _, note := range append(notes(r), slowdownNote) {
		p.add("<li>%s</li>", note)
	}
	p.add("</ul></main></body></html>\n")
	return p.String()
}

// seriesClass returns the CSS class that colours the replay at an index of summaries.
func (p *page) seriesClass(index int) string {
	if p.Baseline != nil && index == 0 {
		return "baseline"
	}
	return "subject"
}

// cards writes the headline figures, and a warning if some jobs did not run.
func (p *page) cards() {
	p.add(`<div class="cards">`)
	for _, m := range measures() {
		if !m.headline {
			continue
		}
		p.add(`<section><h3>%s</h3><strong>%s</strong>`, m.name, m.format(m.value(&p.Summary)))
		if p.Baseline != nil {
			change := changeCell(m.value(p.Baseline), m.value(&p.Summary), m.good)
			p.add(`<p><b class="%s">%s</b> from %s</p>`, change.verdict, change.text, m.format(m.value(p.Baseline)))
		}
		p.add("</section>")
	}
	p.add("</div>\n")
	for _, s := range summaries(p.Report) {
		if n := totalJobs(s.NotRun); n > 0 {
			p.add(`<p class="warning">Under %s, the figures leave out %s that did not run. The notes say why.</p>`,
				s.Policy, formatJobs(n))
		}
	}
}

func (p *page) table(t table) {
	if len(t.rows) == 0 {
		return
	}
	p.add(`<section class="table" tabindex="0" aria-label="%s"><table><thead><tr>`, t.title)
	for _, name := range t.header {
		p.add(`<th scope="col">%s</th>`, name)
	}
	p.add("</tr></thead><tbody>")
	for _, row := range t.rows {
		p.add(`<tr><th scope="row">%s</th>`, row[0].text)
		for _, c := range row[1:] {
			p.add(`<td class="%s">%s</td>`, c.verdict, c.text)
		}
		p.add("</tr>\n")
	}
	p.add("</tbody></table></section>")
}
