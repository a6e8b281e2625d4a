package settings

import (
	"maps"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

// This file runs one statement of a dump on one object.

func sortedNames[T any](objects map[string]T) []string {
	return slices.SortedFunc(maps.Keys(objects), model.CompareNames)
}

// checkCreates refuses to set an object that the script has not created, because its name may be mistyped.
func (r *dumpReader) checkCreates(name string, unknown model.Code) error {
	if r.statement.Verb == model.Create {
		return nil
	}
	return model.Errorf(unknown, "no line above creates %s %q", r.statement.Kind, name)
}

// editObject applies the statement's edits to an object, through the table of its attributes.
func editObject[T any](r *dumpReader, table dialect.Attributes[T], name string, object *T) error {
	s := r.statement
	r.lines[attributeKey{s.Kind, name, ""}] = s.Number
	for _, edit := range s.Edits {
		if r.isLeftAlone(name, edit) {
			continue
		}
		edit, notice := dialect.FromDump(s.Kind, edit)
		if notice == "" {
			var err error
			notice, err = table.Apply(object, table.Summed(object, edit, r.catalog), r.catalog)
			if err != nil {
				return err
			}
		}
		if notice != "" {
			r.notice(notice)
		}
		r.lines[attributeKey{s.Kind, name, strings.ToLower(edit.Attribute)}] = s.Number
	}
	return nil
}

// isLeftAlone tells whether an edit is of something that changes in the cluster's daily work, and is no setting. There
// is a notice only if the script and the cluster disagree.
func (r *dumpReader) isLeftAlone(name string, edit model.Edit) bool {
	if r.statement.Kind == model.ServerKind && strings.EqualFold(edit.Attribute, "next_job_number") {
		r.notice("next_job_number is left alone; qmgr can raise it")
		return true
	}
	if r.statement.Kind != model.NodeKind {
		return false
	}
	node := model.WithDefault(model.Node{}, r.view.Nodes.Get(name))
	// An unknown attribute is refused when the edit is applied.
	switch attribute, _ := r.nodeTable.Canonical(edit.Attribute); attribute {
	case "state":
		if strings.Contains(strings.ToLower(edit.Value), "offline") != node.Offline {
			r.notice("the state of a node is left alone; pbsnodes -o and -c change it")
		}
	case "note":
		if edit.Value != node.Note {
			r.notice("the note of a node is left alone; pbsnodes -N changes it")
		}
	default:
		return false
	}
	return true
}

func (r *dumpReader) editResource(name string) error {
	isNamed := func(d resource.Definition) bool { return strings.EqualFold(d.Name, name) }
	// A site's own resource stays its own if a later release builds in one of that name.
	if resource.Builtin(name) && !slices.ContainsFunc(r.view.Catalog, isNamed) {
		r.notice(name + " is built in; skipped")
		return nil
	}
	i := slices.IndexFunc(r.catalog, isNamed)
	if i < 0 {
		if err := r.checkCreates(name, model.UnknownResource); err != nil {
			return err
		}
		i = len(r.catalog)
		r.catalog = append(r.catalog, resource.Definition{Name: name, Type: resource.String})
	}
	return editObject(r, r.resourceTable, r.catalog[i].Name, &r.catalog[i])
}

func (r *dumpReader) editQueue(name string) error {
	if r.view.ReservationOf(name) != nil {
		r.notice("queue " + name + " belongs to a reservation; skipped")
		return nil
	}
	if r.queues[name] == nil {
		if err := r.checkCreates(name, model.UnknownQueue); err != nil {
			return err
		}
		if err := model.CheckQueueName(name); err != nil {
			return err
		}
		r.queues[name] = &api.QueueStatus{Queue: api.Queue{Name: name}}
	}
	return editObject(r, r.queueTable, name, r.queues[name])
}

func (r *dumpReader) editServer(name string) error {
	own := r.view.Server.Name
	if r.statement.Verb != model.Set || !model.SameHost(name, own) {
		return model.Errorf(model.BadValue, "the only server is %s, and it can only be set", own)
	}
	if r.server == nil {
		// A script that does not mention scheduling must not stop the cluster.
		r.server = &api.ServerStatus{Server: api.Server{Name: own, Scheduling: true}}
	}
	if err := editObject(r, r.serverTable, own, r.server); err != nil {
		return err
	}
	return new(pbstext.Qsub).ReadDefaults(r.server.QsubArguments)
}

func (r *dumpReader) editNode(typed string) error {
	typed = strings.ToLower(typed)
	name := r.nodeName(typed)
	if r.nodes[name] == nil {
		if err := r.createNode(name, typed); err != nil {
			return err
		}
	}
	if r.statement.Verb == model.Create && r.createdAs[name] != typed {
		return model.Errorf(model.BadValue, "%s and %s are two names of one node", r.createdAs[name], typed)
	}
	return editObject(r, r.nodeTable, name, r.nodes[name])
}

func (r *dumpReader) createNode(name, typed string) error {
	if err := r.checkCreates(typed, model.UnknownNode); err != nil {
		return err
	}
	if r.view.Nodes.Get(name) == nil {
		if host := r.view.Hosts.Get(name); !resource.ValidLabel(name) || host != nil && host.Role != model.ComputeRole {
			return model.Errorf(model.BadValue, "%q is not a valid host name, or is the name of a login node", name)
		}
		short, _, _ := strings.Cut(name, ".")
		r.newNodes[short] = append(r.newNodes[short], name)
	}
	r.nodes[name] = &api.NodeStatus{Node: api.Node{Name: name}}
	r.createdAs[name] = typed
	return nil
}

// nodeName returns the name under which a node is stored, or will be. A short name and a full one mean the same node.
func (r *dumpReader) nodeName(typed string) string {
	if r.nodes[typed] != nil {
		return typed
	}
	name := storedNodeName(r.view, typed)
	if r.view.Nodes.Get(name) != nil {
		return name
	}
	short, _, _ := strings.Cut(name, ".")
	for _, created := range r.newNodes[short] {
		if model.SameHost(created, name) {
			return created
		}
	}
	return name
}
