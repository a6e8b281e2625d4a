// Package simview shows the report of a simulation, as text or as a page.
package simview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/sim"
)

// arrow separates a figure of the baseline from that of the other replay.
const arrow = " -> "

// cell is one cell of a table. Its text is safe to print on a terminal.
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

// These say in which direction a figure improves. They equal the results of cmp.Compare(after, before).
const (
	lower   = -1
	neither = 0
	higher  = 1
)

// changeCell shows the change from before to after as a percentage. good is the direction that counts as better.
func changeCell(before, after float64, good int) cell {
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

// measure is one figure that describes a whole replay.
type measure struct {
	name   string
	value  func(*sim.Summary) float64
	format func(float64) string
	// good is the direction in which the figure improves: lower, higher or neither.
	good int
	// headline gives the figure a card at the top of the page.
	headline bool
	// omitZero leaves the figure out of the table if it is zero in every replay.
	omitZero bool
}

// measures lists the rows of the overview table.
func measures() []measure {
	return []measure{{
		name: "Nodes", format: formatCount, good: neither,
		value: func(s *sim.Summary) float64 { return float64(s.Nodes) },
	}, {
		name: "Cores", format: formatCount, good: neither,
		value: func(s *sim.Summary) float64 { return float64(s.Cores) },
	}, {
		name: "Jobs that ran", format: formatCount, good: higher,
		value: func(s *sim.Summary) float64 { return float64(s.Jobs) },
	}, {
		name: "Jobs that did not run", format: formatCount, good: lower, omitZero: true,
		value: func(s *sim.Summary) float64 { return float64(totalJobs(s.NotRun)) },
	}, {
		name: "Cut short by their walltime", format: formatCount, good: lower, omitZero: true,
		value: func(s *sim.Summary) float64 { return float64(s.CutShort) },
	}, {
		name: "Preemptions", format: formatCount, good: neither, omitZero: true,
		value: func(s *sim.Summary) float64 { return float64(s.Preemptions) },
	}, {
		name: "Time until the last job ended", format: formatDuration, good: lower,
		value: func(s *sim.Summary) float64 { return float64(s.End - s.Begin) },
	}, {
		name: "Utilisation", format: formatPercent, good: neither, headline: true,
		value: func(s *sim.Summary) float64 { return s.Utilization },
	}, {
		name: "Mean wait", format: formatDuration, good: lower, headline: true,
		value: func(s *sim.Summary) float64 { return s.MeanWait },
	}, {
		name: "Median wait", format: formatDuration, good: lower,
		value: func(s *sim.Summary) float64 { return s.MedianWait },
	}, {
		name: "95th percentile of waits", format: formatDuration, good: lower,
		value: func(s *sim.Summary) float64 { return s.P95Wait },
	}, {
		name: "Longest wait", format: formatDuration, good: lower, headline: true,
		value: func(s *sim.Summary) float64 { return s.MaxWait },
	}, {
		name: "Mean bounded slowdown", format: formatDecimal, good: lower, headline: true,
		value: func(s *sim.Summary) float64 { return s.MeanSlowdown },
	}}
}

func totalJobs(exclusions []sim.Exclusion) (n int) {
	for _, exclusion := range exclusions {
		n += exclusion.Jobs
	}
	return n
}

// summaries returns the summary of each replay, the baseline first if there is one.
func summaries(r *sim.Report) []*sim.Summary {
	if r.Baseline == nil {
		return []*sim.Summary{&r.Summary}
	}
	return []*sim.Summary{r.Baseline, &r.Summary}
}

// period says how many jobs were replayed, and over what time.
func period(r *sim.Report) string {
	const layout = "2006-01-02 15:04"
	begin := time.Unix(r.Begin, 0).Format(layout)
	end := time.Unix(r.End, 0).Format(layout)
	return fmt.Sprintf("%s, from %s to %s", formatJobs(r.Input.Jobs), begin, end)
}

// overview returns the table of overall figures, with a column for each replay.
func overview(r *sim.Report) table {
	t := table{title: "Overall", header: []string{"Policy"}}
	for _, s := range summaries(r) {
		t.header = append(t.header, console.Printable(s.Policy))
	}
	for _, m := range measures() {
		row := cells(m.name)
		for _, s := range summaries(r) {
			row = append(row, cell{text: m.format(m.value(s))})
		}
		if r.Baseline != nil {
			row = append(row, changeCell(m.value(r.Baseline), m.value(&r.Summary), m.good))
		}
		if !m.omitZero || m.value(summaries(r)[0])+m.value(&r.Summary) > 0 {
			t.rows = append(t.rows, row)
		}
	}
	if r.Baseline != nil {
		t.header = append(t.header, "Change")
	}
	return t
}

// grouping is one way to divide the jobs into groups.
type grouping struct {
	name   string
	groups func(*sim.Summary) []sim.Group
}

var (
	byUser    = grouping{"User", func(s *sim.Summary) []sim.Group { return s.ByUser }}
	byQueue   = grouping{"Queue", func(s *sim.Summary) []sim.Group { return s.ByQueue }}
	bySize    = grouping{"Cores", func(s *sim.Summary) []sim.Group { return s.BySize }}
	byRunTime = grouping{"Run time", func(s *sim.Summary) []sim.Group { return s.ByRunTime }}
	byWait    = grouping{"Wait", func(s *sim.Summary) []sim.Group { return s.ByWait }}
)

// groupRow holds a group's figures in each replay. They are zero for a replay in which the group has no job.
type groupRow struct {
	name    string
	order   int
	figures []sim.Figures
}

// rows returns a row for each group that has jobs in either replay.
func (g grouping) rows(r *sim.Report) (rows []groupRow) {
	all := summaries(r)
	indexByName := map[string]int{}
	for i, s := range all {
		for _, group := range g.groups(s) {
			if _, known := indexByName[group.Name]; !known {
				indexByName[group.Name] = len(rows)
				figures := make([]sim.Figures, len(all))
				rows = append(rows, groupRow{name: group.Name, order: group.Order, figures: figures})
			}
			rows[indexByName[group.Name]].figures[i] = group.Figures
		}
	}
	slices.SortStableFunc(rows, func(a, b groupRow) int { return a.order - b.order })
	return rows
}

// table returns the figures of each group, compared with the baseline if there is one.
func (g grouping) table(r *sim.Report) table {
	t := table{title: g.name, header: []string{g.name, "Jobs", "Core hours", "Mean wait", "Longest wait", "Slowdown"}}
	cellsOf := groupRow.singleCells
	if r.Baseline != nil {
		t.header = []string{g.name, "Jobs", "Mean wait", "Change", "Longest wait", "Slowdown"}
		cellsOf = groupRow.comparisonCells
	}
	for _, row := range g.rows(r) {
		t.rows = append(t.rows, cellsOf(row))
	}
	return t
}

// singleCells formats the row for a report on one replay.
func (row groupRow) singleCells() []cell {
	f := row.figures[0]
	return cells(
		row.name,
		formatCount(float64(f.Jobs)),
		formatCount(f.CoreHours),
		formatDuration(f.MeanWait),
		formatDuration(f.MaxWait),
		formatDecimal(f.MeanSlowdown),
	)
}

// comparisonCells formats the row for a report on two replays. A figure that is the same in both is shown once.
func (row groupRow) comparisonCells() []cell {
	before, after := row.figures[0], row.figures[1]
	pair := func(format func(float64) string, from, to float64) cell {
		texts := []string{format(from), format(to)}
		for i := range texts {
			if row.figures[i].Jobs == 0 {
				texts[i] = "-"
			}
		}
		return cell{text: strings.Join(slices.Compact(texts), arrow)}
	}
	waitChange := changeCell(before.MeanWait, after.MeanWait, lower)
	if before.Jobs == 0 || after.Jobs == 0 {
		waitChange = cell{text: "-"}
	}
	return append(
		cells(row.name),
		pair(formatCount, float64(before.Jobs), float64(after.Jobs)),
		pair(formatDuration, before.MeanWait, after.MeanWait),
		waitChange,
		pair(formatDuration, before.MaxWait, after.MaxWait),
		pair(formatDecimal, before.MeanSlowdown, after.MeanSlowdown),
	)
}

// userChangeTable returns a table of how each user's mean wait changes.
func userChangeTable(title string, users []sim.UserChange) table {
	t := table{title: title, header: []string{title, "Jobs", "Mean wait", "Change"}}
	for _, u := range users {
		row := cells(u.User, formatCount(float64(u.Jobs)), formatDuration(u.Before)+arrow+formatDuration(u.After))
		row = append(row, changeCell(u.Before, u.After, lower))
		t.rows = append(t.rows, row)
	}
	return t
}

// changeSummary says in two sentences how many jobs and users gain or lose.
func changeSummary(c *sim.Change) string {
	jobs := fmt.Sprintf("%s would start sooner, %s later and %s within a minute of the same time.",
		formatJobs(c.Sooner), formatCount(float64(c.Later)), formatCount(float64(c.Same)))
	users := fmt.Sprintf("The mean wait falls for %s and rises for %s.",
		model.Plural(len(c.Gains), "user"), formatCount(float64(len(c.Losses))))
	return jobs + " " + users
}

// notes returns the sentences that say what the figures assume or leave out.
func notes(r *sim.Report) (all []string) {
	const mostCauses = 8
	addExclusions := func(prefix string, exclusions []sim.Exclusion) {
		for _, exclusion := range exclusions[:min(len(exclusions), mostCauses)] {
			jobs := formatJobs(exclusion.Jobs)
			all = append(all, fmt.Sprintf("%s%s: %s (first: %s)", prefix, jobs, exclusion.Cause, exclusion.First))
		}
		if len(exclusions) > mostCauses {
			jobs := formatJobs(totalJobs(exclusions[mostCauses:]))
			all = append(all, fmt.Sprintf("%s%s for other causes, which --json lists", prefix, jobs))
		}
	}
	addExclusions("Dropped from the input, ", r.Input.Dropped)
	for _, note := range r.Input.Notes {
		all = append(all, strings.ToUpper(note[:1])+note[1:])
	}
	if r.Input.MeanWait != nil {
		all = append(all, "The mean wait recorded in the input is "+formatDuration(*r.Input.MeanWait))
	}
	for _, s := range summaries(r) {
		addExclusions("Under "+s.Policy+", ", s.NotRun)
		for _, note := range s.Notes {
			all = append(all, "Under "+s.Policy+", "+note)
		}
	}
	for i := range all {
		all[i] = console.Printable(all[i]) + "."
	}
	return all
}
