package simview

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"purser/core/model"
	"purser/core/sim"
)

// A chart's size, and the edges of its plot.
const (
	width, height = 560.0, 220.0
	left, right   = 50.0, width - 10
	top, bottom   = 10.0, height - 26
)

func (p *page) charts() {
	p.add(`<div class="grid">`)
	p.timeChart("Cores in use", "%", func(s *sim.Summary, busy, _ float64) float64 { return 100 * busy / float64(max(s.Cores, 1)) })
	p.timeChart("Jobs waiting", "", func(_ *sim.Summary, _, waiting float64) float64 { return waiting })
	unit, suffix := p.waitUnit()
	meanWait := func(_ *sim.Summary, f sim.Figures) float64 { return f.MeanWait / unit }
	p.barChart("Mean wait, by cores", suffix, bySize, meanWait)
	p.barChart("Mean wait, by run time", suffix, byRunTime, meanWait)
	p.barChart("Mean bounded slowdown, by cores", "", bySize, func(_ *sim.Summary, f sim.Figures) float64 { return f.MeanSlowdown })
	p.barChart("Jobs, by how long they waited", "%", byWait, func(s *sim.Summary, f sim.Figures) float64 { return 100 * float64(f.Jobs) / float64(max(s.Jobs, 1)) })
	p.add("</div>\n")
}

func (p *page) waitUnit() (seconds float64, suffix string) {
	switch longest := max(p.MeanWait, trials(p.Report)[0].MeanWait); {
	case longest >= 3600:
		return 3600, " h"
	case longest >= 60:
		return 60, " min"
	}
	return 1, " s"
}

func short(x float64) string {
	if x >= 100 {
		return count(x)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

// frame begins a chart with a scale of round numbers, and gives the height of a value on it.
func (p *page) frame(title, suffix string, series [][]float64) (y func(float64) float64) {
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
		p.add(`<line x1="%g" x2="%g" y1="%.1f" y2="%.1[3]f"/><text x="%g" y="%.1f" text-anchor="end">%s</text>`, left, right, y(i*step), left-6, y(i*step)+4, short(i*step)+suffix)
	}
	return y
}

func (p *page) label(x float64, anchor, text string) {
	p.add(`<text x="%.1f" y="%g" text-anchor="%s">%s</text>`, x, bottom+18, anchor, text)
}

// timeChart shows means over equal stretches of time.
func (p *page) timeChart(title, suffix string, value func(s *sim.Summary, busy, waiting float64) float64) {
	const stretches, labels = 100, 4
	all := trials(p.Report)
	begin := model.Time(0).Plus(p.Begin)
	span := model.Time(0).Plus(max(p.End, all[0].End)+1) - begin
	series := make([][]float64, len(all))
	for i, s := range all {
		for k := range model.Time(stretches) {
			busy, waiting := sim.MeanLoad(s.Load, model.Window{Start: begin + span*k/stretches, End: begin + span*(k+1)/stretches})
			series[i] = append(series[i], value(s, busy, waiting))
		}
	}
	y := p.frame(title, suffix, series)
	for i, values := range series {
		var points []byte
		for k, v := range values {
			points = fmt.Appendf(points, "%.1f,%.1f ", left+(right-left)*float64(k)/(stretches-1), y(v))
		}
		p.add(`<g class="%s"><polygon points="%s%g,%g %g,%g"/><polyline points="%[2]s"/></g>`, p.series(i), string(points), right, bottom, left, bottom)
	}
	layout := "2 Jan 2006"
	if seconds := int64(span / 1000); seconds < 600 {
		layout = "15:04:05"
	} else if seconds < model.Week {
		layout = "Mon 15:04"
	}
	for k, anchor := range [labels + 1]string{"start", "middle", "middle", "middle", "end"} {
		p.label(left+(right-left)*float64(k)/labels, anchor, (begin + span*model.Time(k)/labels).Clock().Format(layout))
	}
	p.add("</svg></section>\n")
}

func (p *page) barChart(title, suffix string, g grouping, value func(*sim.Summary, sim.Figures) float64) {
	const widest, mostLabels = 26, 9
	all, lines := trials(p.Report), g.lines(p.Report)
	series := make([][]float64, len(all))
	for i, s := range all {
		for _, l := range lines {
			series[i] = append(series[i], value(s, l.figures[i]))
		}
	}
	y, room := p.frame(title, suffix, series), (right-left)/float64(max(len(lines), 1))
	thickness := min(widest, 0.75*room/float64(len(all)))
	for k, l := range lines {
		middle := left + room*(float64(k)+0.5)
		for i, s := range all {
			v := series[i][k]
			p.add(`<rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="2"><title>%s: %s</title></rect>`,
				p.series(i), middle+thickness*(float64(i)-float64(len(all))/2)+1, y(v), thickness-2, bottom-y(v), s.Policy, short(v)+suffix)
		}
		if k%((len(lines)+mostLabels-1)/mostLabels) == 0 {
			p.label(middle, "middle", l.name)
		}
	}
	p.add("</svg></section>\n")
}
