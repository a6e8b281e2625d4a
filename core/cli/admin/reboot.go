package admin

import (
	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
)

func rebootCommand() console.Command {
	return console.Command{
		Name:    "reboot",
		Summary: "Reboot nodes, each when its jobs have ended",
		Run:     runReboot,
		Usage:   "purser reboot [--cancel] [--json] NODE...\npurser reboot [--json]",
		Options: `
purser reboot takes the nodes offline, and reboots each one when its last job
has ended. A node returns to service when it is healthy again, unless an
operator has also taken it offline.

NODE is a node's name, a range such as node[01-40], :PROPERTY or :ALL. With no
NODE, the command shows the progress of the reboots.

Options:
  --cancel  cancel the reboot of the nodes that are still waiting, and return
            them to service
  --json    print JSON

Examples:
  purser reboot :ALL
      Reboot every node, without stopping any job.
`,
	}
}

// pendingReboot is an entry of what purser reboot --json prints.
type pendingReboot struct {
	Node  string `json:"node"`
	By    string `json:"by"`
	Stage string `json:"stage"`
}

func runReboot(c *console.Console, args []string) error {
	flags := console.Flags()
	cancel := flags.Bool("cancel", false, "")
	asJSON := flags.Bool("json", false, "")
	names, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	if *cancel && len(names) == 0 {
		return pbstext.Usagef("name a node")
	}
	if len(names) > 0 {
		if _, err := c.Client.Reboot(api.RebootRequest{Nodes: names, Cancel: *cancel}); err != nil {
			return err
		}
	}
	return listReboots(c, *asJSON)
}

func listReboots(c *console.Console, asJSON bool) error {
	nodes, err := c.Client.Nodes()
	if err != nil {
		return err
	}
	pending := []pendingReboot{}
	for i := range nodes {
		if node := &nodes[i]; node.Reboot != nil {
			stage := dialect.RebootStage(node)
			pending = append(pending, pendingReboot{Node: node.Name, By: node.Reboot.By, Stage: stage})
		}
	}
	return printResult(c, pending, asJSON, func() {
		for _, reboot := range pending {
			c.Printf("%-20s %s\n", reboot.Node, console.Printable(reboot.Stage))
		}
		if len(pending) == 0 {
			c.Printf("No node is waiting for a reboot.\n")
		}
	})
}
