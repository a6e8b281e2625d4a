package maui

import (
	"cmp"
	"fmt"
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func diagnoseCommand() console.Command {
	return console.Command{
		Name:    "diagnose",
		Summary: "Show priorities, fair share, nodes or jobs as tables",
		Run:     diagnose,
		Usage:   "diagnose -p|-f|-q|-r\ndiagnose -n [NODE]\ndiagnose -j [JOB]",
		Options: `
Options:
  -p  the priority of each idle job, with the points from each factor that has a
      weight
  -f  the fair share tree, with the usage and the target of each branch, as
      percentages
  -q  the blocked jobs, and why each is blocked
  -r  the reservations
  -n  all nodes, or only NODE. Memory, disk and swap are in megabytes
  -j  all unfinished jobs, or only JOB

Examples:
  diagnose -p
      See why one waiting job is ahead of another.
`,
	}
}

func diagnose(c *console.Console, args []string) error {
	given, operands, err := parseArgs(args, "fjnpqr", 0, 1)
	if err != nil {
		return err
	}
	mode, err := given.oneOf("fjnpqr")
	switch {
	case err != nil:
		return err
	case mode == 0:
		return pbstext.Usagef("choose one of -p, -f, -q, -r, -n and -j")
	case len(operands) > 0 && mode != 'j' && mode != 'n':
		return pbstext.Usagef("-%c takes no operand", mode)
	case mode == 'f':
		return diagnoseFairShare(c)
	}
	v, err := fetchClusterView(c, api.JobQuery{Placed: mode == 'n' || mode == 'r'})
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		name := operands[0]
		choices := v.nodeChoices()
		if mode == 'n' && !v.keepNode(name) {
			return fail(c, "cannot locate node '%s'%s", name, choices)
		}
		if mode == 'j' && !v.keepJob(name) {
			return fail(c, "%s", noSuchJob(name))
		}
	}
	active, idle, blocked := v.groupJobs()
	switch mode {
	case 'n':
		return v.diagnoseNodes(c)
	case 'j':
		diagnoseJobs(c, v.jobs, len(active))
	case 'r':
		v.diagnoseReservations(c)
	case 'p':
		diagnosePriorities(c, idle)
	default:
		diagnoseBlocked(c, blocked)
	}
	return nil
}

// keepNode removes every node but one from the view, and tells whether that one exists.
func (v *clusterView) keepNode(name string) bool {
	v.nodes = slices.DeleteFunc(v.nodes, func(n api.NodeStatus) bool { return !model.SameHost(n.Name, name) })
	return len(v.nodes) > 0
}

// keepJob removes from the view all but one job, or the members of one array, and tells whether any job is left.
func (v *clusterView) keepJob(id string) bool {
	ref, err := model.ParseJobRef(id)
	if err != nil {
		return false
	}
	v.jobs = slices.DeleteFunc(v.jobs, func(job *api.JobStatus) bool { return !ref.ID.Covers(job.ID) })
	return len(v.jobs) > 0
}

// diagnoseJobs prints the table of diagnose -j.
func diagnoseJobs(c *console.Console, jobs []*api.JobStatus, active int) {
	c.Printf("Name                  State Par Proc QOS     WCLimit R  Min     User    Group  Account  QueuedTime")
	c.Printf("  Network  Opsys   Arch    Mem   Disk  Procs       Class Features\n\n")
	for _, job := range jobs {
		_, reserved := walltimeReservation(job)
		chunk := &job.Detail.Request.Chunks[0]
		partition := ifElse(isActive(job), "DEF", "ALL")
		account := console.Printable(cmp.Or(job.Detail.Account, "-"))
		memory := fmt.Sprint(">=", chunk.Each.Get(resource.Mem)/megabyte)
		c.Printf("%-18s %8s %3s %4d %3.3s ", job.ID, jobState(job), partition, job.Cores, qosName(job, "DEF"))
		c.Printf("%11s %d %4d ", formatDuration(wallLimit(job)), ifElse(reserved, 1, 0), job.Cores)
		c.Printf("%8s %8s %8s %11s ", job.Owner, job.Detail.Group, account, formatDuration(job.Waited))
		c.Printf("  [NONE] [NONE] [NONE] %6s    >=0    NC0 ", memory)
		c.Printf("%11s %s\n", "["+job.Queue+":1]", formatList(features(job, chunk)))
	}
	c.Printf("\n\nTotal Jobs: %d  Active Jobs: %d\n\n", len(jobs), active)
}

