package admin

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func reportCommand() console.Command {
	return console.Command{
		Name:    "report",
		Summary: "Summarise usage, prices, waiting times and efficiency",
		Run:     runReport,
		Usage: "purser report [--by user|group|account|queue|project|node|month|day]\n" +
			"              [--user NAME] [--since WHEN] [--until WHEN]\n" +
			"              [--csv|--json]",
		Options: `
The report covers the runs that ended in a period, including those that purser
import has read. WHEN is a day (2030-01-31), a time ("2030-01-31 14:00"), a
month (2030-01) or an age (7d). Days and months are in the local time zone.

Options:
  --by KIND     print a row for each user, group, account, queue, project, node,
                month or day (default: user). A job on several nodes counts in
                each one's JOBS, and its hours and price are divided among them
  --user NAME   count only this user's jobs
  --since WHEN  the start of the period (default: 30 days before its end). By
                month, the default is the last 12 calendar months, and by day
                the last 30 calendar days
  --until WHEN  the end of the period (default: now). A day or a month is
                included in full
  --csv         print CSV
  --json        print JSON

Columns:
  CORE HOURS    the core hours allocated to runs and to users' reservations. A
                job that has nodes to itself is charged for all of their cores
  GPU HOURS     the same for GPUs
  MEAN WAIT, MAX WAIT
                the time from when a job was first eligible to start until its
                last run began
  CPU EFF       the CPU time used, as a percentage of the core time allocated
  MEM EFF       peak memory as a percentage of the memory requested, weighted by
                run time. Only jobs that requested memory count
  UNUSED        the core hours of users' reservations in which no job ran
  PRICE         the credits that the runs and the unused hours cost. By default
                a core hour costs 1

Examples:
  purser report --by account --since 2030-01 --until 2030-01 --csv
      Export each account's usage in January 2030.
  purser report --by month --user alice
      Show what alice's jobs have cost in each of the last 12 months.
`,
	}
}

