// Package simview shows the report of a simulation, as text or as a page.
package simview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/sim"
)

// arrow stands between a figure of the baseline and that of the other trial.
const arrow = " -> "

// cell is printable text.
type cell struct {
	text string
	// verdict is "better", "worse" or empty.
	verdict string
}

// table has a name in its first column, and figures in the others.
type table struct {
	title  string
	header []string
	rows   [][]cell
}

func cells(texts ...string) (row []cell) {
	for _, text := range texts {
		row = append(row, cell{text: console.Printable(text)})
	}
	return row
}

// count parts the thousands.
func count(x float64) string {
	text := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func jobs(n int) string {
	if n == 1 {
		return "1 job"
	}
	return count(float64(n)) + " jobs"
}

func duration(seconds float64) string {
	switch {
	case seconds < 59.5:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds < 2*3600:
		return fmt.Sprintf("%.1f min", seconds/60)
	case seconds < 10*model.Day:
		return fmt.Sprintf("%.1f h", seconds/3600)
	}
	return fmt.Sprintf("%.1f d", seconds/model.Day)
}

func percent(part float64) string { return fmt.Sprintf("%.1f%%", 100*part) }

func decimal(x float64) string { return fmt.Sprintf("%.1f", x) }

// Which way a figure should go.
const (
	lower   = -1
	neither = 0
	higher  = 1
)

func change(before, after float64, good int) cell {
	c := cell{text: "-"}
	if before > 0 {
		c.text = fmt.Sprintf("%+.0f%%", 100*(after/before-1))
	}
	switch {
	case before == after || math.Abs(after/before-1) < 0.005:
		c.text = "0%"
	case cmp.Compare(after, before) == good:
		c.verdict = "better"
	case good != neither:
		c.verdict = "worse"
	}
	return c
}

// measure is one figure of a whole trial.
type measure struct {
	name   string
	of     func(*sim.Summary) float64
	format func(float64) string
	good   int
	// headline figures have a card on the page. Rare ones are left out when they are zero.
	headline, rare bool
}

func measures() []measure {
	type trial = *sim.Summary
	return []measure{
		{"Nodes", func(s trial) float64 { return float64(s.Nodes) }, count, neither, false, false},
		{"Cores", func(s trial) float64 { return float64(s.Cores) }, count, neither, false, false},
		{"Jobs that ran", func(s trial) float64 { return float64(s.Jobs) }, count, higher, false, false},
		{"Jobs that did not", func(s trial) float64 { return float64(lost(s.NotRun)) }, count, lower, false, true},
		{"Cut short by their walltime", func(s trial) float64 { return float64(s.CutShort) }, count, lower, false, true},
		{"Preemptions", func(s trial) float64 { return float64(s.Preemptions) }, count, neither, false, true},
		{"Time to the last end", func(s trial) float64 { return float64(s.End - s.Begin) }, duration, lower, false, false},
		{"Utilisation", func(s trial) float64 { return s.Utilization }, percent, neither, true, false},
		{"Mean wait", func(s trial) float64 { return s.MeanWait }, duration, lower, true, false},
		{"Median wait", func(s trial) float64 { return s.MedianWait }, duration, lower, false, false},
		{"95th percentile of waits", func(s trial) float64 { return s.P95Wait }, duration, lower, false, false},
		{"Longest wait", func(s trial) float64 { return s.MaxWait }, duration, lower, true, false},
		{"Mean bounded slowdown", func(s trial) float64 { return s.MeanSlowdown }, decimal, lower, true, false},
	}
}

func lost(losses []sim.Loss) (n int) {
	for _, loss := range losses {
		n += loss.Jobs
	}
	return n
}

// trials has the baseline first, if there is one.
func trials(r *sim.Report) []*sim.Summary {
	if r.Baseline == nil {
		return []*sim.Summary{&r.Summary}
	}
	return []*sim.Summary{r.Baseline, &r.Summary}
}

func period(r *sim.Report) string {
	const layout = "2006-01-02 15:04"
	return fmt.Sprintf("%s, from %s to %s", jobs(r.Input.Jobs), time.Unix(r.Begin, 0).Format(layout), time.Unix(r.End, 0).Format(layout))
}

func overview(r *sim.Report) table {
	t := table{title: "Overall", header: []string{"Policy"}}
	for _, s := range trials(r) {
		t.header = append(t.header, console.Printable(s.Policy))
	}
	for _, m := range measures() {
		row := cells(m.name)
		for _, s := range trials(r) {
			row = append(row, cell{text: m.format(m.of(s))})
		}
		if r.Baseline != nil {
			row = append(row, change(m.of(r.Baseline), m.of(&r.Summary), m.good))
		}
		if !m.rare || m.of(trials(r)[0])+m.of(&r.Summary) > 0 {
			t.rows = append(t.rows, row)
		}
	}
	if r.Baseline != nil {
		t.header = append(t.header, "Change")
	}
	return t
}

// grouping is one way to part the jobs.
type grouping struct {
	name string
	of   func(*sim.Summary) []sim.Group
}

var (
	byUser    = grouping{"User", func(s *sim.Summary) []sim.Group { return s.ByUser }}
	byQueue   = grouping{"Queue", func(s *sim.Summary) []sim.Group { return s.ByQueue }}
	bySize    = grouping{"Cores", func(s *sim.Summary) []sim.Group { return s.BySize }}
	byRunTime = grouping{"Run time", func(s *sim.Summary) []sim.Group { return s.ByRunTime }}
	byWait    = grouping{"Wait", func(s *sim.Summary) []sim.Group { return s.ByWait }}
)

// line is a group's figures in each trial. They are zero where it has no job.
type line struct {
	name    string
	order   int
	figures []sim.Figures
}

func (g grouping) lines(r *sim.Report) (lines []line) {
	all, places := trials(r), map[string]int{}
	for i, s := range all {
		for _, group := range g.of(s) {
			if _, known := places[group.Name]; !known {
				places[group.Name], lines = len(lines), append(lines, line{group.Name, group.Order, make([]sim.Figures, len(all))})
			}
			lines[places[group.Name]].figures[i] = group.Figures
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.order - b.order })
	return lines
}

func (g grouping) table(r *sim.Report) table {
	t := table{title: g.name, header: []string{g.name, "Jobs", "Core hours", "Mean wait", "Longest wait", "Slowdown"}}
	if r.Baseline != nil {
		t.header = []string{g.name, "Jobs", "Mean wait", "Change", "Longest wait", "Slowdown"}
	}
	for _, l := range g.lines(r) {
		f := l.figures[0]
		if r.Baseline == nil {
			t.rows = append(t.rows, cells(l.name, count(float64(f.Jobs)), count(f.CoreHours), duration(f.MeanWait), duration(f.MaxWait), decimal(f.MeanSlowdown)))
			continue
		}
		next := l.figures[1]
		pair := func(format func(float64) string, before, after float64) cell {
			texts := []string{format(before), format(after)}
			for i := range texts {
				if l.figures[i].Jobs == 0 {
					texts[i] = "-"
				}
			}
			return cell{text: strings.Join(slices.Compact(texts), arrow)}
		}
		shift := change(f.MeanWait, next.MeanWait, lower)
		if f.Jobs == 0 || next.Jobs == 0 {
			shift = cell{text: "-"}
		}
		t.rows = append(t.rows, append(cells(l.name), pair(count, float64(f.Jobs), float64(next.Jobs)), pair(duration, f.MeanWait, next.MeanWait), shift,
			pair(duration, f.MaxWait, next.MaxWait), pair(decimal, f.MeanSlowdown, next.MeanSlowdown)))
	}
	return t
}

func shifts(title string, all []sim.Shift) table {
	t := table{title: title, header: []string{title, "Jobs", "Mean wait", "Change"}}
	for _, s := range all {
		t.rows = append(t.rows, append(cells(s.User, count(float64(s.Jobs)), duration(s.Before)+arrow+duration(s.After)), change(s.Before, s.After, lower)))
	}
	return t
}

func verdict(c *sim.Change) string {
	return fmt.Sprintf("%s would start sooner, %s later and %s within a minute of the same time. The mean wait falls for %s and rises for %s.",
		jobs(c.Sooner), count(float64(c.Later)), count(float64(c.Same)), model.Plural(len(c.Gains), "user"), count(float64(len(c.Losses))))
}

// remarks is all that the reader must know in order to trust the figures.
func remarks(r *sim.Report) (all []string) {
	const mostCauses = 8
	addLosses := func(prefix string, losses []sim.Loss) {
		for _, loss := range losses[:min(len(losses), mostCauses)] {
			all = append(all, fmt.Sprintf("%s%s: %s (first: %s)", prefix, jobs(loss.Jobs), loss.Cause, loss.First))
		}
		if len(losses) > mostCauses {
			all = append(all, fmt.Sprintf("%s%s for other causes, which --json lists", prefix, jobs(lost(losses[mostCauses:]))))
		}
	}
	addLosses("Dropped from the input, ", r.Input.Dropped)
	for _, note := range r.Input.Notes {
		all = append(all, strings.ToUpper(note[:1])+note[1:])
	}
	if r.Input.MeanWait != nil {
		all = append(all, "The mean wait that the input records is "+duration(*r.Input.MeanWait))
	}
	for _, s := range trials(r) {
		addLosses("Under "+s.Policy+", ", s.NotRun)
		for _, note := range s.Notes {
			all = append(all, "Under "+s.Policy+", "+note)
		}
	}
	for i := range all {
		all[i] = console.Printable(all[i]) + "."
	}
	return all
}
