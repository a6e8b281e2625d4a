package maui

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/model/resource"
)

func checkjobCommand() console.Command {
	return console.Command{
		Name:    "checkjob",
		Summary: "Show a job, and why it waits",
		Run:     checkjob,
		Usage:   "checkjob [-v] JOB...",
		Options: `
checkjob uses Maui's layout. "purser why" gives the same reasons in a shorter
form.

Options:
  -v  also show why each node cannot run the job, which jobs are in the way, and
      which changes would start the job now

Examples:
  checkjob -v 12
      Show job 12 in full.
`,
	}
}

func checkjob(c *console.Console, args []string) error {
	given, ids, err := parseArgs(args, "v", 1, anyNumber)
	if err != nil {
		return err
	}
	reservations, err := c.Client.Reservations()
	if err != nil {
		return fail(c, "%v", err)
	}
	verbose := given.has('v')
	var failure error
	for _, id := range ids {
		why, err := explainJob(c, id, verbose)
		if err != nil {
			failure = err
			continue
		}
		printJob(c, why, reservations, verbose)
	}
	return failure
}

func printJob(c *console.Console, why *api.WhyResponse, reservations []api.ReservationStatus, verbose bool) {
	job := why.Job
	d := job.Detail
	printJobHeader(c, job, why.Now, verbose)
	for i, chunk := range d.Request.Chunks {
		printRequirement(c, job, i, &chunk, verbose)
	}
	if len(d.NodeResources) > 0 {
		c.Printf("Allocated Nodes:\n")
		for _, part := range d.NodeResources {
			c.Printf("[%s:%d]", part.Node, part.Amounts.Cores)
		}
		c.Printf("\n")
	}
	c.Printf("\n\nIWD: %s  Executable:  %s\n", console.Printable(cmp.Or(d.InitDir, none)), none)
	c.Printf("StartCount: %d\nPartitionMask: [ALL]\n", d.Runs)
	if !d.NoRerun {
		c.Printf("Flags:       RESTARTABLE\n")
	}
	c.Printf("\n")
	if hosts := hostList(job); len(hosts) > 0 {
		c.Printf("HostList:\n  %s\n", formatList(hosts))
	}
	if r, reserved := jobReservation(job, reservations); reserved {
		start, end, _ := r.formatTimes(why.Now)
		duration := formatDuration(min(wallLimit(job), r.Seconds()))
		c.Printf("Reservation '%s' (%s -> %s  Duration: %s)\n", r.id, start, end, duration)
	}
	if d.Comment != "" {
		c.Printf("Messages:  %s\n", console.Printable(d.Comment))
	}
	c.Printf("PE:  %d.00", job.Cores)
	if d.Rank != nil {
		c.Printf("  StartPriority:  %.0f", why.Priority.Total)
	}
	c.Printf("\n")
	printObstacles(c, why)
	printRejections(c, why, verbose)
	if verbose {
		printNotes(c, why)
	}
	c.Printf("\n")
}

// printJobHeader prints a job's state, credentials and times.
func printJobHeader(c *console.Console, job *api.JobStatus, now model.Time, verbose bool) {
	d := job.Detail
	c.Printf("\n\nchecking job %s", job.ID)
	if verbose {
		c.Printf(" (RM job '%s')", job.ID.On(d.Server))
	}
	c.Printf("\n\nState: %s\n", jobState(job))
	c.Printf("Creds:  user:%s  group:%s  ", job.Owner, d.Group)
	if d.Account != "" {
		c.Printf("account:%s  ", console.Printable(d.Account))
	}
	c.Printf("class:%s  qos:%s\n", job.Queue, qosName(job, "DEFAULT"))
	c.Printf("WallTime: %s of %s\n", formatDuration(model.WithDefault(0, job.Elapsed)), formatDuration(wallLimit(job)))
	c.Printf("SubmitTime: %s\n", formatDate(d.Created))
	waitEnd := cmp.Or(d.Started, d.Ended, now)
	eligible := waitEnd.SecondsSince(cmp.Or(d.Eligible, waitEnd))
	c.Printf("  (Time Queued  Total: %s  Eligible: %s)\n\n", formatDuration(job.Waited), formatDuration(eligible))
	if d.Started != 0 {
		c.Printf("StartTime: %s\n", formatDate(d.Started))
	}
	c.Printf("Total Tasks: %d\n", job.Cores)
}

