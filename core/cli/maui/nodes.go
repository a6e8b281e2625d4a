package maui

import (
	"cmp"
	"fmt"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/resource"
)

func checknodeCommand() console.Command {
	return console.Command{Name: "checknode", Summary: "Show a node, its use and what is planned on it", Run: checknode, Usage: "checknode NODE...", Options: `
Dedicated resources are those on the books, and utilized ones those that the node
reports. A figure that is not known is left out.
`}
}

func dedicated(node *model.NodeStatus) (used resource.Bundle) {
	for _, value := range node.Assigned {
		used = used.With(value.Name, value.Amount)
	}
	return used
}

func nodeState(node *model.NodeStatus) string {
	switch busy := dedicated(node).Cores > 0; {
	case !node.Up:
		return "Down"
	case node.Offline:
		return pick(busy, "Draining", "Drained")
	case node.Full:
		return "Busy"
	case busy:
		return "Running"
	}
	return "Idle"
}

func amounts(b resource.Bundle) string {
	var parts []string
	for name, n := range b.All() {
		switch name {
		case resource.Cores:
			parts = append(parts, fmt.Sprint("PROCS: ", n))
		case resource.Mem, resource.Swap:
			parts = append(parts, strings.ToUpper(name)+": "+size(n))
		case resource.GPUs:
			parts = append(parts, fmt.Sprint("GPUS: ", n))
		}
	}
	return cmp.Or(strings.Join(parts, "  "), none)
}

// telemetry is empty while a node is away.
func telemetry(node *model.NodeStatus) model.Telemetry {
	return model.Or(model.Telemetry{}, pick(node.Connected, node.Telemetry, nil))
}

func utilized(node *model.NodeStatus) resource.Bundle {
	t := telemetry(node)
	m := model.Or(model.Memory{}, t.Memory)
	return resource.Bundle{Cores: min(int64(model.Or(0, t.Load)+0.5), node.Capacity().Cores), Mem: int64(m.Total - min(m.Available, m.Total))}.
		With(resource.Swap, int64(m.SwapTotal-min(m.SwapFree, m.SwapTotal)))
}

func load(node *model.NodeStatus, decimals int) string {
	if load := telemetry(node).Load; load != nil {
		return fmt.Sprintf("%.*f", decimals, *load)
	}
	return none
}

// classes is the queues whose jobs may use a node, each with the cores that are free there.
func classes(node *model.NodeStatus, tied map[string]bool, queues []model.QueueStatus, separator string) string {
	var items []string
	cores := node.Capacity().Cores
	for _, queue := range queues {
		if !queue.Route && !queue.Reserved && (node.Queue == queue.Name || node.Queue == "" && !tied[queue.Name]) {
			items = append(items, fmt.Sprintf("%s%s%d:%d", queue.Name, separator, pick(queue.Started, max(cores-dedicated(node).Cores, 0), 0), cores))
		}
	}
	return bracketed(items)
}

func checknode(c *console.Console, args []string) error {
	_, names, err := parse(args, ":", 1, anyNumber)
	if err != nil {
		return err
	}
	s, err := takeSurvey(c, api.JobQuery{Placed: true})
	if err != nil {
		return err
	}
	queues, err := c.Client.Queues()
	if err != nil {
		return err
	}
	bookings := s.bookingsByNode()
	for _, name := range names {
		chosen, unknown := model.ChooseStatuses(s.nodes, name)
		if unknown != nil {
			err = fail(c, "cannot locate node '%s'", name)
		}
		for _, node := range chosen {
			s.printNode(c, &node, queues, bookings[node.Name])
		}
	}
	return err
}

func (s *survey) printNode(c *console.Console, node *model.NodeStatus, queues []model.QueueStatus, bookings []booking) {
	c.Printf("\n\nchecking node %s\n\nState:  %8s\n", node.Name, nodeState(node))
	c.Printf("Configured Resources: %s\nUtilized   Resources: %s\nDedicated  Resources: %s\n", amounts(node.Capacity()), amounts(utilized(node)), amounts(dedicated(node)))
	c.Printf("Opsys:         linux  Arch:      [NONE]\nSpeed:      1.00  Load:  %10s\nNetwork:    [DEFAULT]\n", load(node, 3))
	c.Printf("Features:   %s\nAttributes: [Batch]\nClasses:    %s\n\nReservations:\n", bracketed(node.Properties), classes(node, s.tied, queues, " "))
	for _, b := range bookings {
		c.Printf("  %s '%s'(x%d)  %s -> %s (%s)\n", b.kind(), b.id, b.coresOn(node.Name), between(s.now, b.Start), between(s.now, b.End), between(b.Start, b.End))
	}
	if len(bookings) == 0 {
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

func diagnoseNodes(c *console.Console, s *survey) error {
	queues, err := c.Client.Queues()
	if err != nil {
		return err
	}
	columns := func(free, all resource.Bundle) string {
		pair := func(name string) string {
			return pick(all.Get(name) == 0, fmt.Sprintf("%6s:%-6s", "-", "-"), fmt.Sprintf("%6d:%-6d", free.Get(name)/megabyte, all.Get(name)/megabyte))
		}
		return fmt.Sprintf("%3d:%-3d %s %s %s", free.Cores, all.Cores, pair(resource.Mem), pair("disk"), pair(resource.Swap))
	}
	c.Printf("diagnosing node table (%d nodes)\n", len(s.nodes))
	c.Printf("Name                    State  Procs     Memory         Disk          Swap      Speed  Opsys   Arch Par   Load Res Classes                        Network                        Features              \n\n")
	var allFree, all resource.Bundle
	bookings, states := s.bookingsByNode(), map[string]int{}
	for _, node := range s.nodes {
		capacity := node.Capacity()
		free := resource.Bundle{}.Max(capacity.Plus(dedicated(&node), -1))
		if !node.Up || node.Offline {
			free = resource.Bundle{}
		}
		allFree, all = allFree.Plus(free, 1), all.Plus(capacity, 1)
		states[nodeState(&node)]++
		c.Printf("%-20s %8s %s  1.00  linux [NONE] DEF %6s %03d %-30.30s %-30s %-20s\n", node.Name, nodeState(&node), columns(free, capacity), load(&node, 2),
			len(bookings[node.Name]), classes(&node, s.tied, queues, "_"), "[DEFAULT]", bracketed(node.Properties))
	}
	c.Printf("%-20s %8s %s\n\n", "-----", "---", columns(allFree, all))
	c.Printf("Total Nodes: %d  (Active: %d  Idle: %d  Down: %d)\n\n", len(s.nodes), states["Busy"]+states["Running"]+states["Draining"], states["Idle"], states["Down"]+states["Drained"])
	return nil
}
