package maui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/resource"
)

func checkjobCommand() console.Command {
	return console.Command{Name: "checkjob", Summary: "Show a job, and why it waits", Run: checkjob, Usage: "checkjob [-v] JOB...", Options: `
  -v  add each node's refusal, who is in the way, and what would start the job
`}
}

// ask has already reported an unknown job when it fails.
func ask(c *console.Console, id string, suggest bool) (why api.Why, err error) {
	ref, err := model.ParseJobRef(id)
	if err == nil {
		why, err = c.Client.Why(api.Question{Job: &ref, NoSuggestions: !suggest})
	}
	if model.HasCode(err, model.UnknownJob) || model.HasCode(err, model.BadJobID) {
		return why, fail(c, "cannot locate job '%s'", id)
	} else if err != nil {
		return why, fail(c, "%v", err)
	}
	return why, nil
}

func checkjob(c *console.Console, args []string) error {
	given, ids, err := parse(args, "v", 1, anyNumber)
	if err != nil {
		return err
	}
	reservations, err := c.Client.Reservations()
	if err != nil {
		return fail(c, "%v", err)
	}
	for _, id := range ids {
		why, failure := ask(c, id, given.has('v'))
		if err = cmp.Or(err, failure); failure == nil {
			printJob(c, &why, reservations, given.has('v'))
		}
	}
	return err
}

func printJob(c *console.Console, why *api.Why, reservations []model.ReservationStatus, verbose bool) {
	job, d := why.Job, why.Job.Detail
	c.Printf("\n\nchecking job %s%s\n\n", job.ID, pick(verbose, " (RM job '"+job.ID.On(d.Server)+"')", ""))
	c.Printf("State: %s\nCreds:  user:%s  group:%s  %sclass:%s  qos:%s\n", jobState(job), job.Owner, d.Group,
		pick(d.Account == "", "", "account:"+console.Printable(d.Account)+"  "), job.Queue, console.Printable(cmp.Or(qos(job), "DEFAULT")))
	c.Printf("WallTime: %s of %s\nSubmitTime: %s\n", clock(model.Or(0, job.Elapsed)), clock(limit(job)), date(d.Created))
	waitEnd := cmp.Or(d.Started, d.Ended, why.Now)
	c.Printf("  (Time Queued  Total: %s  Eligible: %s)\n\n", clock(job.Waited), clock(waitEnd.SecondsSince(cmp.Or(d.Eligible, waitEnd))))
	if d.Started != 0 {
		c.Printf("StartTime: %s\n", date(d.Started))
	}
	c.Printf("Total Tasks: %d\n", job.Cores)
	for i, chunk := range d.Request.Chunks {
		printRequirement(c, job, i, &chunk, verbose)
	}
	if len(d.Shares) > 0 {
		c.Printf("Allocated Nodes:\n")
		for _, share := range d.Shares {
			c.Printf("[%s:%d]", share.Node, share.Amounts.Cores)
		}
		c.Printf("\n")
	}
	c.Printf("\n\nIWD: %s  Executable:  %s\nStartCount: %d\nPartitionMask: [ALL]\n", console.Printable(cmp.Or(d.InitDir, none)), none, d.Runs)
	c.Printf("%s\n", pick(d.NoRerun, "", "Flags:       RESTARTABLE\n"))
	if hosts := hostList(job); len(hosts) > 0 {
		c.Printf("HostList:\n  %s\n", bracketed(hosts))
	}
	if b, found := bookingOf(job, reservations); found {
		c.Printf("Reservation '%s' (%s -> %s  Duration: %s)\n", b.id, between(why.Now, b.Start), between(why.Now, b.End),
			clock(min(limit(job), b.Seconds())))
	}
	if d.Comment != "" {
		c.Printf("Messages:  %s\n", console.Printable(d.Comment))
	}
	c.Printf("PE:  %d.00%s\n", job.Cores, pick(d.Standing == nil, "", fmt.Sprintf("  StartPriority:  %.0f", why.Priority.Total)))
	printObstacles(c, why, verbose)
	c.Printf("\n")
}

