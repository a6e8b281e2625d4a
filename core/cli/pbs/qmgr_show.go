package pbs

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

// object is anything that qmgr can list or print.
type object struct {
	name   string
	fields []model.Field
}

func (m *manager) show(c model.Change) error {
	// Only the server can tell its own name, in "list server head", from an attribute's.
	if c.Kind == model.ServerKind && len(c.Edits) == 1 && len(c.Names) == 0 {
		if cluster, err := m.Client.Cluster(); err == nil && model.SameHost(c.Edits[0].FullName(), cluster.Name) {
			c.Edits = nil
		}
	}
	kinds := []model.Kind{c.Kind}
	if c.Verb == pbstext.Print && c.Kind == model.ServerKind && len(c.Edits) == 0 {
		kinds = []model.Kind{model.ResourceKind, model.QueueKind, model.ServerKind}
	}
	for _, kind := range kinds {
		part := model.Change{Kind: kind}
		if kind == c.Kind {
			part = c
		}
		objects, err := m.objects(part, c.Verb == pbstext.Print)
		if err != nil {
			return err
		}
		if c.Verb == pbstext.List {
			m.list(kind, objects)
		} else if len(objects) > 0 {
			m.print(kind, objects)
		}
	}
	return nil
}

// objects leaves the queues of reservations out of a dump, which could not bring them back.
func (m *manager) objects(c model.Change, printing bool) ([]object, error) {
	switch c.Kind {
	case model.QueueKind:
		queues, err := m.Client.Queues()
		queues = slices.DeleteFunc(queues, func(q model.QueueStatus) bool { return q.Reserved && printing })
		return choose(c, model.QueueTable(), queues, err, model.UnknownQueue, func(q *model.QueueStatus) string { return q.Name })
	case model.NodeKind:
		nodes, err := m.Client.Nodes()
		return choose(c, model.NodeTable(), nodes, err, model.UnknownNode, func(n *model.NodeStatus) string { return n.Name })
	case model.ResourceKind:
		catalog, err := m.Client.Resources()
		return choose(c, model.ResourceTable(), catalog, err, model.UnknownResource, func(d *resource.Definition) string { return d.Name })
	}
	server, err := m.Client.Status()
	return choose(c, model.ServerTable(), []model.ServerStatus{server}, err, model.BadValue, func(s *model.ServerStatus) string { return s.Name })
}

// choose picks the objects and attributes that a statement names. No name, or @server, means all.
func choose[T any](c model.Change, table model.Table[T], all []T, fetchErr error, unknown model.Code, nameOf func(*T) string) (objects []object, err error) {
	for i, edit := range c.Edits {
		c.Edits[i].Attribute, err = table.Canonical(edit.Attribute)
		fetchErr = cmp.Or(fetchErr, err)
	}
	if fetchErr != nil {
		return nil, fetchErr
	}
	unwanted := func(field model.Field) bool {
		return len(c.Edits) > 0 && !slices.ContainsFunc(c.Edits, func(e model.Edit) bool {
			return e.Attribute == field.Name && (e.Resource == "" || e.Resource == field.Resource)
		})
	}
	if len(c.Names) == 0 {
		c.Names = []string{"@default"}
	}
	isHost := c.Kind == model.NodeKind || c.Kind == model.ServerKind
	if nodes, areNodes := any(all).([]model.NodeStatus); areNodes && strings.ContainsAny(strings.Join(c.Names, ""), "[:") {
		chosen, err := model.ChooseStatuses(nodes, c.Names...)
		if c.Names = nil; err != nil {
			return nil, err
		}
		for _, node := range chosen {
			c.Names = append(c.Names, node.Name)
		}
	}
	for _, name := range c.Names {
		name, _, _ = strings.Cut(name, "@")
		before := len(objects)
		for i := range all {
			if own := nameOf(&all[i]); name == "" || name == own || isHost && model.SameHost(name, own) {
				objects = append(objects, object{own, slices.DeleteFunc(table.Fields(&all[i], model.Torque), unwanted)})
			}
		}
		if name != "" && len(objects) == before {
			return nil, model.Errorf(unknown, "cannot locate %s %s", c.Kind, name)
		}
	}
	return objects, nil
}

func (m *manager) list(kind model.Kind, objects []object) {
	for _, o := range objects {
		m.Printf("%s %s\n", strings.ToUpper(string(kind[:1]))+string(kind[1:]), o.name)
		for _, field := range o.fields {
			m.Printf("\t%s = %s\n", field.FullName(), console.Printable(field.Text()))
		}
		m.Printf("\n")
	}
}

// print gives only settings, so that reading it back changes nothing.
func (m *manager) print(kind model.Kind, objects []object) {
	if kind == model.ServerKind {
		m.Printf("#\n# Set server attributes.\n#\n")
	} else {
		m.Printf("#\n# Create %ss and set their %s.\n#\n", kind, pick(kind == model.QueueKind, "attributes", "properties"))
	}
	for _, o := range objects {
		subject := string(kind)
		if kind != model.ServerKind {
			subject += " " + o.name
			m.Printf("#\n# Create and define %s\n#\ncreate %s\n", subject, subject)
		}
		for _, field := range o.fields {
			if field.Name == "state" {
				field.Items = []string{"offline"}
			}
			for i, item := range field.Items {
				if field.Setting {
					m.Printf("set %s %s %s %s\n", subject, field.FullName(), pick(i == 0, "=", "+="), console.Printable(pbstext.Quote(item)))
				}
			}
		}
	}
}
