package pbs

import (
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func pingdCommand() console.Command {
	return console.Command{
		Name:    "pingd",
		Summary: "Show the jobs that each node reports",
		Run:     pingd,
		Status:  exitStatus,
		Usage:   "pingd [-s]",
		Options: `
pingd shows what the nodes say that they are running, which may differ from the
head's records. A job is marked stray if the head has no such job on that node.
A line is marked stale if the node cannot be reached, and then shows its last
report.

Options:
  -s  show only the totals
`,
	}
}

func pingd(c *console.Console, args []string) error {
	given, operands, err := parseFlags(args, "s")
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		return pbstext.Usagef("pingd takes no operand")
	}
	server, err := c.Client.Status()
	if err != nil {
		return wrapError(c, err)
	}
	nodes, err := c.Client.Nodes()
	if err != nil {
		return wrapError(c, err)
	}
	if !given.has("s") {
		c.Printf("Node                 Job ID                  SessID Remarks\n")
		c.Printf("-------------------- ----------------------- ------ -------\n")
		for _, node := range nodes {
			printReport(c, &node)
		}
		c.Printf("\n")
	}
	printNodeTotals(c, nodes, int(model.WithDefault(0, server.InteractiveNodes)))
	return nil
}

// printReport prints a row for each job in a node's latest report.
func printReport(c *console.Console, node *api.NodeStatus) {
	var stale string
	if !node.Connected && node.LastReport == 0 {
		stale = "not responding"
	} else if !node.Connected {
		stale = "stale (" + decimal(model.At(time.Now()).SecondsSince(node.LastReport)) + "s old)"
	}
	row := func(job, session string, remarks ...string) {
		remarks = slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
		c.Printf("%-20s %-23s %6s %s\n", node.Name, job, session, strings.Join(remarks, ", "))
	}
	for _, job := range node.Reported {
		session := unlessZero(int64(job.Session), decimal)
		interactive := pick(job.Interactive, "interactive", "")
		row(job.ID.On(node.Server), session, interactive, pick(job.Stray, "stray", ""), stale)
	}
	if len(node.Reported) == 0 {
		row("--", missing, stale)
	}
}

// hostsJob tells whether a node has an interactive job, or a batch job, that is not fenced.
func hostsJob(node *api.NodeStatus, interactive bool) bool {
	return slices.ContainsFunc(node.Jobs, func(j api.NodeJob) bool { return !j.Fenced && j.Interactive == interactive })
}

// printNodeTotals prints the summary. reserved is the server's interactive_nodes. A node that does not respond counts
// as hosting its jobs for as long as the ledger says so, but never as busy or free.
func printNodeTotals(c *console.Console, nodes []api.NodeStatus, reserved int) {
	var busy, free, silent, batch, interactive int
	for _, node := range nodes {
		hostsBatch := hostsJob(&node, false)
		if hostsBatch {
			batch++
		}
		hostsInteractive := hostsJob(&node, true)
		if hostsInteractive {
			interactive++
		}
		switch {
		case !node.Connected:
			silent++
		case hostsBatch || hostsInteractive:
			busy++
		case node.Up && !node.Offline && len(node.Jobs) == 0:
			free++
		}
	}
	c.Printf("Total: %d\n", len(nodes))
	c.Printf("Total busy: %d\n", busy)
	c.Printf("Total free: %d\n", free)
	c.Printf("Total not responding to ping (try again): %d\n", silent)
	if other := len(nodes) - busy - free - silent; other > 0 {
		c.Printf("Total offline or fenced: %d\n", other)
	}
	remaining := free
	if reserved > 0 {
		c.Printf("Compute nodes are being scheduled by PBS, "+
			"but %d nodes are currently reserved for non-PBS interactive use.\n", reserved)
		remaining = min(max(reserved-interactive, 0), free)
	} else {
		c.Printf("Compute nodes are being scheduled by PBS.\n")
	}
	c.Printf("Nodes currently hosting PBS jobs: %d\n", batch)
	c.Printf("Nodes currently hosting interactive jobs: %d\n", interactive)
	c.Printf("Free nodes remaining for interactive jobs: %d\n", remaining)
}
