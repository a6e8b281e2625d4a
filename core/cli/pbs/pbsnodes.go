package pbs

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func pbsnodesCommand() console.Command {
	return console.Command{Name: "pbsnodes", Summary: "Show nodes, or take them offline", Run: pbsnodes, Status: func(error) int { return 1 },
		Usage: "pbsnodes [-a] [NODE...]\npbsnodes -l [-n] [STATE] [NODE...]\npbsnodes [-o|-c|-r] [-N NOTE] NODE...", Options: `
A NODE may be a range such as node[01-40], or :PROPERTY for all that have it.

  -a       every attribute of every node
  -l       one line for each node that is down or offline, or else is in STATE:
           all, up, active, free, offline or down
  -n       with -l, add the note
  -o       take offline: running jobs go on, and no more start
  -c, -r   bring back
  -N NOTE  set the note; an empty one, or n, clears it
`}
}

func pbsnodes(c *console.Console, args []string) error {
	var given letters
	var edits []model.Edit
	var server string
	operands, err := eachOption(args, "aclnN:ors:", func(o pbstext.Option) error {
		switch given += letters(o.Letter); o.Letter {
		case 's':
			server = o.Value
		case 'o':
			edits = append(edits, model.Edit{Attribute: "state", Op: model.Add, Value: "offline"})
		case 'c', 'r':
			edits = append(edits, model.Edit{Attribute: "state", Op: model.Remove, Value: "offline"})
		case 'N':
			edits = append(edits, model.Edit{Attribute: "note", Op: model.Assign, Value: pick(o.Value == "n", "", o.Value)})
		}
		return nil
	})
	switch err = cmp.Or(err, given.conflict([2]string{"aln", "ocrN"}, [2]string{"o", "cr"})); {
	case err != nil:
		return err
	case len(edits) > 0 && len(operands) == 0:
		return pbstext.Usagef("name a node")
	case given.has("n") && !given.has("l"):
		return pbstext.Usagef("-n goes with -l")
	}
	wanted := inState("trouble")
	if given.has("l") && len(operands) > 0 && inState(operands[0]) != nil {
		wanted, operands = inState(operands[0]), operands[1:]
	}
	nodes, err := c.Client.Nodes()
	if err = cmp.Or(err, checkServer(c, server)); err == nil {
		nodes, err = chooseNodes(c, nodes, operands)
	}
	switch {
	case err != nil:
		return worded(err)
	case len(edits) > 0:
		change := model.Change{Verb: model.Set, Kind: model.NodeKind, Edits: edits}
		for _, node := range nodes {
			change.Names = append(change.Names, node.Name)
		}
		_, err := c.Client.Change(change)
		return worded(err)
	}
	for _, node := range nodes {
		if !given.has("l") {
			printNode(c, &node)
		} else if states := strings.Join(node.States(), ","); wanted(&node) && given.has("n") && node.Note != "" {
			c.Printf("%-20s %-26s %s\n", node.Name, states, console.Printable(node.Note))
		} else if wanted(&node) {
			c.Printf("%-20s %s\n", node.Name, states)
		}
	}
	return nil
}

// inState is nil for a word that is no state.
func inState(word string) func(*model.NodeStatus) bool {
	switch word {
	case "all":
		return func(*model.NodeStatus) bool { return true }
	case "trouble":
		return func(n *model.NodeStatus) bool { return !n.Up || n.Offline }
	case "up":
		return func(n *model.NodeStatus) bool { return n.Up && !n.Offline }
	case "active", "busy":
		return func(n *model.NodeStatus) bool { return n.Full }
	case "free", "offline", "down", "job-exclusive", "unknown":
		return func(n *model.NodeStatus) bool { return slices.Contains(n.States(), word) }
	}
	return nil
}

func chooseNodes(c *console.Console, all []model.NodeStatus, operands []string) ([]model.NodeStatus, error) {
	if len(operands) == 0 && len(all) == 0 {
		return nil, errors.New("the server has no nodes; purser token and purser join add one")
	} else if len(operands) == 0 {
		return all, nil
	}
	chosen, err := model.ChooseStatuses(all, operands...)
	if model.HasCode(err, model.UnknownProperty) {
		c.Warnf("pbsnodes: %v", err)
		return nil, console.Exit(2)
	}
	return chosen, err
}

func printNode(c *console.Console, node *model.NodeStatus) {
	c.Printf("%s\n", node.Name)
	for _, field := range model.NodeTable().Fields(node, model.Torque) {
		c.Printf("     %s = %s\n", field.FullName(), console.Printable(field.Text()))
	}
	c.Printf("\n")
}
