package admin

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func reportCommand() console.Command {
	return console.Command{Name: "report", Summary: "Sum up usage, waiting and efficiency", Run: usageReport,
		Usage: "purser report [--by user|group|account|queue] [--user NAME] [--since WHEN] [--until WHEN] [--csv|--json]", Options: `
Covers the runs that ended in the period, by default the last 30 days. WHEN is
2030-01-31, "2030-01-31 14:00", a month such as 2030-01, or an age such as 7d.
The day or month that --until names is included.

CORE HOURS all that runs and users' reservations kept from others; likewise GPU HOURS
UNUSED     the core hours of those reservations in which no job ran
WAIT       from when a job was first free to start until its last run began
CPU EFF    CPU time over the core time that the runs kept
MEM EFF    peak memory over the memory asked for, weighted by time, of the jobs
           that asked for any
`}
}

// reportRow is one line. A figure that is not known is nil.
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
}

func rowOf(t model.UsageTotals) reportRow {
	round := func(x float64) float64 { return math.Round(x*1e6) / 1e6 }
	ratio := func(part, whole float64) *float64 {
		if whole == 0 {
			return nil
		}
		return new(round(part / whole))
	}
	return reportRow{t.Name, t.Jobs, t.Failed, t.Requeues, round(t.CoreTime / 3600), round(t.GPUTime / 3600),
		ratio(t.Waited, float64(t.Jobs)), round(t.LongestWait),
		ratio(t.CPUUsed, t.CPUGranted), ratio(t.MemUsed, t.MemGranted), round(t.UnusedTime / 3600)}
}

func usageReport(c *console.Console, args []string) error {
	flags, now := console.Flags(), time.Now()
	by, asCSV, asJSON := flags.String("by", "user", ""), flags.Bool("csv", false, ""), flags.Bool("json", false, "")
	user, since, until := flags.String("user", "", ""), flags.String("since", "", ""), flags.String("until", "0", "")
	_, err := console.Operands(flags, args)
	_, to, badUntil := parseWhen(*until, now)
	from, _, badSince := parseWhen(cmp.Or(*since, "30d"), to)
	if *since != "" {
		from, _, badSince = parseWhen(*since, now)
	}
	switch err = cmp.Or(err, badSince, badUntil); {
	case err != nil:
		return err
	case *asCSV && *asJSON:
		return pbstext.Usagef("choose one of --csv and --json")
	case !from.Before(to):
		return pbstext.Usagef("--since is not before --until")
	}
	answer, err := c.Client.Report(api.Report{By: model.Grouping(*by), From: model.At(from), To: model.At(to), User: *user})
	if err != nil {
		return err
	}
	rows, total := []reportRow{}, model.UsageTotals{Name: "(all)"}
	for _, totals := range answer.Rows {
		rows, total = append(rows, rowOf(totals)), total.Plus(totals)
	}
	switch {
	case *asJSON:
		return console.JSON(c, struct {
			By    string      `json:"by"`
			Since time.Time   `json:"since"`
			Until time.Time   `json:"until"`
			Only  string      `json:"only,omitempty"`
			Rows  []reportRow `json:"rows"`
			Total reportRow   `json:"total"`
		}{*by, from.Truncate(time.Second), to.Truncate(time.Second), answer.Only, rows, rowOf(total)})
	case *asCSV:
		return printCSV(c, *by, rows)
	}
	c.Printf("Runs%s that ended from %s to %s\n\n", strings.TrimSuffix(" of "+answer.Only, " of "), from.Format(time.DateTime), to.Format(time.DateTime))
	return printTable(c, *by, append(rows, rowOf(total)))
}

// parseWhen gives the first moment of what is named, and the first after it.
func parseWhen(text string, now time.Time) (start, end time.Time, err error) {
	for layout, length := range map[string][2]int{"2006-01": {1, 0}, time.DateOnly: {0, 1}, "2006-01-02 15:04": {}, time.DateTime: {}, time.RFC3339: {}} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, at.AddDate(0, length[0], length[1]), nil
		}
	}
	// A bare number or a dash would more likely be a date than an age.
	seconds, err := resource.ParseDuration(text)
	if err != nil || text != "0" && !strings.ContainsAny(text, "dhms") || seconds > 1<<32 {
		return now, now, pbstext.Usagef("%q is not a time such as 2030-01-31, 2030-01 or 7d", text)
	}
	at := now.Add(-time.Duration(seconds) * time.Second)
	return at, at.Add(time.Millisecond), nil
}

func printTable(c *console.Console, by string, rows []reportRow) error {
	percent := func(ratio *float64) string {
		if ratio == nil {
			return "-"
		}
		return fmt.Sprintf("%.0f%%", *ratio*100)
	}
	table := tabwriter.NewWriter(c.Out, 0, 0, 2, ' ', 0)
	text := strings.ToUpper(by) +
		"\tJOBS\tFAILED\tREQUEUES\tCORE HOURS\tGPU HOURS\tMEAN WAIT\tMAX WAIT\tCPU EFF\tMEM EFF\tUNUSED\n"
	for _, r := range rows {
		text += fmt.Sprintf("%s\t%d\t%d\t%d\t%.2f\t%.2f\t%s\t%s\t%s\t%s\t%.2f\n",
			cmp.Or(console.Printable(r.Name), "(none)"), r.Jobs, r.Failed, r.Requeues, r.CoreHours, r.GPUHours,
			resource.FormatDuration(int64(model.Or(0, r.MeanWait))), resource.FormatDuration(int64(r.LongestWait)),
			percent(r.CPUEfficiency), percent(r.MemEfficiency), r.UnusedHours)
	}
	_, _ = table.Write([]byte(text)) // Flush has the error.
	return table.Flush()
}

func printCSV(c *console.Console, by string, rows []reportRow) error {
	records := [][]string{{by, "jobs", "failed", "requeues", "core_hours", "gpu_hours",
		"mean_wait_seconds", "max_wait_seconds", "cpu_efficiency", "memory_efficiency", "unused_core_hours"}}
	for _, r := range rows {
		record := []string{spreadsheetText(r.Name)}
		for _, figure := range []*float64{new(float64(r.Jobs)), new(float64(r.Failed)), new(float64(r.Requeues)),
			&r.CoreHours, &r.GPUHours, r.MeanWait, &r.LongestWait, r.CPUEfficiency, r.MemEfficiency, &r.UnusedHours} {
			if record = append(record, ""); figure != nil {
				record[len(record)-1] = strconv.FormatFloat(*figure, 'f', -1, 64)
			}
		}
		records = append(records, record)
	}
	return csv.NewWriter(c.Out).WriteAll(records)
}

// spreadsheetText puts an apostrophe before what could begin a formula, also where a locale parts cells at semicolons.
func spreadsheetText(text string) string {
	return regexp.MustCompile(`(^|;)([\s"]*[-=+@＝＋－＠])`).ReplaceAllString(console.Printable(text), "$1'$2")
}
