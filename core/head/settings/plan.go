package settings

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// Plan is what it takes to give a cluster the settings of a Dump.
type Plan struct {
	// Differences is in the order of a dump: resources, queues, the server and nodes.
	Differences []api.ObjectDifference
	// Notices name the lines that were skipped, and what another apply could not undo.
	Notices []string
	// Op makes the changes.
	Op state.Configure

	dump    *Dump
	view    *state.State
	dialect model.Dialect
	// redefines is true if a resource gets another type or other flags. Every object is then stored again, because a
	// value can keep its text and still mean something else.
	redefines bool
}

// Compare works out how a cluster differs from the dump. The differences have the names that a dialect uses.
func (d *Dump) Compare(view *state.State, dialectName model.Dialect) (*Plan, error) {
	if err := d.checkReferences(view); err != nil {
		return nil, err
	}
	p := &Plan{
		Differences: []api.ObjectDifference{},
		Notices:     slices.Clone(d.notices),
		Op:          state.Configure{Read: view.Revisions, Rebuilt: true},
		dump:        d,
		view:        view,
		dialect:     dialectName,
	}
	p.compareResources()
	p.compareQueues()
	p.compareServer()
	// A dump of only the server says nothing about nodes.
	if len(d.nodes) > 0 {
		p.compareNodes()
		p.noticeJoinedNodes()
	}
	return p, nil
}

// compareObject records how two versions of an object differ, and tells whether they do. Either may be nil.
func compareObject[T any](p *Plan, kind model.Kind, name string, table dialect.Attributes[T], from, to *T) bool {
	settingsOf := func(object *T) (settings []dialect.Field) {
		if object == nil {
			return nil
		}
		for _, field := range table.Fields(object, p.dialect) {
			if kind == model.NodeKind {
				field = dialect.Of(p.dialect).NodeSetting(field)
			}
			if field.Setting {
				settings = append(settings, field)
			}
		}
		return settings
	}
	attributes := compareFields(settingsOf(from), settingsOf(to))
	difference := api.ObjectDifference{Kind: kind, Name: name, Attributes: attributes}
	switch {
	case from == nil:
		difference.Action = api.AddObject
	case to == nil:
		difference.Action = api.RemoveObject
	case len(difference.Attributes) > 0:
		difference.Action = api.ChangeObject
	default:
		return false
	}
	p.Differences = append(p.Differences, difference)
	return true
}

// compareFields lists the settings that get a new value, and then those that are unset.
func compareFields(from, to []dialect.Field) (differences []api.AttributeDifference) {
	old := map[string]string{}
	for _, field := range from {
		old[field.FullName()] = field.Text()
	}
	for _, field := range to {
		name := field.FullName()
		if old[name] != field.Text() {
			differences = append(differences, api.AttributeDifference{Name: name, From: old[name], To: field.Text()})
		}
		delete(old, name)
	}
	for _, field := range from {
		if text, isUnset := old[field.FullName()]; isUnset {
			differences = append(differences, api.AttributeDifference{Name: field.FullName(), From: text})
		}
	}
	return differences
}

// findResource returns a copy of a site's resource with its flags in a fixed order, or nil.
func findResource(catalog resource.Catalog, name string) *resource.Definition {
	i := slices.IndexFunc(catalog, func(d resource.Definition) bool { return d.Name == name })
	if i < 0 {
		return nil
	}
	found := catalog[i]
	found.Flags = resource.SortFlags(found.Flags)
	return &found
}

func (p *Plan) compareResources() {
	table := dialect.ResourceTable()
	// The list must not be nil, which would reach the log as no change at all.
	catalog := resource.Catalog{}
	for _, wanted := range p.dump.catalog {
		old := findResource(p.view.Catalog, wanted.Name)
		if compareObject(p, model.ResourceKind, wanted.Name, table, old, findResource(p.dump.catalog, wanted.Name)) {
			p.redefines = p.redefines || old != nil
		} else {
			// Flags in another order would count as a change of the resource.
			wanted = p.view.Catalog.Definition(wanted.Name)
		}
		catalog = append(catalog, wanted)
	}
	for _, old := range p.view.Catalog {
		if findResource(catalog, old.Name) == nil {
			compareObject(p, model.ResourceKind, old.Name, table, findResource(p.view.Catalog, old.Name), nil)
		}
	}
	if len(p.Differences) > 0 {
		p.Op.Catalog = &catalog
	}
}

