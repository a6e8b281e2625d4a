package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// firstQueue is the one that a new cluster has.
const firstQueue = "batch"

// object names the server, a queue, a node or a resource.
type object struct {
	kind model.Kind
	name string
}

var theServer = object{kind: model.ServerKind}

func (o object) String() string { return strings.TrimSpace(string(o.kind) + " " + o.name) }

// objects is the replicated settings, and one change for each object that differs from the site's.
type objects struct {
	catalog resource.Catalog
	server  *model.ServerStatus
	queues  map[string]*model.QueueStatus
	nodes   map[string]*model.NodeStatus
	// fullNames has the names of the nodes under their short ones.
	fullNames map[string][]string
	changed   map[object]*model.Change
	sequence  []object
}

func newObjects(site Site) *objects {
	o := &objects{catalog: slices.Clone(site.Catalog), server: &site.Server, queues: map[string]*model.QueueStatus{}, nodes: map[string]*model.NodeStatus{},
		fullNames: map[string][]string{}, changed: map[object]*model.Change{}}
	for _, queue := range site.Queues {
		o.queues[queue.Name] = &queue
	}
	for _, node := range site.Nodes {
		o.addNode(&node)
	}
	return o
}

func shortName(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(name), ".")
	return name
}

func (o *objects) addNode(node *model.NodeStatus) {
	short := shortName(node.Name)
	o.nodes[node.Name], o.fullNames[short] = node, append(o.fullNames[short], node.Name)
}

// find spells a name as the cluster does, and tells whether there is such an object.
func (o *objects) find(kind model.Kind, name string) (_ object, exists bool) {
	switch kind {
	case model.QueueKind:
		return object{kind, name}, o.queues[name] != nil
	case model.NodeKind:
		for _, known := range o.fullNames[shortName(name)] {
			if model.SameHost(name, known) {
				return object{kind, known}, true
			}
		}
		return object{kind, strings.ToLower(name)}, false
	}
	return theServer, true
}

func (o *objects) create(kind model.Kind, name string) (object, error) {
	target, exists := o.find(kind, name)
	switch {
	case exists:
	case kind == model.QueueKind:
		if err := model.CheckQueueName(name); err != nil {
			return target, err
		}
		o.queues[name] = &model.QueueStatus{Queue: model.Queue{Name: name}}
	case !resource.ValidLabel(name):
		return target, fmt.Errorf("%q is not a host name", name)
	default:
		o.addNode(&model.NodeStatus{Node: model.Node{Name: target.name}})
	}
	o.change(target).Verb = model.Create
	return target, nil
}

func (o *objects) change(target object) *model.Change {
	if o.changed[target] == nil {
		o.changed[target], o.sequence = &model.Change{Verb: model.Set, Kind: target.kind}, append(o.sequence, target)
		if target != theServer {
			o.changed[target].Names = []string{target.name}
		}
	}
	return o.changed[target]
}

// changes puts what others depend on first.
func (o *objects) changes() (changes []model.Change) {
	for _, kind := range []model.Kind{model.ResourceKind, model.QueueKind, model.ServerKind, model.NodeKind} {
		for _, target := range o.sequence {
			if target.kind == kind {
				changes = append(changes, *o.changed[target])
			}
		}
	}
	return changes
}

func (o *objects) nodeNames() []string { return slices.Sorted(maps.Keys(o.nodes)) }

func (o *objects) freshNodes() []string {
	return slices.DeleteFunc(o.nodeNames(), func(name string) bool {
		return o.nodes[name].Boot != "" || o.changed[object{model.NodeKind, name}] == nil
	})
}

// executionQueues are those that a scheduler's policy can be about.
func (o *objects) executionQueues() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.queues)), func(name string) bool { return o.queues[name].Route || o.queues[name].Reserved })
}

// edit changes an object that exists. With a notice or an error, it has changed nothing.
func (o *objects) edit(target object, edit model.Edit) (notice string, err error) {
	var edits []model.Edit
	switch target.kind {
	case model.QueueKind:
		edits, notice, err = apply(model.QueueTable(), o.queues[target.name], edit, o.catalog)
	case model.NodeKind:
		edits, notice, err = apply(model.NodeTable(), o.nodes[target.name], edit, o.catalog)
	default:
		edits, notice, err = apply(model.ServerTable(), o.server, edit, o.catalog)
	}
	if len(edits) > 0 {
		o.change(target).Edits = append(o.change(target).Edits, edits...)
	}
	return notice, err
}

// apply leaves out of += and -= what is so already, which lets an import be repeated.
func apply[T any](table model.Table[T], target *T, edit model.Edit, catalog resource.Catalog) (made []model.Edit, notice string, err error) {
	if name, _ := table.Canonical(edit.Attribute); name != "" && (edit.Op == model.Add || edit.Op == model.Remove) && !isLimit(edit) {
		var present []string
		for _, field := range table.Fields(target, model.Torque) {
			if field.Name == name && strings.EqualFold(field.Resource, edit.Resource) && field.Setting {
				present = words(field.Text(), ",")
			}
		}
		items := slices.DeleteFunc(words(edit.Value, ","), func(item string) bool { return slices.Contains(present, item) == (edit.Op == model.Add) })
		trial := *target
		if _, err := table.Apply(&trial, model.Edit{Attribute: name, Resource: edit.Resource, Op: model.Add}, catalog); len(items) == 0 && err == nil {
			return nil, "", nil
		} else if len(items) > 0 {
			edit.Value = strings.Join(items, ",")
		}
	}
	trial := *target
	if notice, err = table.Apply(&trial, edit, catalog); notice != "" || err != nil {
		return nil, notice, err
	}
	*target = trial
	return []model.Edit{edit}, "", nil
}

func isLimit(edit model.Edit) bool { return strings.HasPrefix(edit.Value, "[") }

func newEdit(name string, op model.Op, value string) model.Edit {
	attribute, resourceName, _ := strings.Cut(name, ".")
	return model.Edit{Attribute: attribute, Resource: resourceName, Op: op, Value: value}
}

// set makes an edit that follows from the setting in hand, and gives it in words.
func (p *planner) set(target object, name string, op model.Op, value string) string {
	if _, err := p.edit(target, newEdit(name, op, value)); err != nil {
		p.fail(err)
	}
	return fmt.Sprintf("%s %s %s %s", target, name, op, value)
}

// define adds a resource, or replaces the one of its name.
func (o *objects) define(d resource.Definition) {
	if i := slices.IndexFunc(o.catalog, func(old resource.Definition) bool { return strings.EqualFold(old.Name, d.Name) }); i >= 0 {
		d.Name = o.catalog[i].Name
		// Other letters would count as a change, which is refused for a resource in use.
		if strings.Trim(d.Flags, o.catalog[i].Flags)+strings.Trim(o.catalog[i].Flags, d.Flags) == "" {
			d.Flags = o.catalog[i].Flags
		}
		o.catalog[i] = d
	} else {
		o.catalog = append(o.catalog, d)
	}
	change := o.change(object{model.ResourceKind, d.Name})
	change.Verb, change.Edits = model.Create, []model.Edit{newEdit("type", model.Assign, string(cmp.Or(d.Type, resource.String))), newEdit("flag", model.Assign, d.Flags)}
}
