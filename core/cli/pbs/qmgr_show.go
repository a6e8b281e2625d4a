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
		part := model.Change{Verb: c.Verb, Kind: kind}
		if kind == c.Kind {
			part = c
		}
		objects, err := m.objects(part)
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

// source is all the objects of a kind, and how to show one.
type source[T any] struct {
	all     []T
	table   model.Table[T]
	unknown model.Code
	name    func(*T) string
}

// objects leaves the queues of reservations out of a dump, which could not bring them back.
func (m *manager) objects(c model.Change) ([]object, error) {
	dialect, printing := m.Client.Dialect(), c.Verb == pbstext.Print
	switch c.Kind {
	case pbstext.SchedKind:
		return m.sched(c)
	case model.QueueKind:
		queues, err := m.Client.Queues()
		queues = slices.DeleteFunc(queues, func(q model.QueueStatus) bool { return q.Reserved && printing })
		return source[model.QueueStatus]{queues, model.QueueTable(), model.UnknownQueue, func(q *model.QueueStatus) string { return q.Name }}.choose(c, dialect, err)
	case model.NodeKind:
		return m.nodes(c)
	case model.ResourceKind:
		catalog, err := m.Client.Resources()
		for _, name := range c.Names {
			if d := (resource.Catalog{}).Definition(name); d.Name != "" {
				catalog = append(catalog, d)
			}
		}
		for i, d := range catalog {
			catalog[i].Flags = strings.Map(func(flag rune) rune { return pick(strings.ContainsRune(d.Flags, flag), flag, -1) }, "hqnfri")
		}
		return source[resource.Definition]{catalog, model.ResourceTable(), model.UnknownResource, func(d *resource.Definition) string { return d.Name }}.choose(c, dialect, err)
	}
	server, err := m.Client.Status()
	return source[model.ServerStatus]{[]model.ServerStatus{server}, model.ServerTable(), model.BadValue, func(s *model.ServerStatus) string { return s.Name }}.choose(c, dialect, err)
}

// nodes prints only what was set, and so from TORQUE's table in both dialects. That of OpenPBS has what the agent reports as well.
func (m *manager) nodes(c model.Change) ([]object, error) {
	nodes, err := m.Client.Nodes()
	if err == nil && strings.ContainsAny(strings.Join(c.Names, ""), "[:") {
		nodes, err = model.ChooseStatuses(nodes, c.Names...)
		c.Names = nil
	}
	s := source[model.NodeStatus]{nodes, model.NodeTable(), model.UnknownNode, func(n *model.NodeStatus) string { return n.Name }}
	torqueOnly := slices.ContainsFunc(c.Edits, func(e model.Edit) bool {
		_, unknown := model.VnodeTable().Canonical(e.Attribute)
		return unknown != nil
	})
	if isOpenPBS(m.Console) && c.Verb == pbstext.List && !torqueOnly {
		s.table = model.VnodeTable()
	}
	objects, err := s.choose(c, m.Client.Dialect(), err)
	for _, o := range objects {
		for i, field := range o.fields {
			if name := map[string]string{"np": resource.Cores, "gpus": resource.GPUs}[field.Name]; name != "" && isOpenPBS(m.Console) && !torqueOnly {
				o.fields[i].Name, o.fields[i].Resource = "resources_available", name
			}
		}
	}
	return objects, err
}

// choose picks the objects and attributes that a statement names. No name, or @default, means all.
func (s source[T]) choose(c model.Change, dialect model.Dialect, fetchErr error) (objects []object, err error) {
	wanted := slices.Clone(c.Edits)
	for i, edit := range wanted {
		wanted[i].Attribute, err = s.table.Canonical(edit.Attribute)
		fetchErr = cmp.Or(fetchErr, err)
	}
	if fetchErr != nil {
		return nil, fetchErr
	}
	unwanted := func(field model.Field) bool {
		return len(wanted) > 0 && !slices.ContainsFunc(wanted, func(e model.Edit) bool {
			name, _ := s.table.Canonical(field.Name)
			return e.Attribute == name && (e.Resource == "" || strings.EqualFold(e.Resource, field.Resource))
		})
	}
	if len(c.Names) == 0 {
		c.Names = []string{"@default"}
	}
	isHost := c.Kind == model.NodeKind || c.Kind == model.ServerKind
	for _, name := range c.Names {
		all, before := name == "@default", len(objects)
		for i := range s.all {
			if own := s.name(&s.all[i]); all || name == own || isHost && model.SameHost(name, own) || c.Kind == model.ResourceKind && strings.EqualFold(name, own) {
				objects = append(objects, object{own, slices.DeleteFunc(s.table.Fields(&s.all[i], dialect), unwanted)})
			}
		}
		if !all && len(objects) == before {
			return nil, model.Errorf(s.unknown, "cannot locate %s %s", c.Kind, name)
		}
	}
	return objects, nil
}

func (m *manager) list(kind model.Kind, objects []object) {
	openPBS := isOpenPBS(m.Console)
	for _, o := range objects {
		m.Printf("%s %s\n", title(kind), o.name)
		for _, field := range o.fields {
			// OpenPBS gives each entry of a limit its own line.
			for _, value := range pick(openPBS && strings.HasPrefix(field.Text(), "["), field.Items, []string{field.Text()}) {
				m.Printf("%s%s = %s\n", pick(openPBS, "    ", "\t"), field.FullName(), console.Printable(value))
			}
		}
		m.Printf("\n")
	}
}

// print gives only settings, so that reading it back changes nothing.
func (m *manager) print(kind model.Kind, objects []object) {
	switch kind {
	case model.ServerKind:
		m.Printf("#\n# Set server attributes.\n#\n")
	case pbstext.SchedKind:
		m.Printf("#\n# Create and define scheduler default\n#\ncreate sched default\n")
	default:
		m.Printf("#\n# Create %ss and set their %s.\n#\n", kind, pick(kind == model.QueueKind, "attributes", "properties"))
	}
	for _, o := range objects {
		subject := string(kind)
		if kind != model.ServerKind && kind != pbstext.SchedKind {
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