func hostList(job *model.JobStatus) []string {
	return strings.FieldsFunc(job.Detail.Resources.Get(resource.HostList).Text, func(r rune) bool { return r == '+' })
}

// features is a chunk's labels, less the one that stands for the job's hostlist.
func features(job *model.JobStatus, chunk *resource.Chunk) []string {
	hosts := strings.Join(hostList(job), "|")
	return slices.DeleteFunc(slices.Clone(chunk.Labels), func(label string) bool { return label == hosts })
}

// printRequirement counts each core as a task.
func printRequirement(c *console.Console, job *model.JobStatus, index int, chunk *resource.Chunk, verbose bool) {
	wanted := features(job, chunk)
	for _, want := range chunk.Wants {
		wanted = append(wanted, console.Printable(want.String()))
	}
	atLeast := func(name string) string { return pick(chunk.Each.Get(name) == 0, "0", size(chunk.Each.Get(name))) }
	c.Printf("\nReq[%d]  TaskCount: %d  Partition: %s\n", index, chunk.Count*chunk.Each.Cores, pick(isActive(job), "DEFAULT", "ALL"))
	c.Printf("Network: [NONE]  Memory >= %s  Disk >= 0  Swap >= %s\n", atLeast(resource.Mem), atLeast(resource.Swap))
	c.Printf("Opsys: [NONE]  Arch: [NONE]  Features: %s\n", bracketed(wanted))
	if mem := chunk.Each.Mem / max(chunk.Each.Cores, 1); mem > 0 || verbose {
		c.Printf("Dedicated Resources Per Task: %s\n", amounts(resource.Bundle{Cores: 1, Mem: mem}))
	}
	if request := &job.Detail.Request; verbose {
		c.Printf("NodeAccess: %s\n", pick(request.Exclusive, "SINGLEJOB", pick(request.SingleUser, "SINGLEUSER", "SHARED")))
		c.Printf("TasksPerNode: %d  NodeCount: %d\n", chunk.Each.Cores, chunk.Count)
	}
}

func causeWord(cause string) string {
	return cmp.Or(map[string]string{resource.Cores: "CPU", resource.Mem: "Memory", resource.Swap: "Swap", "state": "State", "feature": "Features",
		"queue": "Class", "sharing": "Policy", "hook": "Policy", "reservation": "ReserveTime"}[cause], cause)
}

func printObstacles(c *console.Console, why *api.Why, verbose bool) {
	for _, o := range why.Obstacles {
		switch text := console.Printable(o.Text); {
		case o.Kind == model.AboutToStart:
			c.Printf("job can run in partition DEFAULT (%s)\n", text)
		case blocks(o.Kind):
			c.Printf("cannot select job %s for partition DEFAULT (%s)\n", why.Job.ID, text)
		default:
			c.Printf("job cannot run in partition DEFAULT (%s)\n", text)
		}
	}
	counts, refusals := map[string]int{}, map[string][]string{}
	for _, r := range why.Rejections {
		counts[causeWord(r.Cause)] += len(r.Nodes)
		for _, node := range r.Nodes {
			refusals[node] = append(refusals[node], causeWord(r.Cause)+" ("+console.Printable(r.Text)+")")
		}
	}
	if len(counts) > 0 {
		c.Printf("\nRejection Reasons: ")
		for _, word := range slices.Sorted(maps.Keys(counts)) {
			c.Printf("[%-13s:%5d]", word, counts[word])
		}
		c.Printf("\n")
	}
	if verbose && len(refusals) > 0 {
		c.Printf("\nDetailed Node Availability Information:\n\n")
		for _, node := range slices.Sorted(maps.Keys(refusals)) {
			c.Printf("%-24s rejected : %s\n", node, strings.Join(refusals[node], ", "))
		}
	}
	if verbose && len(why.InTheWay)+len(why.Suggestions) > 0 {
		c.Printf("\n")
		for _, o := range why.InTheWay {
			c.Printf("NOTE:  %s\n", o.Text)
		}
		for _, s := range why.Suggestions {
			c.Printf("NOTE:  to start now, %s\n", console.Printable(s.Text))
		}
	}
}
