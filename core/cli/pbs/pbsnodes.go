package pbs

import (
	"errors"
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func pbsnodesCommand() console.Command {
	return console.Command{
		Name:    "pbsnodes",
		Summary: "Show nodes, or take them offline",
		Run:     pbsnodes,
		Status:  func(*console.Console, error) int { return 1 },
		Usage: `pbsnodes [-a] [-x|-S [-j] [-L]] [-F FORMAT [-D TEXT]] [NODE...]
pbsnodes -l [-n] [STATE] [NODE...]
pbsnodes [-o|-c|-r] [-N|-C|-A NOTE] NODE...`,
		Options: `
NODE is a node's name, a range such as node[01-40], or :PROPERTY for all nodes
that have a property.

Options:
  -a         show every attribute of every node
  -l         list the nodes that are down or offline, one on each line. With
             STATE, list the nodes in that state: all, up, active, free, offline
             or down
  -o         take the nodes offline (drain them). Running jobs continue, and no
             new jobs start there
  -c, -r     return offline nodes to service
  -s SERVER  the server's name, which must be that of this cluster
  -q         do not print errors

TORQUE options:
These options select TORQUE's output in any dialect.

  -x         print XML
  -n         with -l, add each node's note
  -N NOTE    set the note. An empty note, or n, clears it
  -A NOTE    append to the note

OpenPBS options:
These options select OpenPBS's output in any dialect. As in OpenPBS, you must
also give -a or a NODE.

  -S         print a table, with one line for each node
  -j         with -S, show each node's jobs and free resources
  -L         with -S, do not shorten values
  -F FORMAT  print json or dsv (delimiter-separated values)
  -D TEXT    the delimiter for -F dsv (default: |)
  -C NOTE    set the note, which OpenPBS calls the comment
  -v, -H     NODE names a vnode, or a host. In Purser, each host is one vnode

Examples:
  pbsnodes -l -n
      List the nodes that are down or offline, with their notes.
  pbsnodes -o -N 'bad fan' node02
      Take node02 offline, and record why.
`,
	}
}

// changeLetters has the options of pbsnodes that change nodes.
const changeLetters = "ocrACN"

// pbsnodesCall is one run of pbsnodes.
type pbsnodesCall struct {
	*console.Console
	letters
	formatOptions
	// edits has the changes that are the same for every node.
	edits []model.Edit
	// server is the value of -s.
	server string
	// addition is the value of -A, which is added to each node's note.
	addition string
}

func pbsnodes(c *console.Console, args []string) error {
	p := pbsnodesCall{Console: c}
	operands, err := eachOption(args, "aA:cC:D:F:HjlLnN:oqrs:Svx", p.parseOption)
	if err != nil {
		return err
	}
	if err := p.checkOptions(operands); err != nil {
		return err
	}
	err = p.run(operands)
	if err != nil && p.has("q") {
		return console.Exit(1)
	}
	if model.HasCode(err, model.UnknownProperty) {
		c.Warnf("pbsnodes: %v", err)
		return console.Exit(2)
	}
	return wrapError(c, err)
}

func (p *pbsnodesCall) parseOption(o pbstext.Option) error {
	p.letters += letters(o.Letter)
	switch o.Letter {
	case 's':
		p.server = o.Value
	case 'A':
		p.addition = o.Value
	case 'o':
		p.edits = append(p.edits, model.Edit{Attribute: "state", Op: model.Add, Value: "offline"})
	case 'c', 'r':
		p.edits = append(p.edits, model.Edit{Attribute: "state", Op: model.Remove, Value: "offline"})
	case 'C':
		p.edits = append(p.edits, noteEdit(o.Value))
	case 'N':
		p.edits = append(p.edits, noteEdit(pick(o.Value == "n", "", o.Value)))
	}
	return p.formatOptions.parseOption(o)
}

func noteEdit(note string) model.Edit {
	return model.Edit{Attribute: "note", Op: model.Assign, Value: note}
}

// checkOptions lets the options choose the dialect, and refuses those that do not go together.
func (p *pbsnodesCall) checkOptions(operands []string) error {
	if err := p.checkFormat(); err != nil {
		return err
	}
	if err := p.chooseDialect(p.Console, "AnNx", "CDFHjLSv"); err != nil {
		return err
	}
	conflicts := []conflict{{"alnxFS", changeLetters}, {"o", "cr"}, {"l", "FS"}, {"A", "N"}}
	if err := p.checkConflicts(conflicts...); err != nil {
		return err
	}
	switch {
	case len(operands) == 0 && p.has(changeLetters):
		return pbstext.Usagef("name a node")
	case len(operands) == 0 && !p.has("al") && styleOf(p.Console).pbsnodesNeedsOperand:
		return pbstext.Usagef("name a node, or give -a")
	case p.has("n") && !p.has("l"):
		return pbstext.Usagef("-n needs -l")
	case p.has("jL") && !p.has("S"):
		return pbstext.Usagef("-j and -L need -S")
	}
	return nil
}

func (p *pbsnodesCall) run(operands []string) error {
	wanted := inState(pick(p.has("l"), "trouble", "all"))
	if p.has("l") && len(operands) > 0 && inState(operands[0]) != nil {
		wanted = inState(operands[0])
		operands = operands[1:]
	}
	nodes, err := p.fetchNodes(operands)
	if err != nil {
		return err
	}
	if p.has(changeLetters) {
		return p.change(nodes)
	}
	return p.show(slices.DeleteFunc(nodes, func(node api.NodeStatus) bool { return !wanted(&node) }))
}

// fetchNodes returns the nodes that the operands name, or all if there are no operands.
func (p *pbsnodesCall) fetchNodes(operands []string) ([]api.NodeStatus, error) {
	nodes, err := p.Client.Nodes()
	if err != nil {
		return nil, err
	}
	if err := checkServer(p.Console, p.server); err != nil {
		return nil, err
	}
	if len(operands) > 0 {
		return api.ChooseNodes(nodes, operands...)
	}
	if len(nodes) == 0 {
		return nil, errors.New("the server has no nodes; to add one, see purser join --help")
	}
	return nodes, nil
}

// change edits the nodes. That takes one request, unless -A makes their notes differ.
func (p *pbsnodesCall) change(nodes []api.NodeStatus) error {
	byNote := map[string][]string{}
	for _, node := range nodes {
		var note string
		if p.has("A") {
			note = node.Note + pick(node.Note == "", "", ", ") + p.addition
		}
		byNote[note] = append(byNote[note], node.Name)
	}
	for note, names := range byNote {
		change := model.Change{Verb: model.Set, Kind: model.NodeKind, Names: names, Edits: slices.Clone(p.edits)}
		if p.has("A") {
			change.Edits = append(change.Edits, noteEdit(note))
		}
		if _, err := p.Client.Change(change); err != nil {
			return err
		}
	}
	return nil
}

func (p *pbsnodesCall) show(nodes []api.NodeStatus) error {
	table := tableOf(p.Console)
	attributes := table.NodeAttributes()
	out := p.newFormatter(p.Console, "nodes")
	if p.has("x") {
		out = &xmlFormatter{Console: p.Console, kind: "Node", key: "name"}
	}
	columns := pick(p.has("j"), loadColumns, hardwareColumns)
	if p.has("S") && out == nil {
		p.Printf("%s", pick(p.has("j"), loadHeader, hardwareHeader))
	}
	for _, node := range nodes {
		switch {
		case out != nil && p.has("S"):
			out.print("vnode=", node.Name, summaryFields(columns(table, &node)))
		case out != nil:
			out.print("Name=", node.Name, attributes.Fields(&node, table.Name))
		case p.has("S"):
			p.Printf("%s\n", summaryRow(&node, columns(table, &node), p.has("L")))
		case p.has("l"):
			p.printState(&node)
		default:
			p.Printf("%s\n", node.Name)
			for _, field := range attributes.Fields(&node, table.Name) {
				p.Printf("     %s = %s\n", field.FullName(), console.Printable(field.Text()))
			}
			p.Printf("\n")
		}
	}
	if out == nil {
		return nil
	}
	return out.finish()
}

// printState prints a node's line for -l.
func (p *pbsnodesCall) printState(node *api.NodeStatus) {
	state := tableOf(p.Console).NodeState(node)
	switch {
	case node.Note != "" && p.has("n"):
		p.Printf("%-20s %-26s %s\n", node.Name, state, console.Printable(node.Note))
	case node.Note != "" && styleOf(p.Console).pbsnodesListsNotes:
		p.Printf("%-20s %s %s\n", node.Name, state, console.Printable(node.Note))
	default:
		p.Printf("%-20s %s\n", node.Name, state)
	}
}

// inState returns a test for the nodes that a word after -l selects, or nil if the word is not a state.
func inState(word string) func(*api.NodeStatus) bool {
	switch word {
	case "all":
		return func(*api.NodeStatus) bool { return true }
	case "trouble":
		return func(n *api.NodeStatus) bool { return !n.Up || n.Offline }
	case "up":
		return func(n *api.NodeStatus) bool { return n.Up && !n.Offline }
	case "active", "busy":
		return func(n *api.NodeStatus) bool { return n.Full }
	case "free", "offline", "down", "job-exclusive", "unknown":
		return func(n *api.NodeStatus) bool { return slices.Contains(n.States(), word) }
	}
	return nil
}
