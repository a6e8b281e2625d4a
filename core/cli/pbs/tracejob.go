package pbs

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func tracejobCommand() console.Command {
	return console.Command{
		Name:    "tracejob",
		Summary: "Show what has happened to jobs, and which hook changed what",
		Run:     tracejob,
		Status:  exitStatus,
		Usage:   "tracejob [-n DAYS] [-w WIDTH] [-q] [-v] JOB...",
		Options: `
tracejob lists the steps in a job's life, from its submission to its end. It
reads them from the job's own record, and not from log files.

Options:
  -n DAYS         show only the last DAYS days (default: all)
  -v              add the options with which the job was submitted
  -w WIDTH        wrap lines at this column, which is at least 40 (default: no
                  wrapping)
  -q              print no message for a job that is not found
  -a, -l, -m, -z  accepted for compatibility, and have no effect

Examples:
  tracejob 12
      Show the history of job 12.
`,
	}
}

func tracejob(c *console.Console, args []string) error {
	var given letters
	var since model.Time
	width := math.MaxInt
	ids, err := eachOption(args, "almn:qvw:z", func(o pbstext.Option) (err error) {
		given += letters(o.Letter)
		switch o.Letter {
		case 'w':
			width, err = strconv.Atoi(o.Value)
			if err != nil || width < 40 {
				return o.Illegal("write a number from 40 up")
			}
		case 'n':
			days, err := strconv.ParseUint(o.Value, 10, 16)
			since = model.At(time.Now().AddDate(0, 0, -int(days)))
			if err != nil || days == 0 {
				return o.Illegal("write a number of days")
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return pbstext.Usagef("name a job")
	}
	failed := failures{Console: c}
	for _, id := range ids {
		job, steps, err := trace(c, id, given.has("v"))
		switch {
		case model.HasCode(err, model.Unavailable):
			return err
		case model.HasCode(err, model.UnknownJob):
			table := tableOf(c)
			if !given.has("q") {
				c.Warnf("tracejob: "+table.Texts.TracejobUnknownJob, fullID(c, id))
			}
			failed.last = console.Exit(table.ExitCodes.TracejobUnknownJob)
		case err != nil:
			failed.addOperand(id, err)
		default:
			c.Printf("\nJob: %s\n\n", job.On(c.Client.Server))
			for _, step := range steps {
				if step.At >= since {
					printStep(c, step, width)
				}
			}
		}
	}
	return failed.last
}

// printStep prints one step, wrapped to a width.
func printStep(c *console.Console, step api.TraceEntry, width int) {
	label := step.At.Local().Format(tableOf(c).Texts.TracejobTime) + " S    "
	for piece := range slices.Chunk([]rune(console.Printable(step.String())), width-len(label)) {
		c.Printf("%s%s\n", label, string(piece))
		label = strings.Repeat(" ", len(label))
	}
}

// trace returns the steps in a job's life, in order. A member gets its array's steps too, up to its own start.
func trace(c *console.Console, id string, verbose bool) (model.JobID, []api.TraceEntry, error) {
	ref, err := model.ParseJobRef(id)
	if err != nil {
		return ref.ID, nil, err
	}
	query := api.JobQuery{Targets: []string{id}, Detail: true}
	if ref.ID.IsMember() {
		query.Targets = append(query.Targets, model.ArrayID(ref.ID.Seq).String())
	}
	lines, err := c.Client.Jobs(query)
	if err != nil {
		return ref.ID, nil, err
	}
	if lines[0].Error != nil {
		return ref.ID, nil, lines[0].Error
	}
	job := lines[0].Job
	d := job.Detail
	submitted := api.TraceEntry{At: d.Created, By: job.Owner + "@" + d.SubmitHost, Text: "submitted"}
	if verbose && d.SubmitArgs != "" {
		submitted.Text += " with " + d.SubmitArgs
	}
	steps := []api.TraceEntry{submitted}
	afterStart := func(step api.TraceEntry) bool { return d.Started != 0 && step.At > d.Started }
	if array := lines[1].Job; array != nil {
		steps = append(steps, slices.DeleteFunc(array.Detail.Trace, afterStart)...)
	}
	table := tableOf(c)
	if d.Started != 0 {
		started := api.TraceEntry{At: d.Started, Text: "started in queue " + job.Queue + " on " + table.ExecHost(d)}
		earlier := slices.DeleteFunc(slices.Clone(d.Trace), afterStart)
		d.Trace = slices.Insert(d.Trace, len(earlier), started)
	}
	steps = append(steps, d.Trace...)
	if d.Ended != 0 {
		steps = append(steps, api.TraceEntry{At: d.Ended, Text: describeEnd(table, job)})
	}
	slices.SortStableFunc(steps, func(a, b api.TraceEntry) int { return cmp.Compare(a.At, b.At) })
	return job.ID, steps, nil
}

// describeEnd returns the text of a job's last step.
func describeEnd(table *dialect.Table, job *api.JobStatus) string {
	text := "ended"
	if status := table.JobExitStatus(job); status != "" {
		text += " Exit_status=" + status
	}
	for _, value := range table.ResourcesUsed(job) {
		text += " resources_used." + value.String()
	}
	return text + pick(job.Detail.Comment == "", "", "; "+job.Detail.Comment)
}
