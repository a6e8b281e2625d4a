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

// page is HTML in the making. A template would cost every command its start-up.
type page struct {
	strings.Builder
	*sim.Report
}

// add escapes every string among the values.
func (p *page) add(format string, values ...any) {
	for i, value := range values {
		if text, isText := value.(string); isText {
			values[i] = strings.ReplaceAll(html.EscapeString(console.Printable(text)), " -&gt; ", " → ")
		}
	}
	fmt.Fprintf(&p.Builder, format, values...)
}

// Page is a whole document, which has no script and loads nothing.
func Page(r *sim.Report) string {
	p := &page{Report: r}
	p.add(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Simulation: %s</title><style>`, r.Input.Source)
	p.WriteString(style)
	p.add(`</style></head><body><header><div><p class="brand">Purser simulation</p><h1>%s</h1><p>%s</p></div><ul class="legend">`, r.Input.Source, period(r))
	for i, s := range trials(r) {
		p.add(`<li class="%s">%s</li>`, p.series(i), s.Policy)
	}
	p.add("</ul></header>\n<main>")
	p.cards()
	p.charts()
	if r.Change != nil {
		p.add(`<h2>Who gains and who loses</h2><p>%s</p><div class="grid">`, verdict(r.Change))
		p.table(shifts("Who gains", r.Change.Gains))
		p.table(shifts("Who loses", r.Change.Losses))
		p.add("</div>\n")
	}
	p.add(`<h2>Figures</h2><div class="grid wide">`)
	for _, t := range []table{overview(r), byUser.table(r), bySize.table(r), byRunTime.table(r), byQueue.table(r)} {
		p.table(t)
	}
	p.add("</div>\n<h2>Notes</h2><ul>")
	for _, remark := range append(remarks(r), "Bounded slowdown is a job's time from submission to end over its run time, or over ten seconds if it ran for less, and at least 1.") {
		p.add("<li>%s</li>", remark)
	}
	p.add("</ul></main></body></html>\n")
	return p.String()
}

// series is the class that gives a trial its colour.
func (p *page) series(trial int) string {
	if p.Baseline != nil && trial == 0 {
		return "baseline"
	}
	return "subject"
}

func (p *page) cards() {
	p.add(`<div class="cards">`)
	for _, m := range measures() {
		if !m.headline {
			continue
		}
		p.add(`<section><h3>%s</h3><strong>%s</strong>`, m.name, m.format(m.of(&p.Summary)))
		if p.Baseline != nil {
			shift := change(m.of(p.Baseline), m.of(&p.Summary), m.good)
			p.add(`<p><b class="%s">%s</b> from %s</p>`, shift.verdict, shift.text, m.format(m.of(p.Baseline)))
		}
		p.add("</section>")
	}
	p.add("</div>\n")
	for _, s := range trials(p.Report) {
		if n := lost(s.NotRun); n > 0 {
			p.add(`<p class="warning">Under %s, the figures leave out %s that did not run. The notes say why.</p>`, s.Policy, jobs(n))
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
