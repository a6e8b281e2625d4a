package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
)

// initialQueue is the queue that a new cluster has.
const initialQueue = "batch"

// object names the server, a queue, a node or a resource.
type object struct {
	kind model.Kind
	name string
}

var theServer = object{kind: model.ServerKind}

func (o object) String() string { return strings.TrimSpace(string(o.kind) + " " + o.name) }

// objects is a copy of the cluster's replicated settings, with the changes that the plan has made to them.
type objects struct {
	catalog resource.Catalog
	server  *api.ServerStatus
	queues  map[string]*api.QueueStatus
	nodes   map[string]*api.NodeStatus
	// fullNames maps a short host name to the names of the nodes that have it.
	fullNames map[string][]string
	// changed holds one change for each object that the plan touches, and changeOrder lists those objects in order.
	changed     map[object]*model.Change
	changeOrder []object
}

func newObjects(site Site) *objects {
	o := &objects{
		catalog:   slices.Clone(site.Catalog),
		server:    &site.Server,
		queues:    map[string]*api.QueueStatus{},
		nodes:     map[string]*api.NodeStatus{},
		fullNames: map[string][]string{},
		changed:   map[object]*model.Change{},
	}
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

func (o *objects) addNode(node *api.NodeStatus) {
	short := shortName(node.Name)
	o.nodes[node.Name] = node
	o.fullNames[short] = append(o.fullNames[short], node.Name)
}

// find returns an object with its name spelled as the cluster spells it, and reports whether it exists.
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

// create adds a queue or a node, unless it exists. Either way, its change becomes a create.
func (o *objects) create(kind model.Kind, name string) (object, error) {
	target, exists := o.find(kind, name)
	switch {
	case exists:
	case kind == model.QueueKind:
		if err := model.CheckQueueName(name); err != nil {
			return target, err
		}
		o.queues[name] = &api.QueueStatus{Queue: api.Queue{Name: name}}
	case !resource.ValidLabel(name):
		return target, fmt.Errorf("%q is not a host name", name)
	default:
		o.addNode(&api.NodeStatus{Node: api.Node{Name: target.name}})
	}
	o.change(target).Verb = model.Create
	return target, nil
}

// change returns the change for an object, adding an empty one if there is none.
func (o *objects) change(target object) *model.Change {
	if o.changed[target] == nil {
		o.changed[target] = &model.Change{Verb: model.Set, Kind: target.kind}
		o.changeOrder = append(o.changeOrder, target)
		if target != theServer {
			o.changed[target].Names = []string{target.name}
		}
	}
	return o.changed[target]
}

// changes returns all changes, ordered so that an object comes before those that may refer to it.
func (o *objects) changes() (changes []model.Change) {
	for _, kind := range []model.Kind{model.ResourceKind, model.QueueKind, model.ServerKind, model.NodeKind} {
		for _, target := range o.changeOrder {
			if target.kind == kind {
				changes = append(changes, *o.changed[target])
			}
		}
	}
	return changes
}

func (o *objects) nodeNames() []string { return slices.Sorted(maps.Keys(o.nodes)) }

// unjoinedNodes returns the imported nodes whose agents have never joined.
func (o *objects) unjoinedNodes() []string {
	return slices.DeleteFunc(o.nodeNames(), func(name string) bool {
		return o.nodes[name].Boot != "" || o.changed[object{model.NodeKind, name}] == nil
	})
}

// executionQueues returns the sorted names of the queues that are neither routing queues nor those of reservations.
func (o *objects) executionQueues() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.queues)), func(name string) bool {
		return o.queues[name].Route || o.queues[name].Reserved
	})
}

