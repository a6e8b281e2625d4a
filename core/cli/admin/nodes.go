package admin

import (
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func rebootCommand() console.Command {
	return console.Command{Name: "reboot", Summary: "Reboot nodes as each becomes empty", Run: reboot,
		Usage: "purser reboot [--cancel] [--json] NODE...\npurser reboot [--json]", Options: `
Takes the nodes offline, reboots each when its jobs have ended, and brings it back
once it is healthy, unless an operator has taken it offline as well. A NODE may be
a range such as node[01-40], :PROPERTY, or :ALL. With none, it shows the progress.

  --cancel  bring back those that are still waiting
`}
}

func reboot(c *console.Console, args []string) error {
	flags := console.Flags()
	cancel, asJSON := flags.Bool("cancel", false, ""), flags.Bool("json", false, "")
	operands, err := console.AllOperands(flags, args)
	if err == nil && len(operands) > 0 {
		_, err = c.Client.Reboot(api.Reboot{Nodes: operands, Cancel: *cancel})
	} else if err == nil && *cancel {
		err = pbstext.Usagef("name a node")
	}
	if err != nil {
		return err
	}
	type progress struct {
		Node  string `json:"node"`
		By    string `json:"by"`
		Stage string `json:"stage"`
	}
	nodes, err := c.Client.Nodes()
	pending := []progress{}
	for _, node := range slices.DeleteFunc(nodes, func(n model.NodeStatus) bool { return n.Reboot == nil }) {
		pending = append(pending, progress{node.Name, node.Reboot.By, node.RebootStage()})
	}
	return report(c, pending, err, *asJSON, func() {
		for _, p := range pending {
			c.Printf("%-20s %s\n", p.Node, console.Printable(p.Stage))
		}
		if len(pending) == 0 {
			c.Printf("No node is waiting for a reboot.\n")
		}
	})
}
