package migrate

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

// readNodes turns a file of nodes into statements. It may be TORQUE's nodes file, the output of qmgr's "print
// node", or that of pbsnodes -av.
func (p *planner) readNodes(file File) []statement {
	items := len(p.Items)
	lines := p.settingLines(&file)
	if len(lines) == 0 {
		p.rejectIfUnreadable(0)
		return nil
	}
	dumpStart := regexp.MustCompile(`(?i)^((c|create|s|set)\s+(n|nodes?|r|resource)\s+\S|Max open servers:)`)
	if dumpStart.MatchString(lines[0].Text) {
		p.Items = p.Items[:items] // readQmgr reports the unreadable lines again.
		return p.readQmgr(file)
	}
	if len(lines) > 1 && regexp.MustCompile(`^(Mom|state)\s*=`).MatchString(lines[1].Text) {
		return p.readListing(file)
	}
	var statements []statement
	loose := regexp.MustCompile(`\s*=\s*`)
	for _, line := range lines {
		p.current = Source{File: file.Name, Line: line.Number}
		change, err := p.parseNode(loose.ReplaceAllString(line.Text, "="))
		if err != nil {
			p.unreadable(line, err)
			continue
		}
		statements = append(statements, statement{pbstext.Statement{Change: change, Line: line}, file.Name})
	}
	p.rejectIfUnreadable(len(statements))
	return statements
}

// parseNode parses a line of TORQUE's nodes file, which has the form NAME[:ts] [KEY=VALUE]... [PROPERTY]...
func (p *planner) parseNode(text string) (change model.Change, err error) {
	fields := strings.Fields(text)
	names, err := model.ExpandNames(strings.TrimSuffix(fields[0], ":ts"))
	if err != nil {
		return change, err
	}
	change = model.Change{Verb: model.Create, Kind: model.NodeKind, Names: names}
	var properties []string
	sized := false
	for _, field := range fields[1:] {
		if key, value, isPair := strings.Cut(field, "="); !isPair {
			for _, property := range splitList(field, ",") {
				properties = appendUnique(properties, property)
			}
		} else {
			change.Edits = append(change.Edits, newEdit(strings.ToLower(key), model.Assign, value))
			sized = sized || strings.EqualFold(key, "np")
		}
	}
	if !sized {
		p.current.Setting = "no np"
		for _, name := range names {
			p.currentNode = name
			p.carried("TORQUE gave such a node one core. In Purser, it offers all the cores that its agent finds. " +
				"To run only one job on it, set np = 1.")
		}
		p.currentNode = ""
	}
	if properties != nil {
		change.Edits = append(change.Edits, newEdit("properties", model.Assign, strings.Join(properties, ",")))
	}
	return change, nil
}

// readListing parses the output of pbsnodes -av. That has no comments after values, so a # is part of the value.
func (p *planner) readListing(file File) (statements []statement) {
	lines, _ := pbstext.Lines(file.Text) // readNodes has already reported any error.
	var node []string
	for _, line := range lines {
		change := model.Change{Verb: model.Set, Kind: model.NodeKind, Names: node}
		name, value, isPair := strings.Cut(line.Text, "=")
		p.current.Line = line.Number
		switch {
		case line.Text == "" || line.Text[0] == '#' || !utf8.ValidString(line.Text):
			continue
		case !isPair:
			node = []string{line.Text}
			change.Verb = model.Create
			change.Names = node
		default:
			change.Edits = []model.Edit{newEdit(strings.TrimSpace(name), model.Assign, strings.TrimSpace(value))}
		}
		statements = append(statements, statement{pbstext.Statement{Change: change, Line: line}, file.Name})
	}
	return statements
}

// isLabel reports whether a resource is one of the built-in ones that a node satisfies by having a property.
func isLabel(name string) bool {
	return slices.Contains([]string{resource.Arch, resource.OpSys, resource.Partition, resource.Software}, name)
}

// addLabels gives a node the properties by which it satisfies a resource such as arch.
func (p *planner) addLabels(node object, name, values string) {
	labels := splitList(values, ",")
	if name == resource.Arch || name == resource.OpSys {
		labels = slices.DeleteFunc(labels, func(label string) bool { return strings.EqualFold(label, "linux") })
	}
	if len(labels) == 0 {
		p.notNeeded("In Purser, every node satisfies %s=linux.", name)
		return
	}
	p.offered = appendUnique(p.offered, name)
	made := p.setOnNode(node, "properties", model.Add, strings.Join(labels, ","))
	p.carried("Sets %s. Jobs still request it with %s=.", made, name)
}
