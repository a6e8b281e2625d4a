package maui

import (
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
)

func checknodeCommand() console.Command {
	return console.Command{
		Name:    "checknode",
		Summary: "Show a node, its usage and its reservations",
		Run:     checknode,
		Usage:   "checknode NODE...",
		Options: `
Dedicated resources are those that are allocated to jobs. Utilized resources are
those that the node reports as in use. A figure that is not known is left out.

Examples:
  checknode node01
      Show node01.
`,
	}
}

func checknode(c *console.Console, args []string) error {
	_, names, err := parseArgs(args, ":", 1, anyNumber)
	if err != nil {
		return err
	}
	v, err := fetchClusterView(c, api.JobQuery{Placed: true})
	if err != nil {
		return err
	}
	queues, err := c.Client.Queues()
	if err != nil {
		return err
	}
	reservations := v.reservationsByNode()
	var failure error
	for _, name := range names {
		nodes, err := api.ChooseNodes(v.nodes, name)
		if err != nil {
			failure = fail(c, "cannot locate node '%s'%s", name, v.nodeChoices())
		}
		for _, node := range nodes {
			v.printNode(c, &node, queues, reservations[node.Name])
		}
	}
	return failure
}

func (v *clusterView) printNode(
	c *console.Console, node *api.NodeStatus, queues []api.QueueStatus, reservations []reservation,
) {
	c.Printf("\n\nchecking node %s\n\nState:  %8s\n", node.Name, nodeState(node))
	c.Printf("Configured Resources: %s\n", formatResources(node.Capacity()))
	c.Printf("Utilized   Resources: %s\n", formatResources(utilized(node)))
	c.Printf("Dedicated  Resources: %s\n", formatResources(dedicated(node)))
	c.Printf("Opsys:         linux  Arch:      [NONE]\n")
	c.Printf("Speed:      1.00  Load:  %10s\n", formatLoad(node, 3))
	c.Printf("Network:    [DEFAULT]\n")
	c.Printf("Features:   %s\n", formatList(node.Properties))
	c.Printf("Attributes: [Batch]\n")
	c.Printf("Classes:    %s\n", v.formatClasses(node, queues, " "))
	c.Printf("\nReservations:\n")
	for _, r := range reservations {
		start, end, duration := r.formatTimes(v.now)
		c.Printf("  %s '%s'(x%d)  %s -> %s (%s)\n", r.kind(), r.id, r.coresOn(node.Name), start, end, duration)
	}
	if len(reservations) == 0 {
		c.Printf("NOTE:  no reservations on node\n")
	}
	var jobs []string
	for _, job := range node.Jobs {
		jobs = append(jobs, job.ID.String())
	}
	if len(jobs) > 0 {
		c.Printf("JobList:  %s\n", strings.Join(jobs, ","))
	}
	if node.Note != "" {
		c.Printf("NOTE:  %s\n", console.Printable(node.Note))
	}
	c.Printf("\n")
}
