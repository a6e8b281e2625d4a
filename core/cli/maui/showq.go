package maui

import (
	"cmp"
	"fmt"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
)

func showqCommand() console.Command {
	return console.Command{
		Name:    "showq",
		Summary: "Show the jobs in the scheduler's order",
		Run:     showq,
		Usage:   "showq [-r|-i|-b] [-u USER]",
		Options: `
showq has three lists. Active jobs are running. Idle jobs wait for resources.
Blocked jobs wait for something else, such as a hold, a dependency or a limit.

Options:
  -r       show the active jobs in detail
  -i       show the idle jobs in detail. A star marks a job that has a backfill
           reservation
  -b       show why each blocked job is blocked
  -u USER  show only this user's jobs

Examples:
  showq -i
      Show the waiting jobs with their priorities.
`,
	}
}

func showq(c *console.Console, args []string) error {
	given, _, err := parseArgs(args, "biru:", 0, 0)
	if err != nil {
		return err
	}
	mode, err := given.oneOf("bir")
	if err != nil {
		return err
	}
	query := api.JobQuery{Placed: mode == 'r'}
	if given.has('u') {
		query.Users = []string{given['u']}
	}
	v, err := fetchClusterView(c, query)
	if err != nil {
		return err
	}
	active, idle, blocked := v.groupJobs()
	switch mode {
	case 'r':
		v.printActive(c, active)
	case 'i':
		v.printIdle(c, idle)
	case 'b':
		printBlocked(c, blocked)
	default:
		v.printSummary(c, active, idle, blocked)
	}
	return nil
}

// printSummary prints the three tables of showq without options.
func (v *clusterView) printSummary(c *console.Console, active, idle, blocked []*api.JobStatus) {
	v.printSummaryTable(c, "ACTIVE JOBS--------------------", "REMAINING", "STARTTIME", active)
	u := v.usage()
	c.Printf("%6d Active %-7s ", len(active), jobsWord(active))
	c.Printf("%4d of %4d Processors Active (%.2f%%)\n", u.busyCores, u.totalCores, percent(u.busyCores, u.totalCores))
	c.Printf("%26d of %4d Nodes Active      ", u.busyNodes, u.totalNodes)
	c.Printf("(%.2f%%)\n\n", percent(u.busyNodes, u.totalNodes))

	v.printSummaryTable(c, "IDLE JOBS----------------------", "WCLIMIT", "QUEUETIME", idle)
	c.Printf("%d Idle %s\n\n", len(idle), jobsWord(idle))

	v.printSummaryTable(c, "BLOCKED JOBS----------------", "WCLIMIT", "QUEUETIME", blocked)
	c.Printf("Total Jobs: %d   Active Jobs: %d   ", len(v.jobs), len(active))
	c.Printf("Idle Jobs: %d   Blocked Jobs: %d\n", len(idle), len(blocked))
}

func (v *clusterView) printSummaryTable(c *console.Console, title, leftTitle, dateTitle string, jobs []*api.JobStatus) {
	const row = "%-18s %8s %10s %5v %11s %20s\n"
	c.Printf("%s\n"+row+"\n", title, "JOBNAME", "USERNAME", "STATE", "PROC", leftTitle, dateTitle)
	for _, job := range jobs {
		since := formatDate(cmp.Or(job.Detail.Started, job.Detail.Created))
		c.Printf(row, job.ID, job.Owner, jobState(job), job.Cores, formatDuration(v.secondsLeft(job)), since)
	}
	c.Printf("\n")
}

func jobsWord(jobs []*api.JobStatus) string { return ifElse(len(jobs) == 1, "Job", "Jobs") }

// printActive prints the table of showq -r.
func (v *clusterView) printActive(c *console.Console, jobs []*api.JobStatus) {
	c.Printf("           JobName  S Par  Effic  XFactor  Q      User    Group    MHost Procs   Remaining")
	c.Printf("            StartTime\n\n")
	for _, job := range jobs {
		efficiency := "------"
		if job.Usage != nil && job.Usage.WallMillis > 0 {
			efficiency = fmt.Sprintf("%.2f", percent(job.Usage.CPUMillis, job.Usage.WallMillis*job.Cores))
		}
		c.Printf("%18s  %s DEF %6s %8.1f ", job.ID, dialect.StateLetter(job.State), efficiency, expansionFactor(job))
		firstNode := job.Detail.NodeResources[0].Node
		c.Printf("%2.2s %9s %8s %8s ", qosName(job, "DEFAULT"), job.Owner, job.Detail.Group, firstNode)
		c.Printf("%5d %11s %20s\n", job.Cores, formatDuration(v.secondsLeft(job)), formatDate(job.Detail.Started))
	}
	u := v.usage()
	c.Printf("\n%3d %-6s ", len(jobs), jobsWord(jobs))
	c.Printf("%5d of %5d Processors Active (%.2f%%)\n", u.busyCores, u.totalCores, percent(u.busyCores, u.totalCores))
}

// printIdle prints the table of showq -i.
func (v *clusterView) printIdle(c *console.Console, jobs []*api.JobStatus) {
	c.Printf("           JobName    Priority  XFactor  Q      User    Group  Procs     WCLimit     Class")
	c.Printf("      SystemQueueTime\n\n")
	var coreHours float64
	for _, job := range jobs {
		rank := job.Detail.Rank
		star := ifElse(rank.Estimate.Reserved, "*", " ")
		c.Printf("%18s%s %10.0f %8.1f ", job.ID, star, rank.Priority.Total, expansionFactor(job))
		c.Printf("%2.2s %9s %8s %6d ", qosName(job, "-"), job.Owner, job.Detail.Group, job.Cores)
		c.Printf("%11s %9s %20s\n", formatDuration(wallLimit(job)), job.Queue, formatDate(rank.Position.Since))
		coreHours += float64(job.Cores) * float64(job.Walltime) / 3600
	}
	hours := coreHours / float64(max(v.usage().totalCores, 1))
	c.Printf("\nJobs: %d  Total Backlog:  %.2f ProcHours  (%.2f Hours)\n", len(jobs), coreHours, hours)
}

// printBlocked prints the table of showq -b.
func printBlocked(c *console.Console, jobs []*api.JobStatus) {
	c.Printf("%18s %9s %20s\n\n", "JobName", "User", "Reason")
	for _, job := range jobs {
		c.Printf("%18s %9s %s\n", job.ID, job.Owner, console.Printable(job.Detail.Reason.Text))
	}
}