// edit changes an object that exists. If it returns a notice or an error, it has changed nothing.
func (o *objects) edit(target object, edit model.Edit) (notice string, err error) {
	var edits []model.Edit
	switch target.kind {
	case model.QueueKind:
		edits, notice, err = applyEdit(dialect.QueueTable(), o.queues[target.name], edit, o.catalog)
	case model.NodeKind:
		edits, notice, err = applyEdit(dialect.NodeTable(), o.nodes[target.name], edit, o.catalog)
	default:
		edits, notice, err = applyEdit(dialect.ServerTable(), o.server, edit, o.catalog)
	}
	if len(edits) > 0 {
		o.change(target).Edits = append(o.change(target).Edits, edits...)
	}
	return notice, err
}

// applyEdit applies an edit to target, and returns the edits that the plan must hold for it. It leaves out of += and -=
// the items that would change nothing, so that an import can be repeated.
func applyEdit[T any](
	table dialect.Attributes[T], target *T, edit model.Edit, catalog resource.Catalog,
) (made []model.Edit, notice string, err error) {
	name, _ := table.Canonical(edit.Attribute)
	editsList := name != "" && (edit.Op == model.Add || edit.Op == model.Remove) && !isLimit(edit)
	if editsList {
		var present []string
		for _, field := range table.Fields(target, model.Torque) {
			if field.Name == name && strings.EqualFold(field.Resource, edit.Resource) && field.Setting {
				present = splitList(field.Text(), ",")
			}
		}
		changesNothing := func(item string) bool { return slices.Contains(present, item) == (edit.Op == model.Add) }
		items := slices.DeleteFunc(splitList(edit.Value, ","), changesNothing)
		if len(items) > 0 {
			edit.Value = strings.Join(items, ",")
		} else {
			// Adding nothing succeeds only if the attribute really is a list. If not, the whole edit is tried below.
			trial := *target
			addNothing := model.Edit{Attribute: name, Resource: edit.Resource, Op: model.Add}
			if _, err := table.Apply(&trial, addNothing, catalog); err == nil {
				return nil, "", nil
			}
		}
	}
	trial := *target
	notice, err = table.Apply(&trial, edit, catalog)
	if notice != "" || err != nil {
		return nil, notice, err
	}
	*target = trial
	return []model.Edit{edit}, "", nil
}

// setOnNode is like set, but its description leaves out the node, so that many nodes can share one item.
func (p *planner) setOnNode(node object, name string, op model.Op, value string) string {
	return strings.TrimPrefix(p.set(node, name, op, value), node.String()+" ")
}

// isLimit reports whether an edit's value is an entry of a limit, such as [u:ann=3].
func isLimit(edit model.Edit) bool { return strings.HasPrefix(edit.Value, "[") }

func newEdit(name string, op model.Op, value string) model.Edit {
	attribute, resourceName, _ := strings.Cut(name, ".")
	return model.Edit{Attribute: attribute, Resource: resourceName, Op: op, Value: value}
}

// set makes an edit on behalf of the current setting, and returns a description of it. If the edit is refused, the
// setting fails.
func (p *planner) set(target object, name string, op model.Op, value string) string {
	if _, err := p.edit(target, newEdit(name, op, value)); err != nil {
		p.fail(err)
	}
	return fmt.Sprintf("%s %s %s %s", target, name, op, value)
}

// define adds a resource to the catalog, or replaces the one with the same name.
func (o *objects) define(d resource.Definition) {
	hasSameName := func(old resource.Definition) bool { return strings.EqualFold(old.Name, d.Name) }
	if i := slices.IndexFunc(o.catalog, hasSameName); i >= 0 {
		d.Name = o.catalog[i].Name
		// The same flags in another order would count as a change, which is refused for a resource that is in use.
		if strings.Trim(d.Flags, o.catalog[i].Flags)+strings.Trim(o.catalog[i].Flags, d.Flags) == "" {
			d.Flags = o.catalog[i].Flags
		}
		o.catalog[i] = d
	} else {
		o.catalog = append(o.catalog, d)
	}
	change := o.change(object{model.ResourceKind, d.Name})
	change.Verb = model.Create
	change.Edits = []model.Edit{
		newEdit("type", model.Assign, string(cmp.Or(d.Type, resource.String))),
		newEdit("flag", model.Assign, d.Flags),
	}
}
