package maui

import (
	"cmp"

	"purser/core/cli/console"
	"purser/core/model"
)

func showstartCommand() console.Command {
	return console.Command{
		Name:    "showstart",
		Summary: "Estimate when a job will start",
		Run:     showstart,
		Usage:   "showstart JOB",
		Options: `
The estimate assumes that every job runs for its whole walltime. If no estimate
can be made, showstart says why and exits 1.

Examples:
  showstart 12
      Estimate when job 12 will start and end.
`,
	}
}

func showstart(c *console.Console, args []string) error {
	_, ids, err := parseArgs(args, ":", 1, 1)
	if err != nil {
		return err
	}
	why, err := explainJob(c, ids[0], false)
	if err != nil {
		return err
	}
	job := why.Job
	if job.State == model.Finished {
		return fail(c, "job %s has finished", job.ID)
	}
	reservations, err := c.Client.Reservations()
	if err != nil {
		return fail(c, "%v", err)
	}
	c.Printf("job %s requires %s for %s\n", job.ID, model.Plural(job.Cores, "proc"), formatDuration(wallLimit(job)))
	r, _ := jobReservation(job, reservations)
	if r.Start == 0 {
		reason := cmp.Or(why.Estimate.Unknown, "all of its subjobs have started")
		c.Printf("cannot determine start time for job %s: %s\n\n", job.ID, console.Printable(reason))
		return console.Exit(1)
	}
	start, end, _ := r.formatTimes(why.Now)
	c.Printf("Earliest start in      %11s on %s\n", start, formatDate(r.Start))
	c.Printf("Earliest completion in %11s", end)
	if !isEndless(r.Seconds()) {
		c.Printf(" on %s", formatDate(r.End))
	}
	c.Printf("\nBest Partition: DEFAULT\n\n")
	return nil
}
