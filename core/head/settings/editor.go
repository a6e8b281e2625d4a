// Package settings turns qmgr changes, dumps and imports into the command that changes the cluster's settings.
//
// It checks each change against a view of the state and against its author's rights, and does no I/O.
package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// Author is who asks for a change, with the rights that bear on it.
type Author struct {
	User, Host        string
	Manager, Operator bool
	// HostRoot is true for root on a host that is not a head, who may only drain that host.
	HostRoot bool
}

func (a Author) forbid(what string) error {
	return model.Errorf(model.Forbidden, "%s@%s may not %s", a.User, a.Host, what)
}

// Editor collects changes into one command. Each change sees the results of those before it. After an error the
// Editor must be discarded.
type Editor struct {
	view   *state.State
	author Author
	// change is the one that is being applied.
	change  *model.Change
	result  state.Configure
	notices []string
	// nodes indexes result.Nodes by name.
	nodes map[string]*model.Node
}

// NewEditor returns an Editor that starts from a view.
func NewEditor(view *state.State, author Author) *Editor {
	return &Editor{
		view:   view,
		author: author,
		result: state.Configure{Read: view.Revisions},
		nodes:  map[string]*model.Node{},
	}
}

// Result returns the operation that makes the changes so far.
func (e *Editor) Result() *state.Configure { return &e.result }

// Notices returns what the author should be told about changes that were accepted.
func (e *Editor) Notices() []string { return e.notices }

// Apply adds one change.
func (e *Editor) Apply(change *model.Change) error {
	e.change = change
	var editOne func(name string) error
	var forOperators func(attribute string) bool
	switch change.Kind {
	case model.ServerKind:
		editOne = e.editServer
		forOperators = dialect.ServerTable().ForOperators
	case model.QueueKind:
		editOne = e.editQueue
		forOperators = dialect.QueueTable().ForOperators
	case model.NodeKind:
		editOne = e.editNode
		forOperators = dialect.NodeTable().ForOperators
	case model.ResourceKind:
		editOne = e.editResource
		forOperators = dialect.ResourceTable().ForOperators
	}
	knownVerb := change.Verb == model.Create || change.Verb == model.Delete || change.Verb == model.Set
	if editOne == nil || !knownVerb {
		return model.Errorf(model.BadSyntax, "cannot %q a %q", change.Verb, change.Kind)
	}
	if !e.isAllowed(forOperators) {
		return e.author.forbid("change these settings")
	}
	names, namesErr := e.names()
	for _, name := range names {
		if err := editOne(name); err != nil {
			return err
		}
	}
	return namesErr
}

// isAllowed tells whether the author may make the change. A manager may make any. An operator may set the attributes
// that are for operators, and root on a node may set those on that node.
func (e *Editor) isAllowed(forOperators func(attribute string) bool) bool {
	if e.author.Manager {
		return true
	}
	change := e.change
	needsManager := func(edit model.Edit) bool { return !forOperators(edit.Attribute) }
	if change.Verb != model.Set || slices.ContainsFunc(change.Edits, needsManager) {
		return false
	}
	isOwnNode := change.Kind == model.NodeKind && len(change.Names) == 1 &&
		model.SameHost(change.Names[0], e.author.Host)
	return e.author.Operator || e.author.HostRoot && isOwnNode
}

// names returns the objects that the change is about. @default, or @SERVER, stands for every queue or node that is to
// be set, and :PROPERTY for the nodes with a property.
func (e *Editor) names() ([]string, error) {
	kind := e.change.Kind
	names := e.change.Names
	all := e.change.Verb == model.Set && len(names) == 1 &&
		(names[0] == "@default" || names[0] == "@"+e.view.Server.Name)
	isProperty := func(name string) bool { return strings.HasPrefix(name, ":") }
	switch {
	case kind == model.ServerKind && len(names) == 0:
		return []string{e.view.Server.Name}, nil
	case kind == model.NodeKind && all:
		return slices.Collect(e.view.Nodes.Keys()), nil
	case kind == model.QueueKind && all:
		return slices.Collect(e.view.Queues.Keys()), nil
	case kind == model.NodeKind && slices.ContainsFunc(names, isProperty):
		return e.view.ChooseNodes(names...)
	case kind == model.NodeKind:
		return model.ExpandNames(names...)
	}
	return names, nil
}

