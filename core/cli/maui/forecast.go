package maui

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func showstartCommand() console.Command {
	return console.Command{Name: "showstart", Summary: "Estimate when a job will start", Run: showstart, Usage: "showstart JOB", Options: `
The estimate takes every job to run for its whole walltime. If there is none,
this says why and exits 1.
`}
}

func showstart(c *console.Console, args []string) error {
	_, ids, err := parse(args, ":", 1, 1)
	if err != nil {
		return err
	}
	why, err := ask(c, ids[0], false)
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
	c.Printf("job %s requires %s for %s\n", job.ID, model.Plural(job.Cores, "proc"), clock(limit(job)))
	b, _ := bookingOf(job, reservations)
	if b.Start == 0 {
		c.Printf("cannot determine start time for job %s: %s\n\n", job.ID, console.Printable(cmp.Or(why.Estimate.Unknown, "all of its members have started")))
		return console.Exit(1)
	}
	c.Printf("Earliest start in      %11s on %s\n", between(why.Now, b.Start), date(b.Start))
	c.Printf("Earliest completion in %11s%s\nBest Partition: DEFAULT\n\n", between(why.Now, b.End), pick(b.Seconds() > endless/2, "", " on "+date(b.End)))
	return nil
}

func showbfCommand() console.Command {
	return console.Command{Name: "showbf", Summary: "Show what a new job could have at once, and for how long", Run: showbf,
		Usage: "showbf [-S] [-u USER] [-g GROUP] [-a ACCOUNT] [-c QUEUE] [-f PROPERTY] [-d DURATION] [-r PROCS]", Options: `
This goes by nodes and reservations. purser why -l also applies the limits.

  -S           node by node
  -u, -g, -a   for this user, group or account; -c for this queue
  -f PROPERTY  only nodes that have it
  -d DURATION  only what is free for so long
  -r PROCS     only windows with so many cores
`}
}

func showbf(c *console.Console, args []string) error {
	given, _, err := parse(args, "Su:g:a:c:f:d:r:", 0, 0)
	if err != nil {
		return err
	}
	least, err := resource.ParseDuration(cmp.Or(given['d'], "0"))
	procs, badProcs := strconv.ParseInt(cmp.Or(given['r'], "1"), 10, 64)
	if err != nil || badProcs != nil {
		return pbstext.Usagef("-d takes a time such as 1:00:00, and -r a number")
	}
	ask := api.Openings{User: given['u'], Group: given['g'], Account: given['a'], Queue: given['c']}
	answer, err := c.Client.Openings(ask)
	if err != nil {
		return fail(c, "%v", err)
	}
	nodes, err := c.Client.Nodes()
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, node := range nodes {
		wanted[node.Name] = !given.has('f') || node.Has(given['f'])
	}
	openings := slices.DeleteFunc(answer.Nodes, func(o model.Opening) bool { return !wanted[o.Node] || lasts(o) < least })
	if given.has('S') {
		c.Printf("            HostName Procs Memory    Disk    Swap   Time Available\n          ---------- ----- ------ ------- -------   --------------\n\n")
		for _, o := range openings {
			c.Printf("%20s %5d %6d %7s %7s %16s\n\n", o.Node, o.Cores, o.Mem/megabyte, "-", "-", clock(lasts(o)))
		}
		return nil
	}
	c.Printf("backfill window (user: '%s' group: '%s' partition: ALL) %s\n\n", console.Printable(answer.User), console.Printable(answer.Group), date(model.At(time.Now())))
	printWindows(c, openings, procs)
	return nil
}

func lasts(o model.Opening) int64 { return cmp.Or(o.Seconds, endless) }

// printWindows adds up, for each length, the most that each node has for that long.
func printWindows(c *console.Console, openings []model.Opening, least int64) {
	// gains has the cores that are free for each length and for no longer one.
	gains, most := map[int64]int64{}, map[string]int64{}
	var free int64
	for _, o := range slices.Backward(openings) {
		gains[lasts(o)] += o.Cores - most[o.Node]
		free += o.Cores - most[o.Node]
		most[o.Node] = o.Cores
	}
	shown := false
	for _, length := range slices.Sorted(maps.Keys(gains)) {
		cores := free
		free -= gains[length]
		if cores < least {
			break
		}
		shown = true
		if c.Printf("%3d %s available ", cores, pick(cores == 1, "proc", "procs")); length == endless {
			c.Printf("with no timelimit\n")
		} else {
			c.Printf("for %13s\n", clock(length))
		}
	}
	c.Printf("%s\n\n\n", pick(shown, "", "no procs available\n"))
}