// usageReport is what purser report --json prints.
type usageReport struct {
	By    string    `json:"by"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Only is the user to whom the report is limited, if it is.
	Only  string      `json:"only,omitempty"`
	Rows  []reportRow `json:"rows"`
	Total reportRow   `json:"total"`
}

// reportRow has the figures of one user, node, month or the like. A figure that is not known is nil.
type reportRow struct {
	Name          string   `json:"name"`
	Jobs          int64    `json:"jobs"`
	Failed        int64    `json:"failed"`
	Requeues      int64    `json:"requeues"`
	CoreHours     float64  `json:"core_hours"`
	GPUHours      float64  `json:"gpu_hours"`
	MeanWait      *float64 `json:"mean_wait_seconds"`
	LongestWait   float64  `json:"max_wait_seconds"`
	CPUEfficiency *float64 `json:"cpu_efficiency"`
	MemEfficiency *float64 `json:"memory_efficiency"`
	UnusedHours   float64  `json:"unused_core_hours"`
	Price         float64  `json:"price"`
}

func newReportRow(t model.UsageTotals) reportRow {
	round := func(x float64) float64 { return math.Round(x*1e6) / 1e6 }
	ratio := func(part, whole float64) *float64 {
		if whole == 0 {
			return nil
		}
		return new(round(part / whole))
	}
	return reportRow{
		Name:          t.Name,
		Jobs:          t.Jobs,
		Failed:        t.Failed,
		Requeues:      t.Requeues,
		CoreHours:     round(t.CoreTime / 3600),
		GPUHours:      round(t.GPUTime / 3600),
		MeanWait:      ratio(t.Waited, float64(t.Jobs)),
		LongestWait:   round(t.LongestWait),
		CPUEfficiency: ratio(t.CPUUsed, t.CPUGranted),
		MemEfficiency: ratio(t.MemUsed, t.MemGranted),
		UnusedHours:   round(t.UnusedTime / 3600),
		Price:         round(t.Price),
	}
}

func runReport(c *console.Console, args []string) error {
	flags := console.Flags()
	by := flags.String("by", "user", "")
	asCSV := flags.Bool("csv", false, "")
	asJSON := flags.Bool("json", false, "")
	user := flags.String("user", "", "")
	since := flags.String("since", "", "")
	until := flags.String("until", "0", "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	}
	from, to, err := parsePeriod(*since, *until, time.Now())
	if *since == "" {
		from = defaultStart(model.Grouping(*by), from, to)
	}
	switch {
	case err != nil:
		return err
	case *asCSV && *asJSON:
		return pbstext.Usagef("give --csv or --json, not both")
	case !from.Before(to):
		return pbstext.Usagef("--since must be earlier than --until")
	}
	req := api.ReportRequest{By: model.Grouping(*by), From: model.At(from), To: model.At(to), User: *user}
	if req.By.IsByTime() {
		req.Offsets = model.UTCOffsets(time.Local, model.Window{Start: req.From, End: req.To})
	}
	resp, err := c.Client.Report(req)
	if err != nil {
		return err
	}
	report := &usageReport{
		By:    *by,
		Since: from.Truncate(time.Second),
		Until: to.Truncate(time.Second),
		Only:  resp.Only,
		Rows:  []reportRow{},
	}
	if resp.Total == nil {
		completeOldResponse(&resp)
	}
	for _, totals := range resp.Rows {
		report.Rows = append(report.Rows, newReportRow(totals))
	}
	report.Total = newReportRow(*resp.Total)
	report.Total.Name = "(all)"
	switch {
	case *asJSON:
		return console.JSON(c, report)
	case *asCSV:
		return report.printCSV(c)
	}
	return report.printTable(c)
}

// completeOldResponse adds the prices and the total, which a head that has not been upgraded leaves out. Such a head
// has only the default rate.
func completeOldResponse(resp *api.ReportResponse) {
	var total model.UsageTotals
	for i := range resp.Rows {
		row := &resp.Rows[i]
		row.Price = row.CoreTime / 3600
		total = total.Plus(*row)
	}
	resp.Total = &total
}

// defaultStart returns the start of a period that ends at to. A report by month or by day begins with a whole one, and
// any other begins at usual.
func defaultStart(by model.Grouping, usual, to time.Time) time.Time {
	year, month, day := to.Add(-time.Millisecond).Local().Date()
	switch by {
	case model.PerMonth:
		return startOfDay(time.Date(year, month-11, 1, 0, 0, 0, 0, time.UTC))
	case model.PerDay:
		return startOfDay(time.Date(year, month, day-29, 0, 0, 0, 0, time.UTC))
	}
	return usual
}

// startOfDay returns the first moment, in the local time zone, of a date that is given in UTC.
func startOfDay(date time.Time) time.Time {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, time.Local)
	// In some zones the clocks skip midnight when daylight saving begins.
	if start.Day() != date.Day() {
		_, start = start.ZoneBounds()
	}
	return start
}

// parsePeriod parses --since and --until. If since is empty, the period is the 30 days before until.
func parsePeriod(since, until string, now time.Time) (from, to time.Time, err error) {
	if since != "" {
		from, _, err = parseWhen(since, now)
		if err != nil {
			return from, to, err
		}
	}
	_, to, err = parseWhen(until, now)
	if err != nil {
		return from, to, err
	}
	if since == "" {
		from = to.Add(-30 * 24 * time.Hour)
	}
	return from, to, nil
}

// parseWhen parses a month, a day, a time or an age. It returns the first moment of what is named, and the first
// moment after it.
func parseWhen(text string, now time.Time) (start, end time.Time, err error) {
	forms := []struct {
		layout       string
		months, days int
	}{
		{layout: "2006-01", months: 1},
		{layout: time.DateOnly, days: 1},
		{layout: "2006-01-02 15:04"},
		{layout: time.DateTime},
		{layout: time.RFC3339},
	}
	for _, form := range forms {
		if form.months+form.days == 0 {
			if at, err := time.ParseInLocation(form.layout, text, time.Local); err == nil {
				return at, at, nil
			}
		} else if date, err := time.Parse(form.layout, text); err == nil {
			return startOfDay(date), startOfDay(date.AddDate(0, form.months, form.days)), nil
		}
	}
	// An age needs a unit, because a bare number is more likely to be a mistyped date.
	hasUnit := text == "0" || strings.ContainsAny(text, "dhms")
	seconds, err := resource.ParseDuration(text)
	if err != nil || !hasUnit || seconds > maxSeconds {
		return start, end, pbstext.Usagef("%q is not a time such as 2030-01-31, 2030-01 or 7d", text)
	}
	at := now.Add(-time.Duration(seconds) * time.Second)
	return at, at.Add(time.Millisecond), nil
}

func (r *usageReport) printTable(c *console.Console) error {
	c.Printf("Runs")
	if r.Only != "" {
		c.Printf(" of %s", r.Only)
	}
	c.Printf(" that ended from %s to %s\n\n", r.Since.Format(time.DateTime), r.Until.Format(time.DateTime))
	table := tabwriter.NewWriter(c.Out, 0, 0, 2, ' ', 0)
	// Flush reports any error in writing.
	printf := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format, args...) }
	printf("%s\tJOBS\tFAILED\tREQUEUES\tCORE HOURS\tGPU HOURS\t", strings.ToUpper(r.By))
	printf("MEAN WAIT\tMAX WAIT\tCPU EFF\tMEM EFF\tUNUSED\tPRICE\n")
	for _, row := range slices.Concat(r.Rows, []reportRow{r.Total}) {
		name := cmp.Or(console.Printable(row.Name), "(none)")
		meanWait := resource.FormatDuration(int64(model.WithDefault(0, row.MeanWait)))
		printf("%s\t%d\t%d\t%d\t%.2f\t%.2f\t", name, row.Jobs, row.Failed, row.Requeues, row.CoreHours, row.GPUHours)
		printf("%s\t%s\t", meanWait, resource.FormatDuration(int64(row.LongestWait)))
		printf("%s\t%s\t%.2f\t", formatPercent(row.CPUEfficiency), formatPercent(row.MemEfficiency), row.UnusedHours)
		printf("%.2f\n", row.Price)
	}
	return table.Flush()
}

func formatPercent(ratio *float64) string {
	if ratio == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", *ratio*100)
}

func (r *usageReport) printCSV(c *console.Console) error {
	optional := func(figure *float64) string {
		if figure == nil {
			return ""
		}
		return csvNumber(*figure)
	}
	records := [][]string{{
		r.By, "jobs", "failed", "requeues", "core_hours", "gpu_hours",
		"mean_wait_seconds", "max_wait_seconds", "cpu_efficiency", "memory_efficiency", "unused_core_hours", "price",
	}}
	for _, row := range r.Rows {
		records = append(records, []string{
			csvText(row.Name),
			strconv.FormatInt(row.Jobs, 10),
			strconv.FormatInt(row.Failed, 10),
			strconv.FormatInt(row.Requeues, 10),
			csvNumber(row.CoreHours),
			csvNumber(row.GPUHours),
			optional(row.MeanWait),
			csvNumber(row.LongestWait),
			optional(row.CPUEfficiency),
			optional(row.MemEfficiency),
			csvNumber(row.UnusedHours),
			csvNumber(row.Price),
		})
	}
	return csv.NewWriter(c.Out).WriteAll(records)
}
