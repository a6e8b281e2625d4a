package pbs

import (
	"cmp"
	"errors"
	"slices"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func pbsnodesCommand() console.Command {
	return console.Command{Name: "pbsnodes", Summary: "Show nodes, or take them offline", Run: pbsnodes, Status: func(*console.Console, error) int { return 1 },
		Usage: "pbsnodes [-a] [-x|-S [-j] [-L]] [-F FORMAT [-D TEXT]] [NODE...]\npbsnodes -l [-n] [STATE] [NODE...]\npbsnodes [-o|-c|-r] [-N|-C|-A NOTE] NODE...", Options: `
A NODE may be a range such as node[01-40], or :PROPERTY for all that have it.
  -a         every attribute of every node
  -l         one line for each node that is down or offline, or else is in STATE:
             all, up, active, free, offline or down
  -o         take offline: running jobs go on, and no more start
  -c, -r     bring back
  -s SERVER  must be this one
  -q         print no error

These give TORQUE's output at any site:
  -x         XML
  -n         with -l, add the note
  -N NOTE    set the note; an empty one, or n, clears it
  -A NOTE    add to the note

These give OpenPBS's:
  -S         one line for each node; -j its jobs and what is free; -L uncut
  -F FORMAT  json or dsv; -D TEXT is the latter's delimiter
  -C NOTE    set the note
  -v, -H     the NODEs are vnodes, or hosts; each host is one vnode
`}
}

// nodesCall is one call of pbsnodes.
type nodesCall struct {
	*console.Console
	letters
	formChoice
	edits            []model.Edit
	server, addition string
}

func pbsnodes(c *console.Console, args []string) error {
	p := nodesCall{Console: c}
	operands, err := eachOption(args, "aA:cC:D:F:HjlLnN:oqrs:Svx", func(o pbstext.Option) error {
		switch p.letters += letters(o.Letter); o.Letter {
		case 's':
			p.server = o.Value
		case 'A':
			p.addition = o.Value
		case 'o':
			p.edits = append(p.edits, model.Edit{Attribute: "state", Op: model.Add, Value: "offline"})
		case 'c', 'r':
			p.edits = append(p.edits, model.Edit{Attribute: "state", Op: model.Remove, Value: "offline"})
		case 'N', 'C':
			p.edits = append(p.edits, model.Edit{Attribute: "note", Op: model.Assign, Value: pick(o.Value == "n" && o.Letter == 'N', "", o.Value)})
		}
		return p.take(o)
	})
	switch err = cmp.Or(err, p.check(), p.decide(c, "AnNx", "CDFHjLSv"), p.conflict([2]string{"alnxFS", "ocrACN"}, [2]string{"o", "cr"}, [2]string{"l", "FS"}, [2]string{"A", "N"})); {
	case err != nil:
		return err
	case len(operands) == 0 && (p.has("ocrACN") || isOpenPBS(c) && !p.has("al")):
		return pbstext.Usagef("name a node%s", pick(p.has("ocrACN"), "", ", or give -a"))
	case p.has("n") && !p.has("l"):
		return pbstext.Usagef("-n goes with -l")
	case p.has("jL") && !p.has("S"):
		return pbstext.Usagef("-j and -L go with -S")
	}
	if err = p.run(operands); err != nil && p.has("q") {
		return console.Exit(1)
	} else if model.HasCode(err, model.UnknownProperty) {
		c.Warnf("pbsnodes: %v", err)
		return console.Exit(2)
	}
	return worded(c, err)
}

func (p *nodesCall) run(operands []string) error {
	wanted := inState(pick(p.has("l"), "trouble", "all"))
	if p.has("l") && len(operands) > 0 && inState(operands[0]) != nil {
		wanted, operands = inState(operands[0]), operands[1:]
	}
	nodes, err := p.Client.Nodes()
	switch err = cmp.Or(err, checkServer(p.Console, p.server)); {
	case err != nil:
	case len(operands) > 0:
		nodes, err = model.ChooseStatuses(nodes, operands...)
	case len(nodes) == 0:
		err = errors.New("the server has no nodes; purser token and purser join add one")
	}
	if err != nil {
		return err
	} else if p.has("ocrACN") {
		return p.change(nodes)
	}
	return p.show(slices.DeleteFunc(nodes, func(node model.NodeStatus) bool { return !wanted(&node) }))
}

// change is one request, unless -A makes the notes differ.
func (p *nodesCall) change(nodes []model.NodeStatus) error {
	byNote := map[string][]string{}
	for _, node := range nodes {
		note := pick(p.has("A"), node.Note+pick(node.Note == "", "", ", ")+p.addition, "")
		byNote[note] = append(byNote[note], node.Name)
	}
	for note, names := range byNote {
		edits := append(slices.Clip(p.edits), pick(p.has("A"), []model.Edit{{Attribute: "note", Op: model.Assign, Value: note}}, nil)...)
		if _, err := p.Client.Change(model.Change{Verb: model.Set, Kind: model.NodeKind, Names: names, Edits: edits}); err != nil {
			return err
		}
	}
	return nil
}

func (p *nodesCall) show(nodes []model.NodeStatus) error {
	dialect, form := p.Client.Dialect(), p.open(p.Console, "nodes")
	if p.has("x") {
		form = &xmlForm{Console: p.Console, kind: "Node", key: "name"}
	}
	table, columns := pick(dialect == model.OpenPBS, model.VnodeTable, model.NodeTable)(), pick(p.has("j"), loadColumns, hardwareColumns)
	if p.has("S") && form == nil {
		p.Printf("%s", pick(p.has("j"), loadHeader, hardwareHeader))
	}
	for _, node := range nodes {
		switch {
		case form != nil && p.has("S"):
			form.print("vnode=", node.Name, summaryFields(columns(&node)))
		case form != nil:
			form.print("Name=", node.Name, table.Fields(&node, dialect))
		case p.has("S"):
			p.Printf("%s\n", summaryRow(&node, columns(&node), p.has("L")))
		case p.has("l") && node.Note != "" && (p.has("n") || dialect == model.OpenPBS):
			p.Printf("%-20s %-*s %s\n", node.Name, pick(p.has("n"), 26, 0), node.State(dialect), console.Printable(node.Note))
		case p.has("l"):
			p.Printf("%-20s %s\n", node.Name, node.State(dialect))
		default:
			p.Printf("%s\n", node.Name)
			for _, field := range table.Fields(&node, dialect) {
				p.Printf("     %s = %s\n", field.FullName(), console.Printable(field.Text()))
			}
			p.Printf("\n")
		}
	}
	if form == nil {
		return nil
	}
	return form.finish()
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
