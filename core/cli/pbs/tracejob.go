package pbs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func tracejobCommand() console.Command {
	return console.Command{Name: "tracejob", Summary: "Show what has happened to jobs, and which hook changed what", Run: tracejob, Status: status,
		Usage: "tracejob [-n DAYS] [-q] [-v] JOB...", Options: `
  -n DAYS  only the last so many days; without it, all
  -q       say nothing of a job that is not found
  -v       add the command line that submitted it
`}
}

func tracejob(c *console.Console, args []string) error {
	var given letters
	var since model.Time
	ids, err := eachOption(args, "n:qv", func(o pbstext.Option) error {
		if given += letters(o.Letter); o.Letter == 'n' {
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
			failed.last = console.Exit(status(err))
		case err != nil:
			failed.add(err, "%v %s", worded(err), fullID(c, id))
		default:
			c.Printf("\nJob: %s\n\n", job.On(c.Client.Server))
			for _, step := range steps {
				if step.At >= since {
					c.Printf("%s S    %s\n", step.At.Clock().Format("01/02/2006 15:04:05.000"), console.Printable(step.String()))
				}
			}
		}
	}
	return failed.last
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
			model.Step{At: d.Started, Text: "started in queue " + job.Queue + " on " + model.ExecHost(d.Shares)})
	}
	if steps = append(steps, d.Trace...); d.Ended != 0 {
		steps = append(steps, model.Step{At: d.Ended, Text: ending(job)})
	}
	slices.SortStableFunc(steps, func(a, b model.Step) int { return cmp.Compare(a.At, b.At) })
	return job.ID, steps, nil
}

func ending(job *model.JobStatus) string {
	text := "ended"
	for _, field := range model.JobTable().Fields(job, model.OpenPBS) {
		if field.Name == "Exit_status" || field.Name == "resources_used" {
			text += fmt.Sprintf(" %s=%s", field.FullName(), field.Text())
		}
	}
	return text + pick(job.Detail.Comment == "", "", "; "+job.Detail.Comment)
}