func (p *Plan) compareQueues() {
	table := dialect.QueueTable()
	statusOf := func(queue *model.Queue) *api.QueueStatus {
		if queue == nil {
			return nil
		}
		return &api.QueueStatus{Queue: api.NewQueue(queue)}
	}
	for _, name := range sortedNames(p.dump.queues) {
		wanted := p.dump.queues[name]
		if compareObject(p, model.QueueKind, name, table, statusOf(p.view.Queues.Get(name)), wanted) || p.redefines {
			p.Op.Queues = append(p.Op.Queues, wanted.Model())
		}
	}
	for name, old := range p.view.Queues.All() {
		if p.dump.queues[name] == nil && !old.Reserved {
			compareObject(p, model.QueueKind, name, table, statusOf(old), nil)
			p.Op.DeleteQueues = append(p.Op.DeleteQueues, name)
		}
	}
}

func (p *Plan) compareServer() {
	old := &api.ServerStatus{Server: api.NewServer(p.view.Server)}
	if compareObject(p, model.ServerKind, old.Name, dialect.ServerTable(), old, p.dump.server) || p.redefines {
		p.Op.Server = p.dump.server.Model()
	}
}

// withSettings returns a node that has the settings of another. Its drain, its note and all that its agent has reported
// stay as they are.
func withSettings(node model.Node, other *model.Node) *model.Node {
	node.Properties = other.Properties
	node.Queue = other.Queue
	node.Sharing = other.Sharing
	node.Available = other.Available
	return &node
}

func (p *Plan) compareNodes() {
	table := dialect.NodeTable()
	statusOf := func(node *model.Node) *api.NodeStatus {
		if node == nil {
			return nil
		}
		return &api.NodeStatus{Node: api.NewNode(withSettings(model.Node{Name: node.Name}, node))}
	}
	for _, name := range sortedNames(p.dump.nodes) {
		old := p.view.Nodes.Get(name)
		wanted := p.dump.nodes[name]
		if compareObject(p, model.NodeKind, name, table, statusOf(old), wanted) || p.redefines {
			node := withSettings(model.WithDefault(model.Node{Name: name}, old), wanted.Model())
			p.Op.Nodes = append(p.Op.Nodes, node)
		}
	}
	for name, old := range p.view.Nodes.All() {
		if p.dump.nodes[name] == nil {
			compareObject(p, model.NodeKind, name, table, statusOf(old), nil)
			p.Op.DeleteNodes = append(p.Op.DeleteNodes, name)
		}
	}
}

// noticeJoinedNodes names the nodes to be removed that have joined the cluster. They may be newer than the dump.
func (p *Plan) noticeJoinedNodes() {
	hasNotJoined := func(name string) bool { return p.view.Hosts.Get(name) == nil }
	joined := slices.DeleteFunc(slices.Clone(p.Op.DeleteNodes), hasNotJoined)
	if len(joined) > 0 {
		p.Notices = append(p.Notices, fmt.Sprintf(
			"%s lacks %.200s; a node that is removed loses its certificate, and must join again to come back",
			p.dump.file, model.NameRanges(joined)))
	}
}

// Summary describes the plan in one line, for the record of changes.
func (p *Plan) Summary() string {
	var parts []string
	for _, group := range api.GroupDifferences(p.Differences) {
		part := string(group.Action) + " " + string(group.Kind) + " " + group.Name
		if group.Action == api.ChangeObject {
			var edits []string
			for _, attribute := range group.Attributes {
				edits = append(edits, describeEdit(attribute))
			}
			part += " (" + strings.Join(edits, ", ") + ")"
		}
		parts = append(parts, part)
	}
	const maxLength = 1500
	summary := strings.Join(parts, "; ")
	if len(summary) <= maxLength {
		return summary
	}
	start := strings.ToValidUTF8(summary[:maxLength], "")
	return fmt.Sprintf("%s... (%s in all)", start, model.Plural(len(p.Differences), "object"))
}

// describeEdit names a setting that changes, with its new value if that is short.
func describeEdit(attribute api.AttributeDifference) string {
	const maxLength = 60
	switch {
	case attribute.To == "":
		return "unset " + attribute.Name
	case len(attribute.To) > maxLength:
		return attribute.Name
	}
	return attribute.Name + " = " + attribute.To
}