// catalog returns the site's resources as the changes so far leave them.
func (e *Editor) catalog() resource.Catalog {
	return model.WithDefault(e.view.Catalog, e.result.Catalog)
}

// queue returns a queue as the changes so far leave it, or nil.
func (e *Editor) queue(name string) *model.Queue {
	if slices.Contains(e.result.DeleteQueues, name) {
		return nil
	}
	for _, queue := range slices.Backward(e.result.Queues) {
		if queue.Name == name {
			return queue
		}
	}
	return e.view.Queues.Get(name)
}

// node returns the name under which a node is stored, and the node as the changes so far leave it, or nil.
func (e *Editor) node(name string) (string, *model.Node) {
	name = storedNodeName(e.view, name)
	return name, cmp.Or(e.nodes[name], e.view.Nodes.Get(name))
}

// storedNodeName returns the name under which a node is stored, or would be.
func storedNodeName(view *state.State, name string) string {
	name = strings.ToLower(name)
	// The agent on a head's own host joins under that head's name.
	if head := view.Heads.Named(name); head != nil && view.FindNode(name) == nil {
		name = head.Name
	}
	if node := view.FindNode(name); node != nil {
		return node.Name
	}
	return name
}

// applyEdits applies the change's edits to an object, through the table of its attributes.
func applyEdits[T any](e *Editor, table dialect.Attributes[T], object *T) error {
	for _, edit := range e.change.Edits {
		edit, notice := dialect.FromDump(e.change.Kind, edit)
		if notice == "" {
			var err error
			notice, err = table.Apply(object, table.Summed(object, edit, e.catalog()), e.catalog())
			if err != nil {
				return err
			}
		}
		if notice != "" && !slices.Contains(e.notices, notice) {
			e.notices = append(e.notices, notice)
		}
	}
	return nil
}

// checkExists refuses a change of an object that does not exist. Creating one that does exist only gives a notice, so
// that a dump of the settings can be loaded twice.
func (e *Editor) checkExists(name string, exists bool, unknown model.Code) error {
	creating := e.change.Verb == model.Create
	if exists && creating {
		e.notices = append(e.notices, fmt.Sprintf("%s %s already exists", e.change.Kind, name))
	}
	switch {
	case exists || creating:
		return nil
	case unknown == model.UnknownQueue:
		return e.view.UnknownQueueError(name)
	case unknown == model.UnknownNode:
		return e.view.UnknownNodeError(name)
	}
	return model.Errorf(unknown, "there is no %s %q", e.change.Kind, name)
}

func (e *Editor) editServer(name string) error {
	if e.change.Verb != model.Set || !model.SameHost(name, e.view.Server.Name) {
		return model.Errorf(model.BadValue, "the only server is %s, and it can only be set", e.view.Server.Name)
	}
	status := api.ServerStatus{
		Server:  api.NewServer(cmp.Or(e.result.Server, e.view.Server)),
		NextJob: max(e.view.NextJob, e.result.NextJob),
	}
	if err := applyEdits(e, dialect.ServerTable(), &status); err != nil {
		return err
	}
	if err := new(pbstext.Qsub).ReadDefaults(status.QsubArguments); err != nil {
		return err
	}
	e.result.Server = status.Model()
	e.result.NextJob = status.NextJob
	if queue := status.DefaultQueue; queue != e.view.Server.DefaultQueue && queue != "" && e.queue(queue) == nil {
		e.notices = append(e.notices, "default_queue names a queue that does not exist yet")
	}
	return nil
}

