package simview

import (
	"fmt"
	"math"
	"slices"

	"purser/core/model"
	"purser/core/sim"
)

// These are the size of a chart and the edges of its plot area, in SVG units.
const (
	width, height = 560.0, 220.0
	left, right   = 50.0, width - 10
	top, bottom   = 10.0, height - 26
)

// charts writes all the charts of the page.
func (p *page) charts() {
	unit, suffix := p.waitUnit()
	percentBusy := func(s *sim.Summary, busy, _ float64) float64 { return 100 * busy / float64(max(s.Cores, 1)) }
	jobsWaiting := func(_ *sim.Summary, _, waiting float64) float64 { return waiting }
	meanWait := func(_ *sim.Summary, f sim.Figures) float64 { return f.MeanWait / unit }
	meanSlowdown := func(_ *sim.Summary, f sim.Figures) float64 { return f.MeanSlowdown }
	percentOfJobs := func(s *sim.Summary, f sim.Figures) float64 {
		return 100 * float64(f.Jobs) / float64(max(s.Jobs, 1))
	}

	p.add(`<div class="grid">`)
	p.timeChart("Cores in use", "%", percentBusy)
	p.timeChart("Jobs waiting", "", jobsWaiting)
	p.barChart("Mean wait, by cores", suffix, bySize, meanWait)
	p.barChart("Mean wait, by run time", suffix, byRunTime, meanWait)
	p.barChart("Mean bounded slowdown, by cores", "", bySize, meanSlowdown)
	p.barChart("Jobs, by how long they waited", "%", byWait, percentOfJobs)
	p.add("</div>\n")
}

// waitUnit chooses the unit in which the charts show waits.
func (p *page) waitUnit() (seconds float64, suffix string) {
	longest := max(p.MeanWait, summaries(p.Report)[0].MeanWait)
	switch {
	case longest >= 3600:
		return 3600, " h"
	case longest >= 60:
		return 60, " min"
	}
	return 1, " s"
}

// beginChart writes a chart's title and a scale of round numbers. It returns a function that maps a value to its y
// coordinate.
func (p *page) beginChart(title, suffix string, series [][]float64) (y func(float64) float64) {
	const steps, rounding = 5, 1e-9
	most := slices.Max(append(slices.Concat(series...), 0))
	if most < 0.01 {
		most = 1
	}
	step := math.Pow(10, math.Floor(math.Log10(most/steps)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor*steps >= most*(1-rounding) {
			step *= factor
			break
		}
	}
	lines := math.Ceil(most/step - rounding)
	y = func(value float64) float64 { return bottom - (bottom-top)*value/(lines*step) }
	p.add(`<section><h3>%s</h3><svg viewBox="0 0 %g %g" role="img" aria-label="%s">`, title, width, height, title)
	for i := 0.0; i <= lines; i++ {
		value := i * step
		p.add(`<line x1="%g" x2="%g" y1="%.1f" y2="%.1[3]f"/><text x="%g" y="%.1f" text-anchor="end">%s</text>`,
			left, right, y(value), left-6, y(value)+4, formatShort(value)+suffix)
	}
	return y
}

// label writes a label below the x axis.
func (p *page) label(x float64, anchor, text string) {
	p.add(`<text x="%.1f" y="%g" text-anchor="%s">%s</text>`, x, bottom+18, anchor, text)
}

// timeChart writes a chart of the load over time, as means over equal intervals.
func (p *page) timeChart(title, suffix string, value func(s *sim.Summary, busy, waiting float64) float64) {
	const intervals, labels = 100, 4
	all := summaries(p.Report)
	begin := model.Time(0).Plus(p.Begin)
	span := model.Time(0).Plus(max(p.End, all[0].End)+1) - begin
	series := make([][]float64, len(all))
	for i, s := range all {
		for k := range model.Time(intervals) {
			window := model.Window{Start: begin + span*k/intervals, End: begin + span*(k+1)/intervals}
			busy, waiting := sim.MeanLoad(s.Load, window)
			series[i] = append(series[i], value(s, busy, waiting))
		}
	}
	y := p.beginChart(title, suffix, series)
	for i, values := range series {
		var points []byte
		for k, v := range values {
			points = fmt.Appendf(points, "%.1f,%.1f ", left+(right-left)*float64(k)/(intervals-1), y(v))
		}
		p.add(`<g class="%s"><polygon points="%s%g,%g %g,%g"/><polyline points="%[2]s"/></g>`,
			p.seriesClass(i), string(points), right, bottom, left, bottom)
	}
	layout := "2 Jan 2006"
	if seconds := int64(span / 1000); seconds < 600 {
		layout = "15:04:05"
	} else if seconds < model.Week {
		layout = "Mon 15:04"
	}
	for k, anchor := range [labels + 1]string{"start", "middle", "middle", "middle", "end"} {
		at := begin + span*model.Time(k)/labels
		p.label(left+(right-left)*float64(k)/labels, anchor, at.Local().Format(layout))
	}
	p.add("</svg></section>\n")
}

// barChart writes a chart with a bar for each group of jobs in each replay.
func (p *page) barChart(title, suffix string, g grouping, value func(*sim.Summary, sim.Figures) float64) {
	const maxBarWidth, maxLabels = 26, 9
	all := summaries(p.Report)
	rows := g.rows(p.Report)
	series := make([][]float64, len(all))
	for i, s := range all {
		for _, row := range rows {
			series[i] = append(series[i], value(s, row.figures[i]))
		}
	}
	y := p.beginChart(title, suffix, series)
	groupWidth := (right - left) / float64(max(len(rows), 1))
	barWidth := min(maxBarWidth, 0.75*groupWidth/float64(len(all)))
	labelEvery := (len(rows) + maxLabels - 1) / maxLabels
	for k, row := range rows {
		middle := left + groupWidth*(float64(k)+0.5)
		for i, s := range all {
			v := series[i][k]
			x := middle + barWidth*(float64(i)-float64(len(all))/2) + 1
			p.add(`<rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="2"><title>%s: %s</title></rect>`,
				p.seriesClass(i), x, y(v), barWidth-2, bottom-y(v), s.Policy, formatShort(v)+suffix)
		}
		if k%labelEvery == 0 {
			p.label(middle, "middle", row.name)
		}
	}
	p.add("</svg></section>\n")
}
