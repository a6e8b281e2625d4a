package pbs

import (
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/hint"
)

// object is anything that qmgr can list or print.
type object struct {
	name   string
	fields []dialect.Field
}

// show runs a list or print statement.
func (m *qmgrSession) show(c model.Change) error {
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

// objects fetches the objects that a statement names, with the attributes that it names.
func (m *qmgrSession) objects(c model.Change) ([]object, error) {
	switch c.Kind {
	case pbstext.SchedKind:
		return m.sched(c)
	case model.QueueKind:
		return m.queues(c)
	case model.NodeKind:
		return m.nodes(c)
	case model.ResourceKind:
		return m.resources(c)
	}
	return m.server(c)
}

func (m *qmgrSession) server(c model.Change) ([]object, error) {
	server, err := m.Client.Status()
	if err != nil {
		return nil, err
	}
	set := objectSet[api.ServerStatus]{
		all:        []api.ServerStatus{server},
		attributes: dialect.ServerTable(),
		name:       func(s *api.ServerStatus) string { return s.Name },
		sameName:   model.SameHost,
		unknown:    model.BadValue,
	}
	return set.choose(c, m.Client.Dialect())
}

func (m *qmgrSession) queues(c model.Change) ([]object, error) {
	queues, err := m.Client.Queues()
	if err != nil {
		return nil, err
	}
	if c.Verb == pbstext.Print {
		// A dump could not bring back the queues of reservations.
		queues = slices.DeleteFunc(queues, func(q api.QueueStatus) bool { return q.Reserved })
	}
	set := objectSet[api.QueueStatus]{
		all:        queues,
		attributes: dialect.QueueTable(),
		name:       func(q *api.QueueStatus) string { return q.Name },
		sameName:   func(a, b string) bool { return a == b },
		unknown:    model.UnknownQueue,
	}
	return set.choose(c, m.Client.Dialect())
}

// resources includes a built-in resource only if the statement names it.
func (m *qmgrSession) resources(c model.Change) ([]object, error) {
	catalog, err := m.Client.Resources()
	if err != nil {
		return nil, err
	}
	for _, name := range c.Names {
		if builtin := (resource.Catalog{}).Definition(name); builtin.Name != "" {
			catalog = append(catalog, builtin)
		}
	}
	for i, d := range catalog {
		catalog[i].Flags = resource.SortFlags(d.Flags)
	}
	set := objectSet[resource.Definition]{
		all:        catalog,
		attributes: dialect.ResourceTable(),
		name:       func(d *resource.Definition) string { return d.Name },
		sameName:   strings.EqualFold,
		unknown:    model.UnknownResource,
	}
	return set.choose(c, m.Client.Dialect())
}

// nodes uses the dialect's own attributes only for list. They may include what the agent reports, and print must show
// only what was set. A statement that names an attribute which the dialect lacks is answered in TORQUE's terms.
func (m *qmgrSession) nodes(c model.Change) ([]object, error) {
	nodes, err := m.Client.Nodes()
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(strings.Join(c.Names, ""), "[:") {
		// The names include a range or a property.
		nodes, err = api.ChooseNodes(nodes, c.Names...)
		if err != nil {
			return nil, err
		}
		c.Names = nil
	}
	set := objectSet[api.NodeStatus]{
		all:        nodes,
		attributes: dialect.NodeTable(),
		name:       func(n *api.NodeStatus) string { return n.Name },
		sameName:   model.SameHost,
		unknown:    model.UnknownNode,
	}
	table := tableOf(m.Console)
	own := table.NodeAttributes()
	if _, err := canonicalEdits(own, c.Edits); err != nil {
		return set.choose(c, table.Name)
	}
	if c.Verb == pbstext.List {
		set.attributes = own
	}
	objects, err := set.choose(c, table.Name)
	for _, o := range objects {
		for i, field := range o.fields {
			o.fields[i] = table.NodeSetting(field)
		}
	}
	return objects, err
}

// objectSet is all the objects of one kind, and how to find and show them.
type objectSet[T any] struct {
	all        []T
	attributes dialect.Attributes[T]
	name       func(*T) string
	// sameName tells whether the name that was typed means the object with another name.
	sameName func(typed, name string) bool
	// unknown is the error code for a name that no object has.
	unknown model.Code
}

// canonicalEdits returns a copy of edits in which each attribute has its canonical name.
func canonicalEdits[T any](attributes dialect.Attributes[T], edits []model.Edit) ([]model.Edit, error) {
	edits = slices.Clone(edits)
	for i, edit := range edits {
		name, err := attributes.Canonical(edit.Attribute)
		if err != nil {
			return nil, err
		}
		edits[i].Attribute = name
	}
	return edits, nil
}

// choose returns the objects and attributes that a statement names. If it names none, that means all.
func (s objectSet[T]) choose(c model.Change, dialectName model.Dialect) (objects []object, err error) {
	wanted, err := canonicalEdits(s.attributes, c.Edits)
	if err != nil {
		return nil, err
	}
	unwanted := func(field dialect.Field) bool {
		if len(wanted) == 0 {
			return false
		}
		name, _ := s.attributes.Canonical(field.Name)
		return !slices.ContainsFunc(wanted, func(e model.Edit) bool {
			return e.Attribute == name && (e.Resource == "" || strings.EqualFold(e.Resource, field.Resource))
		})
	}
	if len(c.Names) == 0 {
		c.Names = []string{allObjects}
	}
	for _, typed := range c.Names {
		before := len(objects)
		for i := range s.all {
			name := s.name(&s.all[i])
			if typed == allObjects || typed == name || s.sameName(typed, name) {
				fields := slices.DeleteFunc(s.attributes.Fields(&s.all[i], dialectName), unwanted)
				objects = append(objects, object{name: name, fields: fields})
			}
		}
		if typed != allObjects && len(objects) == before {
			return nil, model.Errorf(s.unknown, "cannot locate %s %s%s", c.Kind, typed, s.choices(c.Kind, typed))
		}
	}
	return objects, nil
}

// choices returns the end of the message about a name that no object has.
func (s objectSet[T]) choices(kind model.Kind, typed string) string {
	var names []string
	for i := range s.all {
		names = append(names, s.name(&s.all[i]))
	}
	if kind == model.NodeKind {
		return model.NodeChoices(names)
	}
	return hint.Choices(typed, string(kind)+"s", names)
}

// list prints objects for people to read.
func (m *qmgrSession) list(kind model.Kind, objects []object) {
	texts := tableOf(m.Console).Texts
	for _, o := range objects {
		m.Printf("%s %s\n", title(kind), o.name)
		for _, field := range o.fields {
			for _, value := range texts.QmgrValues(field) {
				m.Printf("%s%s = %s\n", texts.QmgrIndent, field.FullName(), console.Printable(value))
			}
		}
		m.Printf("\n")
	}
}

// print prints the statements that would create objects. They have only settings, so reading them back changes nothing.
func (m *qmgrSession) print(kind model.Kind, objects []object) {
	switch kind {
	case model.ServerKind:
		m.Printf("#\n# Set server attributes.\n#\n")
	case pbstext.SchedKind:
		m.Printf("#\n# Create and define scheduler default\n#\ncreate sched default\n")
	case model.QueueKind:
		m.Printf("#\n# Create queues and set their attributes.\n#\n")
	default:
		m.Printf("#\n# Create %ss and set their properties.\n#\n", kind)
	}
	for _, o := range objects {
		subject := string(kind)
		if kind != model.ServerKind && kind != pbstext.SchedKind {
			subject += " " + o.name
			m.Printf("#\n# Create and define %s\n#\ncreate %s\n", subject, subject)
		}
		for _, field := range o.fields {
			if !field.Setting {
				continue
			}
			if field.Name == "state" {
				// Of a node's states, only this one is a setting.
				field.Items = []string{"offline"}
			}
			for i, item := range field.Items {
				op := pick(i == 0, "=", "+=")
				m.Printf("set %s %s %s %s\n", subject, field.FullName(), op, console.Printable(pbstext.Quote(item)))
			}
		}
	}
}