// printRequirement prints one chunk of a job's request, which Maui calls a requirement. Each core counts as a task.
func printRequirement(c *console.Console, job *api.JobStatus, index int, chunk *resource.Chunk, verbose bool) {
	wanted := features(job, chunk)
	for _, constraint := range chunk.Constraints {
		wanted = append(wanted, console.Printable(constraint.String()))
	}
	sizeOf := func(name string) string {
		if chunk.Each.Get(name) == 0 {
			return "0"
		}
		return formatSize(chunk.Each.Get(name))
	}
	partition := ifElse(isActive(job), "DEFAULT", "ALL")
	c.Printf("\nReq[%d]  TaskCount: %d  Partition: %s\n", index, chunk.Count*chunk.Each.Cores, partition)
	c.Printf("Network: [NONE]  Memory >= %s  Disk >= 0  Swap >= %s\n", sizeOf(resource.Mem), sizeOf(resource.Swap))
	c.Printf("Opsys: [NONE]  Arch: [NONE]  Features: %s\n", formatList(wanted))
	memPerTask := chunk.Each.Mem / max(chunk.Each.Cores, 1)
	if memPerTask > 0 || verbose {
		c.Printf("Dedicated Resources Per Task: %s\n", formatResources(resource.Bundle{Cores: 1, Mem: memPerTask}))
	}
	if verbose {
		c.Printf("NodeAccess: %s\n", nodeAccess(job))
		c.Printf("TasksPerNode: %d  NodeCount: %d\n", chunk.Each.Cores, chunk.Count)
	}
}

// nodeAccess returns Maui's name for the way in which a job shares its nodes.
func nodeAccess(job *api.JobStatus) string {
	switch {
	case job.Detail.Request.Exclusive:
		return "SINGLEJOB"
	case job.Detail.Request.SingleUser:
		return "SINGLEUSER"
	}
	return "SHARED"
}

// printObstacles prints each reason why a job waits.
func printObstacles(c *console.Console, why *api.WhyResponse) {
	for _, obstacle := range why.Obstacles {
		text := console.Printable(obstacle.Text)
		switch {
		case obstacle.Kind == model.AboutToStart:
			c.Printf("job can run in partition DEFAULT (%s)\n", text)
		case isBlocking(obstacle.Kind):
			c.Printf("cannot select job %s for partition DEFAULT (%s)\n", why.Job.ID, text)
		default:
			c.Printf("job cannot run in partition DEFAULT (%s)\n", text)
		}
	}
}

// rejectionName returns Maui's name for a cause for which a node cannot take a job, if Maui has one.
func rejectionName(cause string) string {
	switch cause {
	case resource.Cores:
		return "CPU"
	case resource.Mem:
		return "Memory"
	case resource.Swap:
		return "Swap"
	case "state":
		return "State"
	case "feature":
		return "Features"
	case "queue":
		return "Class"
	case "sharing", "hook":
		return "Policy"
	case "reservation":
		return "ReserveTime"
	}
	return cause
}

// printRejections counts, by cause, the nodes that cannot take a job. If verbose is true, it also lists them.
func printRejections(c *console.Console, why *api.WhyResponse, verbose bool) {
	counts := map[string]int{}
	byNode := map[string][]string{}
	for _, rejection := range why.Rejections {
		name := rejectionName(rejection.Cause)
		counts[name] += len(rejection.Nodes)
		for _, node := range rejection.Nodes {
			byNode[node] = append(byNode[node], name+" ("+console.Printable(rejection.Text)+")")
		}
	}
	if len(counts) > 0 {
		c.Printf("\nRejection Reasons: ")
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			c.Printf("[%-13s:%5d]", name, counts[name])
		}
		c.Printf("\n")
	}
	if verbose && len(byNode) > 0 {
		c.Printf("\nDetailed Node Availability Information:\n\n")
		for _, node := range slices.Sorted(maps.Keys(byNode)) {
			c.Printf("%-24s rejected : %s\n", node, strings.Join(byNode[node], ", "))
		}
	}
}

// printNotes prints what holds the resources that a job needs, and which changes would start it now.
func printNotes(c *console.Console, why *api.WhyResponse) {
	if len(why.Blockers)+len(why.Suggestions) == 0 {
		return
	}
	c.Printf("\n")
	for _, blocker := range why.Blockers {
		c.Printf("NOTE:  %s\n", blocker.Text)
	}
	for _, suggestion := range why.Suggestions {
		c.Printf("NOTE:  to start now, %s\n", console.Printable(suggestion.Text))
	}
}
