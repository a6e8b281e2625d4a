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
	"purser/core/model"
	"purser/core/pbstext"
)

func tracejobCommand() console.Command {
	return console.Command{Name: "tracejob", Summary: "Show what has happened to jobs, and which hook changed what", Run: tracejob, Status: status,
		Usage: "tracejob [-n DAYS] [-w WIDTH] [-almqvz] JOB...", Options: `
  -n DAYS  only the last so many days; without it, all
  -q       say nothing of a job that is not found
  -v       add the command line that submitted it
  -w WIDTH wrap the lines
  -a -l -m leave out the accounting file, and the logs of the scheduler and the nodes;
           the steps always come from the job's own record
  -z       leave out no repeated lines; tracejob never does
`}
}

func tracejob(c *console.Console, args []string) error {
	var given letters
	var since model.Time
	width := math.MaxInt
	ids, err := eachOption(args, "almn:qvw:z", func(o pbstext.Option) (err error) {
		if given += letters(o.Letter); o.Letter == 'w' {
			if width, err = strconv.Atoi(o.Value); err != nil || width < 40 {
				return o.Illegal("write a number from 40 up")
			}
		} else if o.Letter == 'n' {
			days, err := strconv.ParseUint(o.Value, 10, 16)
			if since = model.At(time.Now().AddDate(0, 0, -int(days))); err != nil || days == 0 {
				return o.Illegal("write a number of days")
			}
		}
		return nil
	})
	if err != nil || len(ids) == 0 {
		return cmp.Or(err, pbstext.Usagef("name a job"))
	}
	failed := failures{Console: c}
	for _, id := range ids {
		switch job, steps, err := trace(c, id, given.has("v")); {
		case model.HasCode(err, model.Unavailable):
			return err
		case model.HasCode(err, model.UnknownJob) && given.has("q"):
			failed.last = console.Exit(pick(isOpenPBS(c), 1, status(c, err)))
		case model.HasCode(err, model.UnknownJob) && isOpenPBS(c):
			c.Warnf("tracejob: Couldn't find Job Id %s in the history", fullID(c, id))
			failed.last = 1
		case err != nil:
			failed.addAbout(id, err)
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

func printStep(c *console.Console, step model.Step, width int) {
	label := step.At.Clock().Format("01/02/2006 15:04:05"+pick(isOpenPBS(c), " ", ".000")) + " S    "
	for piece := range slices.Chunk([]rune(console.Printable(step.String())), width-len(label)) {
		c.Printf("%s%s\n", label, string(piece))
		label = strings.Repeat(" ", len(label))
	}
}

// trace gives a member its array's steps too, up to its own start.
func trace(c *console.Console, id string, verbose bool) (model.JobID, []model.Step, error) {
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
	} else if lines[0].Error != nil {
		return ref.ID, nil, lines[0].Error
	}
	job, d := lines[0].Job, lines[0].Job.Detail
	steps := []model.Step{{At: d.Created, By: job.Owner + "@" + d.SubmitHost, Text: "submitted" + pick(verbose && d.SubmitArgs != "", " with "+d.SubmitArgs, "")}}
	if array := lines[1].Job; array != nil {
		steps = append(steps, slices.DeleteFunc(array.Detail.Trace, func(step model.Step) bool { return d.Started != 0 && step.At > d.Started })...)
	}
	if d.Started != 0 {
		d.Trace = slices.Insert(d.Trace, len(slices.DeleteFunc(slices.Clone(d.Trace), func(step model.Step) bool { return step.At > d.Started })),
			model.Step{At: d.Started, Text: "started in queue " + job.Queue + " on " + d.ExecHost(c.Client.Dialect())})
	}
	if steps = append(steps, d.Trace...); d.Ended != 0 {
		steps = append(steps, model.Step{At: d.Ended, Text: ending(job, c.Client.Dialect())})
	}
	slices.SortStableFunc(steps, func(a, b model.Step) int { return cmp.Compare(a.At, b.At) })
	return job.ID, steps, nil
}

func ending(job *model.JobStatus, dialect model.Dialect) string {
	text := "ended"
	if status := job.ExitStatus(dialect); status != "" {
		text += " Exit_status=" + status
	}
	for _, value := range job.Used(dialect) {
		text += " resources_used." + value.String()
	}
	return text + pick(job.Detail.Comment == "", "", "; "+job.Detail.Comment)
}
