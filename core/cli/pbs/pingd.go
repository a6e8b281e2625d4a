package pbs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func pingdCommand() console.Command {
	return console.Command{Name: "pingd", Summary: "Show what the nodes themselves say that they run", Run: pingd, Status: status, Usage: "pingd [-s]", Options: `
A stray is a run for which the head has no job. A stale report is the last one
from a node that cannot be reached.

  -s  only the summary
`}
}

func pingd(c *console.Console, args []string) error {
	summaryOnly := false
	operands, err := eachOption(args, "s", func(pbstext.Option) error { summaryOnly = true; return nil })
	if err != nil || len(operands) > 0 {
		return cmp.Or(err, pbstext.Usagef("pingd takes no operand"))
	}
	server, err := c.Client.Status()
	if err != nil {
		return worded(c, err)
	}
	nodes, err := c.Client.Nodes()
	if err != nil {
		return worded(c, err)
	}
	if !summaryOnly {
		c.Printf("Node                 Job ID                  SessID Remarks\n-------------------- ----------------------- ------ -------\n")
		for _, node := range nodes {
			printReport(c, &node)
		}
		c.Printf("\n")
	}
	printCensus(c, nodes, int(model.Or(0, server.InteractiveNodes)))
	return nil
}

func printReport(c *console.Console, node *model.NodeStatus) {
	var stale string
	if !node.Connected && node.Heard == 0 {
		stale = "not responding"
	} else if !node.Connected {
		stale = "stale (" + decimal(model.At(time.Now()).SecondsSince(node.Heard)) + "s old)"
	}
	row := func(job, session string, remarks ...string) {
		remarks = slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
		c.Printf("%-20s %-23s %6s %s\n", node.Name, job, session, strings.Join(remarks, ", "))
	}
	for _, job := range node.Reported {
		row(job.ID.On(node.Server), unlessZero(int64(job.Session), decimal), pick(job.Interactive, "interactive", ""), pick(job.Stray, "stray", ""), stale)
	}
	if len(node.Reported) == 0 {
		row("--", missing, stale)
	}
}

// printCensus counts a silent node as hosting its jobs for as long as the ledger does, and never as busy or free.
func printCensus(c *console.Console, nodes []model.NodeStatus, kept int) {
	var busy, free, silent, batch, interactive int
	for _, node := range nodes {
		hosts := func(isInteractive bool) int {
			if slices.ContainsFunc(node.Jobs, func(j model.NodeJob) bool { return !j.Fenced && j.Interactive == isInteractive }) {
				return 1
			}
			return 0
		}
		batch, interactive = batch+hosts(false), interactive+hosts(true)
		switch {
		case !node.Connected:
			silent++
		case hosts(false)+hosts(true) > 0:
			busy++
		case node.Up && !node.Offline && len(node.Jobs) == 0:
			free++
		}
	}
	c.Printf("Total: %d\nTotal busy: %d\nTotal free: %d\nTotal not responding to ping (try again): %d\n", len(nodes), busy, free, silent)
	if other := len(nodes) - busy - free - silent; other > 0 {
		c.Printf("Total offline or fenced: %d\n", other)
	}
	remaining := free
	if kept > 0 {
		c.Printf("Compute nodes are being scheduled by PBS, but %d nodes are currently reserved for non-PBS interactive use.\n", kept)
		remaining = min(max(kept-interactive, 0), free)
	} else {
		c.Printf("Compute nodes are being scheduled by PBS.\n")
	}
	c.Printf("Nodes currently hosting PBS jobs: %d\nNodes currently hosting interactive jobs: %d\nFree nodes remaining for interactive jobs: %d\n", batch, interactive, remaining)
}