// diagnoseBlocked prints the list of diagnose -q.
func diagnoseBlocked(c *console.Console, jobs []*api.JobStatus) {
	c.Printf("Diagnosing blocked jobs (partition ALL)\n\n")
	for _, job := range jobs {
		c.Printf("job %-20s %s\n", job.ID, console.Printable(job.Detail.Reason.Text))
	}
	c.Printf("\n")
}

// diagnoseReservations prints the table of diagnose -r.
func (v *clusterView) diagnoseReservations(c *console.Console) {
	const row = "%-26s %4s %3s %11s %11s %12s %4v %4v %4v\n"
	c.Printf("Diagnosing Reservations\n")
	c.Printf(row, "ResID", "Type", "Par", "StartTime", "EndTime", "Duration", "Node", "Task", "Proc")
	c.Printf(row, "-----", "----", "---", "---------", "-------", "--------", "----", "----", "----")
	for _, r := range v.allReservations() {
		start, end, duration := r.formatTimes(v.now)
		cores := totalCores(r.nodes)
		c.Printf(row, r.id, r.kind(), "DEF", start, end, duration, len(r.nodes), cores, cores)
	}
}

// diagnoseNodes prints the table of diagnose -n.
func (v *clusterView) diagnoseNodes(c *console.Console) error {
	queues, err := c.Client.Queues()
	if err != nil {
		return err
	}
	c.Printf("diagnosing node table (%d nodes)\n", len(v.nodes))
	c.Printf("Name                    State  Procs     Memory         Disk          Swap      Speed  Opsys   Arch Par")
	c.Printf("   Load Res Classes                        Network                        Features              \n\n")
	var totalFree, totalCapacity resource.Bundle
	reservations := v.reservationsByNode()
	inState := map[string]int{}
	for i := range v.nodes {
		node := &v.nodes[i]
		capacity := node.Capacity()
		var free resource.Bundle
		if node.Up && !node.Offline {
			free = resource.Bundle{}.Max(capacity.Plus(dedicated(node), -1))
		}
		totalFree = totalFree.Plus(free, 1)
		totalCapacity = totalCapacity.Plus(capacity, 1)
		inState[nodeState(node)]++
		c.Printf("%-20s %8s %s ", node.Name, nodeState(node), formatFree(free, capacity))
		c.Printf(" 1.00  linux [NONE] DEF %6s %03d ", formatLoad(node, 2), len(reservations[node.Name]))
		c.Printf("%-30.30s %-30s %-20s\n", v.formatClasses(node, queues, "_"), "[DEFAULT]", formatList(node.Properties))
	}
	c.Printf("%-20s %8s %s\n\n", "-----", "---", formatFree(totalFree, totalCapacity))
	active := inState["Busy"] + inState["Running"] + inState["Draining"]
	down := inState["Down"] + inState["Drained"]
	c.Printf("Total Nodes: %d  (Active: %d  Idle: %d  Down: %d)\n\n", len(v.nodes), active, inState["Idle"], down)
	return nil
}

// formatFree formats the columns for cores, memory, disk and swap, each as FREE:CAPACITY.
func formatFree(free, capacity resource.Bundle) string {
	text := fmt.Sprintf("%3d:%-3d", free.Cores, capacity.Cores)
	for _, name := range []string{resource.Mem, "disk", resource.Swap} {
		if capacity.Get(name) == 0 {
			text += fmt.Sprintf(" %6s:%-6s", "-", "-")
		} else {
			text += fmt.Sprintf(" %6d:%-6d", free.Get(name)/megabyte, capacity.Get(name)/megabyte)
		}
	}
	return text
}