func (e *Editor) editQueue(name string) error {
	old := e.queue(name)
	if err := e.checkExists(name, old != nil, model.UnknownQueue); err != nil {
		return err
	}
	if err := model.CheckQueueName(name); err != nil {
		return err
	}
	if e.change.Verb == model.Delete {
		e.result.DeleteQueues = append(e.result.DeleteQueues, name)
		return nil
	}
	queue := model.WithDefault(model.Queue{Name: name}, old)
	status := api.QueueStatus{Queue: api.NewQueue(&queue)}
	if err := applyEdits(e, dialect.QueueTable(), &status); err != nil {
		return err
	}
	e.result.Queues = append(e.result.Queues, status.Model())
	return nil
}

func (e *Editor) editNode(name string) error {
	name, old := e.node(name)
	host := e.view.Hosts.Get(name)
	deleting := e.change.Verb == model.Delete
	// A login node is a host without a node, and is deleted as if it were a node.
	if err := e.checkExists(name, old != nil || host != nil && deleting, model.UnknownNode); err != nil {
		return err
	}
	switch {
	case deleting:
		e.result.DeleteNodes = append(e.result.DeleteNodes, name)
		return nil
	case !resource.ValidLabel(name) || host != nil && host.Role != model.ComputeRole:
		return model.Errorf(model.BadValue, "%q is not a valid host name, or is the name of a login node", name)
	case e.author.HostRoot && (name != e.author.Host || old.Offline && !old.DrainedFromItself()):
		return e.author.forbid("change a node that an operator has taken offline")
	}
	node := model.WithDefault(model.Node{Name: name}, old)
	status := api.NodeStatus{Node: api.NewNode(&node)}
	if err := applyEdits(e, dialect.NodeTable(), &status); err != nil {
		return err
	}
	setsState := func(edit model.Edit) bool { return strings.EqualFold(edit.Attribute, "state") }
	if slices.ContainsFunc(e.change.Edits, setsState) {
		status.SelfDrained = status.Offline && e.author.HostRoot
		status.HookDrain = nil
		e.result.Cleared = append(e.result.Cleared, name)
	}
	if queue := e.queue(status.Queue); status.Queue != "" && (queue == nil || queue.Route || queue.Reserved) {
		return model.Errorf(model.UnknownQueue, "there is no execution queue %q", status.Queue)
	}
	e.nodes[name] = status.Model()
	e.result.Nodes = append(e.result.Nodes, e.nodes[name])
	return nil
}

func (e *Editor) editResource(name string) error {
	deleting := e.change.Verb == model.Delete
	// A site's own resource stays its own if a later release builds in one of that name.
	isSitesOwn := slices.ContainsFunc(e.catalog(), func(d resource.Definition) bool { return d.Name == name })
	if resource.Builtin(name) && !isSitesOwn {
		if deleting {
			return model.Errorf(model.BadValue, "%s is built in", name)
		}
		e.notices = append(e.notices, name+" is built in; skipped")
		return nil
	}
	catalog := slices.Clone(e.catalog())
	i := slices.IndexFunc(catalog, func(d resource.Definition) bool { return strings.EqualFold(d.Name, name) })
	if err := e.checkExists(name, i >= 0, model.UnknownResource); err != nil {
		return err
	}
	e.result.Catalog = &catalog
	if deleting {
		// The list must not be nil, which would reach the log as no change at all.
		catalog = append(resource.Catalog{}, slices.Delete(catalog, i, i+1)...)
		return nil
	}
	if i < 0 {
		i = len(catalog)
		catalog = append(catalog, resource.Definition{Name: name, Type: resource.String})
	}
	if err := applyEdits(e, dialect.ResourceTable(), &catalog[i]); err != nil {
		return model.Errorf(model.BadValue, "%v", err)
	}
	if err := catalog[i].Validate(); err != nil {
		return model.Errorf(model.BadValue, "%v", err)
	}
	return nil
}
