package vm

import (
	"cmp"
	"maps"
	"slices"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/resource"
)

// object is a value of the API. Unlike a table, it refuses a field that it does not have.
type object struct {
	kind string
	// get returns nil, which is not Lua's, for a field that does not exist.
	get func(field string) glua.LValue
	// set is false for a field that cannot be set. It may be nil.
	set func(field string, value glua.LValue) bool
	// names lists the fields.
	names func() []string
}

func (m *machine) wrap(o *object) glua.LValue { return &glua.LUserData{Value: o, Metatable: m.objects} }

func objectOf(value glua.LValue) *object {
	if data, ok := value.(*glua.LUserData); ok {
		o, _ := data.Value.(*object)
		return o
	}
	return nil
}

func (m *machine) objectBehaviour() *glua.LTable {
	read := func() glua.LValue {
		o, field := objectOf(m.Get(1)), m.Get(2).String()
		value := o.get(field)
		if value == nil {
			m.RaiseError("%s has no field %q; the nearest is %s", o.kind, field, resource.Nearest(field, o.names()))
		}
		return value
	}
	return m.record(fields{
		"__metatable": glua.LFalse,
		"__index":     m.NewFunction(func(*glua.LState) int { return m.give(read()) }),
		"__tostring":  m.NewFunction(func(*glua.LState) int { return m.give(glua.LString(objectOf(m.Get(1)).kind)) }),
		"__newindex": m.NewFunction(func(*glua.LState) int {
			if o, field := objectOf(m.Get(1)), m.Get(2).String(); o.set == nil || !o.set(field, m.Get(3)) {
				read()
				m.RaiseError("%s.%s cannot be set here", o.kind, field)
			}
			return 0
		}),
	})
}

// asTable copies the fields of an object that have a value and are not methods.
func (m *machine) asTable(o *object) *glua.LTable {
	table := m.NewTable()
	for _, name := range o.names() {
		if value := o.get(name); value.Type() != glua.LTFunction {
			table.RawSetString(name, value)
		}
	}
	return table
}

// pairs also goes through objects.
func (m *machine) pairs(*glua.LState) int {
	if o := objectOf(m.Get(1)); o != nil && o.names != nil {
		m.Replace(1, m.asTable(o))
	}
	return m.give(m.GetGlobal("next"), m.CheckTable(1), glua.LNil)
}

func (m *machine) give(values ...glua.LValue) int {
	for _, value := range values {
		m.Push(value)
	}
	return len(values)
}

type fields map[string]glua.LValue

func (m *machine) record(f fields) *glua.LTable {
	table := m.NewTable()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		table.RawSetString(name, f[name])
	}
	return table
}

// fixed is an object whose fields are all at hand.
func (m *machine) fixed(kind string, f fields) glua.LValue {
	return m.wrap(&object{kind: kind, get: func(field string) glua.LValue { return f[field] }, names: func() []string { return slices.Sorted(maps.Keys(f)) }})
}

// getters work out the fields of one kind of object when they are read.
type getters[T any] map[string]func(*machine, T) glua.LValue

func (g getters[T]) of(m *machine, kind string, subject T) *object {
	return &object{kind: kind, names: func() []string { return slices.Sorted(maps.Keys(g)) }, get: func(field string) glua.LValue {
		if get := g[field]; get != nil {
			return get(m, subject)
		}
		return nil
	}}
}

// method checks that a function was called with a colon.
func (m *machine) method(name string, function func() int) glua.LValue {
	return m.NewFunction(func(*glua.LState) int {
		if objectOf(m.Get(1)) == nil {
			m.RaiseError("call %s with a colon, not a dot", name)
		}
		return function()
	})
}

func list[T any](m *machine, items []T, convert func(T) glua.LValue) *glua.LTable {
	table := m.CreateTable(len(items), 0)
	for _, item := range items {
		table.Append(convert(item))
	}
	return table
}

func (m *machine) words(items []string) *glua.LTable {
	return list(m, items, func(item string) glua.LValue { return glua.LString(item) })
}

func number[N int | int64 | uint64 | float64](n N) glua.LValue { return glua.LNumber(n) }

// when is nil for a value that is not set.
func when(set bool, value glua.LValue) glua.LValue {
	if !set {
		return glua.LNil
	}
	return value
}

func text(s string) glua.LValue { return when(s != "", glua.LString(s)) }

func amount(n int64) glua.LValue { return when(n != 0, number(n)) }

func moment(t model.Time) glua.LValue { return amount(int64(t / 1000)) }

func fromDatum(d model.Datum) glua.LValue {
	switch d.Kind {
	case model.NumberDatum:
		return number(d.Number)
	case model.BoolDatum:
		return glua.LBool(d.Number != 0)
	}
	return when(d.Kind != "", glua.LString(d.Text))
}

func (m *machine) toDatum(value glua.LValue) model.Datum {
	const maxText = 1 << 20
	switch value := value.(type) {
	case glua.LNumber:
		return model.Datum{Kind: model.NumberDatum, Number: float64(value)}
	case glua.LString:
		if len(value) > maxText {
			m.RaiseError("a string of %d bytes is too long", len(value))
		}
		return model.Datum{Kind: model.TextDatum, Text: string(value)}
	case glua.LBool:
		return model.Datum{Kind: model.BoolDatum, Number: map[glua.LBool]float64{true: 1}[value]}
	}
	if value != glua.LNil {
		m.RaiseError("a %s cannot be kept; use a number, a string, a boolean or nil", value.Type())
	}
	return model.Datum{}
}

func fromResource(value resource.Value) glua.LValue {
	switch {
	case value.Name == "":
		return glua.LNil
	case value.Type == resource.Float:
		return number(value.Float())
	case value.Type.Numeric():
		return number(value.Amount)
	case value.Type == resource.Boolean:
		return glua.LBool(value.Amount != 0)
	}
	return glua.LString(value.Text)
}

// resources is a list in which a resource that exists and is not set reads as nil. assign may be nil.
func (m *machine) resources(kind string, values func() resource.List, assign func(name string, value model.Datum)) glua.LValue {
	known := func(name string) string {
		d, err := m.call.Catalog.Lookup(name)
		// A node is not told of the site's resources.
		if err != nil && !m.event.OnNodes() {
			m.RaiseError("%s: %v", kind, err)
		}
		return cmp.Or(d.Name, name)
	}
	return m.wrap(&object{
		kind: kind, names: func() []string { return values().Names() },
		get: func(name string) glua.LValue { return fromResource(values().Get(known(name))) },
		set: func(name string, value glua.LValue) bool {
			if assign != nil {
				assign(known(name), m.toDatum(value))
			}
			return assign != nil
		},
	})
}
