package maui

import (
	"cmp"
	"fmt"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

func showqCommand() console.Command {
	return console.Command{Name: "showq", Summary: "Show the jobs in the scheduler's order", Run: showq, Usage: "showq [-r|-i|-b] [-u USER]", Options: `
Idle jobs wait for resources, and blocked ones for something else.

  -r       more about the active jobs
  -i       more about the idle jobs; a star marks those whose place is kept
  -b       why each blocked job is so
  -u USER  only this user's jobs
`}
}

func showq(c *console.Console, args []string) error {
	given, _, err := parse(args, "biru:", 0, 0)
	form, conflict := given.oneOf("bir")
	if err = cmp.Or(err, conflict); err != nil {
		return err
	}
	s, err := takeSurvey(c, api.JobQuery{Users: pick(given.has('u'), []string{given['u']}, nil), Placed: form == 'r'})
	if err != nil {
		return err
	}
	switch active, idle, blocked := s.sorted(); form {
	case 'r':
		s.printActive(c, active)
	case 'i':
		s.printIdle(c, idle)
	case 'b':
		c.Printf("%18s %9s %20s\n\n", "JobName", "User", "Reason")
		for _, job := range blocked {
			c.Printf("%18s %9s %s\n", job.ID, job.Owner, console.Printable(job.Detail.Reason.Text))
		}
	default:
		s.printSummary(c, active, idle, blocked)
	}
	return nil
}

func (s *survey) printSummary(c *console.Console, active, idle, blocked []*model.JobStatus) {
	table := func(title, length, since string, jobs []*model.JobStatus) {
		const row = "%-18s %8s %10s %5v %11s %20s\n"
		c.Printf("%s\n"+row+"\n", title, "JOBNAME", "USERNAME", "STATE", "PROC", length, since)
		for _, job := range jobs {
			c.Printf(row, job.ID, job.Owner, jobState(job), job.Cores, clock(s.remaining(job)), date(cmp.Or(job.Detail.Started, job.Detail.Created)))
		}
		c.Printf("\n")
	}
	table("ACTIVE JOBS--------------------", "REMAINING", "STARTTIME", active)
	busyCores, cores, busyNodes, nodes := s.usage()
	c.Printf("%6d Active %-7s %4d of %4d Processors Active (%.2f%%)\n", len(active), jobsWord(active), busyCores, cores, percent(busyCores, cores))
	c.Printf("%26d of %4d Nodes Active      (%.2f%%)\n\n", busyNodes, nodes, percent(busyNodes, nodes))
	table("IDLE JOBS----------------------", "WCLIMIT", "QUEUETIME", idle)
	c.Printf("%d Idle %s\n\n", len(idle), jobsWord(idle))
	table("BLOCKED JOBS----------------", "WCLIMIT", "QUEUETIME", blocked)
	c.Printf("Total Jobs: %d   Active Jobs: %d   Idle Jobs: %d   Blocked Jobs: %d\n", len(s.jobs), len(active), len(idle), len(blocked))
}

func jobsWord(jobs []*model.JobStatus) string { return pick(len(jobs) == 1, "Job", "Jobs") }

func expansion(job *model.JobStatus) float64 { return 1 + float64(job.Waited)/float64(limit(job)) }

func (s *survey) printActive(c *console.Console, jobs []*model.JobStatus) {
	c.Printf("           JobName  S Par  Effic  XFactor  Q      User    Group    MHost Procs   Remaining            StartTime\n\n")
	for _, job := range jobs {
		efficiency := "------"
		if job.Usage != nil && job.Usage.WallMillis > 0 {
			efficiency = fmt.Sprintf("%.2f", percent(job.Usage.CPUMillis, job.Usage.WallMillis*job.Cores))
		}
		c.Printf("%18s  %s DEF %6s %8.1f %2.2s %9s %8s %8s %5d %11s %20s\n", job.ID, job.State.Letter(), efficiency, expansion(job), console.Printable(cmp.Or(qos(job), "DEFAULT")),
			job.Owner, job.Detail.Group, job.Detail.Shares[0].Node, job.Cores, clock(s.remaining(job)), date(job.Detail.Started))
	}
	busyCores, cores, _, _ := s.usage()
	c.Printf("\n%3d %-6s %5d of %5d Processors Active (%.2f%%)\n", len(jobs), jobsWord(jobs), busyCores, cores, percent(busyCores, cores))
}

func (s *survey) printIdle(c *console.Console, jobs []*model.JobStatus) {
	c.Printf("           JobName    Priority  XFactor  Q      User    Group  Procs     WCLimit     Class      SystemQueueTime\n\n")
	var backlog float64
	for _, job := range jobs {
		standing := job.Detail.Standing
		c.Printf("%18s%s %10.0f %8.1f %2.2s %9s %8s %6d %11s %9s %20s\n", job.ID, pick(standing.Estimate.Reserved, "*", " "), standing.Priority.Total, expansion(job),
			console.Printable(cmp.Or(qos(job), "-")), job.Owner, job.Detail.Group, job.Cores, clock(limit(job)), job.Queue, date(standing.Place.Since))
		backlog += float64(job.Cores) * float64(job.Walltime) / 3600
	}
	_, cores, _, _ := s.usage()
	c.Printf("\nJobs: %d  Total Backlog:  %.2f ProcHours  (%.2f Hours)\n", len(jobs), backlog, backlog/float64(max(cores, 1)))
}
