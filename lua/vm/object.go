package vm

import (
	"maps"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// object is a value of the API, such as a job. Unlike a table, it raises an error for a field that it does not
// have.
type object struct {
	// kind is the object's name in messages.
	kind string
	// get returns a field. For one that does not exist it returns Go's nil, as opposed to Lua's.
	get func(field string) glua.LValue
	// set assigns a field, and returns false if that field cannot be set. It is nil in a read-only object.
	set func(field string, value glua.LValue) bool
	// names lists the fields.
	names func() []string
	// unlisted is a field that pairs and purser.json.encode leave out, because it is large and private.
	unlisted string
}

// String is what print shows for an object. It lists the fields, so that a hook's author can see what to read.
func (o *object) String() string {
	if o.names == nil {
		return o.kind
	}
	return o.kind + " with the fields " + strings.Join(o.names(), ", ")
}

// wrap makes an object a Lua value.
func (m *machine) wrap(o *object) glua.LValue {
	return &glua.LUserData{Value: o, Metatable: m.objectMetatable}
}

// objectOf returns the object that a Lua value wraps, or nil.
func objectOf(value glua.LValue) *object {
	if data, ok := value.(*glua.LUserData); ok {
		o, _ := data.Value.(*object)
		return o
	}
	return nil
}

// newObjectMetatable returns the metatable that all objects share.
func (m *machine) newObjectMetatable() *glua.LTable {
	read := func() glua.LValue {
		o := objectOf(m.Get(1))
		field := m.Get(2).String()
		value := o.get(field)
		if value == nil {
			m.RaiseError("%s has no field %q%s", o.kind, field, fieldAdvice(o, field))
		}
		return value
	}
	return m.newTable(fields{
		"__metatable": glua.LFalse,
		"__index":     m.NewFunction(func(*glua.LState) int { return m.push(read()) }),
		"__tostring": m.NewFunction(func(*glua.LState) int {
			return m.push(glua.LString(objectOf(m.Get(1)).String()))
		}),
		"__newindex": m.NewFunction(func(*glua.LState) int {
			o := objectOf(m.Get(1))
			field := m.Get(2).String()
			if o.set == nil || !o.set(field, m.Get(3)) {
				read() // A field that does not exist gets that error instead.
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
		if name == o.unlisted {
			continue
		}
		if value := o.get(name); value.Type() != glua.LTFunction {
			table.RawSetString(name, value)
		}
	}
	return table
}

// pairs is Lua's pairs, extended to objects.
func (m *machine) pairs(*glua.LState) int {
	if o := objectOf(m.Get(1)); o != nil && o.names != nil {
		m.Replace(1, m.asTable(o))
	}
	return m.push(m.GetGlobal("next"), m.CheckTable(1), glua.LNil)
}

// push pushes the results of a Go function that Lua has called, and returns their number.
func (m *machine) push(values ...glua.LValue) int {
	for _, value := range values {
		m.Push(value)
	}
	return len(values)
}

// fields is Lua values by name.
type fields map[string]glua.LValue

// newTable returns an ordinary table, whose order of iteration is the same each time.
func (m *machine) newTable(f fields) *glua.LTable {
	table := m.NewTable()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		table.RawSetString(name, f[name])
	}
	return table
}

// readOnly returns a read-only object whose fields are computed already.
func (m *machine) readOnly(kind string, f fields) glua.LValue {
	return m.wrap(&object{
		kind:  kind,
		get:   func(field string) glua.LValue { return f[field] },
		names: func() []string { return slices.Sorted(maps.Keys(f)) },
	})
}

// getters compute the fields of one kind of object when they are read.
type getters[T any] map[string]func(*machine, T) glua.LValue

func (g getters[T]) of(m *machine, kind string, subject T) *object {
	return &object{
		kind:  kind,
		names: func() []string { return slices.Sorted(maps.Keys(g)) },
		get: func(field string) glua.LValue {
			if get := g[field]; get != nil {
				return get(m, subject)
			}
			return nil
		},
	}
}

// method returns a Lua function that first checks that it was called with a colon.
func (m *machine) method(name string, function func() int) glua.LValue {
	return m.NewFunction(func(*glua.LState) int {
		if objectOf(m.Get(1)) == nil {
			m.RaiseError("call %s with a colon, not a dot", name)
		}
		return function()
	})
}
