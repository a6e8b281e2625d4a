package migrate

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"purser/core/model"
	"purser/core/pbstext"
)

// readNodes takes TORQUE's nodes file, a dump of qmgr's "print node", or what pbsnodes -av prints.
func (p *planner) readNodes(file File) []statement {
	items := len(p.Items)
	lines := p.lines(&file)
	if len(lines) == 0 {
		p.checkKind(0)
		return nil
	}
	if regexp.MustCompile(`(?i)^((c|create|s|set)\s+(n|nodes?|r|resource)\s+\S|Max open servers:)`).MatchString(lines[0].Text) {
		p.Items = p.Items[:items] // It reads the lines again.
		return p.readQmgr(file)
	}
	if len(lines) > 1 && regexp.MustCompile(`^(Mom|state)\s*=`).MatchString(lines[1].Text) {
		return p.readListing(file)
	}
	var statements []statement
	loose := regexp.MustCompile(`\s*=\s*`)
	for _, line := range lines {
		p.at = Spot{File: file.Name, Line: line.Number}
		change, err := p.parseNode(loose.ReplaceAllString(line.Text, "="))
		if err != nil {
			p.unreadable(line, err)
			continue
		}
		statements = append(statements, statement{pbstext.Statement{Change: change, Line: line}, file.Name})
	}
	p.checkKind(len(statements))
	return statements
}

// parseNode reads NAME[:ts] [KEY=VALUE]... [PROPERTY]...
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
			for _, property := range words(field, ",") {
				properties = include(properties, property)
			}
		} else {
			change.Edits, sized = append(change.Edits, newEdit(strings.ToLower(key), model.Assign, value)), sized || strings.EqualFold(key, "np")
		}
	}
	if !sized {
		p.at.Setting = "no np"
		for _, p.node = range names {
			p.carry("the node offers the cores that its agent finds, not one; np = 1 would keep it to one job")
		}
		p.node = ""
	}
	if properties != nil {
		change.Edits = append(change.Edits, newEdit("properties", model.Assign, strings.Join(properties, ",")))
	}
	return change, nil
}

// readListing keeps a # in a value, because such a file has no comments.
func (p *planner) readListing(file File) (statements []statement) {
	lines, _ := pbstext.Lines(file.Text) // They have been read once.
	var node []string
	for _, line := range lines {
		change := model.Change{Verb: model.Set, Kind: model.NodeKind, Names: node}
		name, value, isPair := strings.Cut(line.Text, "=")
		switch p.at.Line = line.Number; {
		case line.Text == "" || line.Text[0] == '#' || !utf8.ValidString(line.Text):
			continue
		case !isPair:
			node = []string{line.Text}
			change.Verb, change.Names = model.Create, node
		default:
			change.Edits = []model.Edit{newEdit(strings.TrimSpace(name), model.Assign, strings.TrimSpace(value))}
		}
		statements = append(statements, statement{pbstext.Statement{Change: change, Line: line}, file.Name})
	}
	return statements
}
