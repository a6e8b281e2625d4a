package vm

import (
	"cmp"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

// resources returns an object for a list of resources. One that exists and is not set reads as nil, and an unknown
// one is an error. The object is read-only if assign is nil.
func (m *machine) resources(
	kind string,
	values func() resource.List,
	assign func(name string, value model.StoreValue),
) glua.LValue {
	known := func(name string) string {
		d, err := m.call.Catalog.Lookup(name)
		// A node is not told of the site's resources.
		if err != nil && !m.event.OnNodes() {
			m.RaiseError("%s: %v", kind, err)
		}
		return cmp.Or(d.Name, name)
	}
	return m.wrap(&object{
		kind:  kind,
		names: func() []string { return values().Names() },
		get:   func(name string) glua.LValue { return fromResource(values().Get(known(name))) },
		set: func(name string, value glua.LValue) bool {
			if assign != nil {
				assign(known(name), m.toStoreValue(value))
			}
			return assign != nil
		},
	})
}

// availableResources returns the resources that a node or the server offers. Only periodic may set them.
func (m *machine) availableResources(
	kind string,
	values *resource.List,
	queryKind lua.QueryKind,
	subject string,
) glua.LValue {
	var assign func(string, model.StoreValue)
	if m.event == model.OnPeriodic {
		assign = func(name string, value model.StoreValue) {
			answer := m.ask(lua.Query{Kind: queryKind, Subject: subject, Name: name, Value: value})
			*values = answer.Queues[0].Available
		}
	}
	return m.resources(kind+".resources", func() resource.List { return *values }, assign)
}

// dictionary returns an object that holds strings under any names. It is read-only if assign is nil.
func (m *machine) dictionary(
	kind string,
	entries func() resource.List,
	assign func(string, model.StoreValue),
) glua.LValue {
	return m.wrap(&object{
		kind:  kind,
		names: func() []string { return entries().Names() },
		get:   func(name string) glua.LValue { return fromResource(entries().Get(name)) },
		set: func(name string, value glua.LValue) bool {
			if assign != nil {
				assign(name, m.toStoreValue(value))
			}
			return assign != nil
		},
	})
}
