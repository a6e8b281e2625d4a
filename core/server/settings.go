package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
	"purser/core/state"
	"purser/core/store"
)

// editor turns changes into the objects that they would leave. Each sees what those before it have made.
type editor struct {
	*model.Change
	view    *store.View
	who     caller
	result  state.Configure
	notices []string
	nodes   map[string]*model.Node
}

func newEditor(view *store.View, who caller) *editor {
	return &editor{view: view, who: who, result: state.Configure{Read: view.Revisions}, nodes: map[string]*model.Node{}}
}

func (e *editor) catalog() resource.Catalog { return model.Or(e.view.Catalog, e.result.Catalog) }

func (e *editor) queue(name string) *model.Queue {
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

// node gives the name under which a node is kept, and the node if there is one.
func (e *editor) node(name string) (string, *model.Node) {
	// The agent on a head's own host joins under that head's name.
	name = strings.ToLower(name)
	if head := e.view.Heads.Named(name); head != nil && e.view.FindNode(name) == nil {
		name = head.Name
	}
	name = model.Or(model.Node{Name: name}, e.view.FindNode(name)).Name
	return name, cmp.Or(e.nodes[name], e.view.Nodes.Get(name))
}

func (s *server) change(who caller, change *model.Change) (answer api.Changed, err error) {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	_, err = s.commitFresh(who.key, func(view *store.View) (state.Command, model.Blobs, error) {
		e := newEditor(view, who)
		err := e.run(change)
		answer.Notices = e.notices
		command := state.Command{Configure: &e.result}
		// A count that a hook follows would soon push all else from the record.
		if !who.isHook {
			command.Attribution = who.attribution(change.String())
		}
		return command, nil, err
	})
	if err == nil && who.isHook {
		s.log.Info("settings changed", "by", who.user, "change", change.String())
	}
	s.agents.dropUnenrolled(s.store.View())
	return answer, err
}

func (e *editor) run(change *model.Change) error {
	e.Change = change
	var editOne func(name string) error
	var forOperators func(attribute string) bool
	switch e.Kind {
	case model.ServerKind:
		editOne, forOperators = e.editServer, model.ServerTable().ForOperators
	case model.QueueKind:
		editOne, forOperators = e.editQueue, model.QueueTable().ForOperators
	case model.NodeKind:
		editOne, forOperators = e.editNode, model.NodeTable().ForOperators
	case model.ResourceKind:
		editOne, forOperators = e.editResource, model.ResourceTable().ForOperators
	}
	if editOne == nil || e.Verb != model.Create && e.Verb != model.Delete && e.Verb != model.Set {
		return model.Errorf(model.BadSyntax, "cannot %q a %q", e.Verb, e.Kind)
	}
	routine := e.Verb == model.Set && !slices.ContainsFunc(e.Edits, func(edit model.Edit) bool { return !forOperators(edit.Attribute) })
	ownNode := e.who.hostRoot && e.Kind == model.NodeKind && len(e.Names) == 1 && model.SameHost(e.Names[0], e.who.host)
	if !e.who.manager && (!routine || !e.who.operator && !ownNode) {
		return e.who.refuse("change these settings")
	}
	names, err := e.names()
	for _, name := range names {
		if err := editOne(name); err != nil {
			return err
		}
	}
	return err
}

// names lets @default, or @SERVER, stand for every queue or node that is to be set.
func (e *editor) names() ([]string, error) {
	all := e.Verb == model.Set && len(e.Names) == 1 && (e.Names[0] == "@default" || e.Names[0] == "@"+e.view.Server.Name)
	switch {
	case e.Kind == model.ServerKind && len(e.Names) == 0:
		return []string{e.view.Server.Name}, nil
	case e.Kind == model.NodeKind && all:
		return slices.Collect(e.view.Nodes.Keys()), nil
	case e.Kind == model.QueueKind && all:
		return slices.Collect(e.view.Queues.Keys()), nil
	case e.Kind == model.NodeKind && slices.ContainsFunc(e.Names, func(name string) bool { return strings.HasPrefix(name, ":") }):
		return e.view.ChooseNodes(e.Names...)
	case e.Kind == model.NodeKind:
		return model.ExpandNames(e.Names...)
	}
	return e.Names, nil
}

func applyEdits[T any](e *editor, table model.Table[T], object *T) error {
	for _, edit := range e.Edits {
		edit, notice := model.FromDump(e.Kind, edit)
		if notice == "" {
			var err error
			if notice, err = table.Apply(object, table.Summed(object, edit, e.catalog()), e.catalog()); err != nil {
				return err
			}
		}
		if notice != "" && !slices.Contains(e.notices, notice) {
			e.notices = append(e.notices, notice)
		}
	}
	return nil
}

// presence checks that an object exists, or may be created. Creating one twice lets an old dump load.
func (e *editor) presence(name string, exists bool, unknown model.Code) error {
	if !exists && e.Verb != model.Create {
		return model.Errorf(unknown, "there is no %s %q", e.Kind, name)
	}
	if exists && e.Verb == model.Create {
		e.notices = append(e.notices, fmt.Sprintf("%s %s already exists", e.Kind, name))
	}
	return nil
}

func (e *editor) editServer(name string) error {
	if e.Verb != model.Set || !model.SameHost(name, e.view.Server.Name) {
		return model.Errorf(model.BadValue, "the only server is %s, and it can only be set", e.view.Server.Name)
	}
	status := model.ServerStatus{Server: *cmp.Or(e.result.Server, e.view.Server), NextJob: max(e.view.NextJob, e.result.NextJob)}
	err := applyEdits(e, model.ServerTable(), &status)
	err = cmp.Or(err, new(pbstext.Qsub).ReadDefaults(status.QsubArguments))
	e.result.Server, e.result.NextJob = &status.Server, status.NextJob
	if queue := status.DefaultQueue; queue != e.view.Server.DefaultQueue && queue != "" && e.queue(queue) == nil {
		e.notices = append(e.notices, "default_queue names a queue that does not exist yet")
	}
	return err
}

func (e *editor) editQueue(name string) error {
	old := e.queue(name)
	if err := e.presence(name, old != nil, model.UnknownQueue); err != nil {
		return err
	}
	if err := model.CheckQueueName(name); err != nil {
		return err
	}
	if e.Verb == model.Delete {
		e.result.DeleteQueues = append(e.result.DeleteQueues, name)
		return nil
	}
	status := model.QueueStatus{Queue: model.Or(model.Queue{Name: name}, old)}
	e.result.Queues = append(e.result.Queues, &status.Queue)
	return applyEdits(e, model.QueueTable(), &status)
}

func (e *editor) editNode(name string) error {
	name, old := e.node(name)
	host := e.view.Hosts.Get(name)
	if err := e.presence(name, old != nil || host != nil && e.Verb == model.Delete, model.UnknownNode); err != nil {
		return err
	}
	switch {
	case e.Verb == model.Delete:
		e.result.DeleteNodes = append(e.result.DeleteNodes, name)
		return nil
	case !resource.ValidLabel(name) || host != nil && host.Role != model.ComputeRole:
		return model.Errorf(model.BadValue, "%q is not a host name, or is that of a login node", name)
	case e.who.hostRoot && (name != e.who.host || old.Offline && !old.SelfDrained):
		return e.who.refuse("change a node that an operator has taken offline")
	}
	status := model.NodeStatus{Node: model.Or(model.Node{Name: name}, old)}
	err := applyEdits(e, model.NodeTable(), &status)
	if slices.ContainsFunc(e.Edits, func(edit model.Edit) bool { return strings.EqualFold(edit.Attribute, "state") }) {
		status.SelfDrained = status.Offline && e.who.hostRoot
	}
	if queue := e.queue(status.Queue); err == nil && status.Queue != "" && (queue == nil || queue.Route || queue.Reserved) {
		return model.Errorf(model.UnknownQueue, "there is no execution queue %q", status.Queue)
	}
	e.result.Nodes, e.nodes[name] = append(e.result.Nodes, &status.Node), &status.Node
	return err
}

func (e *editor) editResource(name string) error {
	if resource.Builtin(name) {
		if e.Verb == model.Delete {
			return model.Errorf(model.BadValue, "%s is built in", name)
		}
		e.notices = append(e.notices, name+" is built in; skipped")
		return nil
	}
	catalog := slices.Clone(e.catalog())
	i := slices.IndexFunc(catalog, func(d resource.Definition) bool { return strings.EqualFold(d.Name, name) })
	if err := e.presence(name, i >= 0, model.UnknownResource); err != nil {
		return err
	}
	if e.result.Catalog = &catalog; e.Verb == model.Delete {
		// An empty list, because a nil one would reach the log as no change at all.
		catalog = append(resource.Catalog{}, slices.Delete(catalog, i, i+1)...)
		return nil
	}
	if i < 0 {
		i, catalog = len(catalog), append(catalog, resource.Definition{Name: name, Type: resource.String})
	}
	if err := cmp.Or(applyEdits(e, model.ResourceTable(), &catalog[i]), catalog[i].Validate()); err != nil {
		return model.Errorf(model.BadValue, "%v", err)
	}
	return nil
}

func (s *server) changes(who caller) ([]*model.ChangeRecord, error) {
	if !who.operator {
		return nil, who.refuse("read the record of changes")
	}
	return slices.AppendSeq([]*model.ChangeRecord{}, s.store.View().Changes.Values()), nil
}
