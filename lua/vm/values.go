package vm

import (
	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/model/resource"
)

func list[T any](m *machine, items []T, convert func(T) glua.LValue) *glua.LTable {
	table := m.CreateTable(len(items), 0)
	for _, item := range items {
		table.Append(convert(item))
	}
	return table
}

func (m *machine) stringList(items []string) *glua.LTable {
	return list(m, items, func(item string) glua.LValue { return glua.LString(item) })
}

func number[N int | int64 | uint64 | float64](n N) glua.LValue { return glua.LNumber(n) }

// nilUnless returns a value if it is set, and otherwise Lua's nil.
func nilUnless(set bool, value glua.LValue) glua.LValue {
	if !set {
		return glua.LNil
	}
	return value
}

// stringOrNil returns a string, or nil for an empty one.
func stringOrNil(s string) glua.LValue { return nilUnless(s != "", glua.LString(s)) }

// numberOrNil returns a number, or nil for zero.
func numberOrNil(n int64) glua.LValue { return nilUnless(n != 0, number(n)) }

// timeOrNil returns a time as seconds since 1970, or nil if it is not set.
func timeOrNil(t model.Time) glua.LValue { return numberOrNil(int64(t / 1000)) }

func fromStoreValue(d model.StoreValue) glua.LValue {
	switch d.Kind {
	case model.NumberValue:
		return number(d.Number)
	case model.BoolValue:
		return glua.LBool(d.Number != 0)
	}
	return nilUnless(d.Kind != "", glua.LString(d.Text))
}

func (m *machine) toStoreValue(value glua.LValue) model.StoreValue {
	const maxText = 1 << 20
	switch value := value.(type) {
	case glua.LNumber:
		return model.StoreValue{Kind: model.NumberValue, Number: float64(value)}
	case glua.LString:
		if len(value) > maxText {
			m.RaiseError("a string of %d bytes is too long", len(value))
		}
		return model.StoreValue{Kind: model.TextValue, Text: string(value)}
	case glua.LBool:
		if value {
			return model.StoreValue{Kind: model.BoolValue, Number: 1}
		}
		return model.StoreValue{Kind: model.BoolValue}
	}
	if value != glua.LNil {
		m.RaiseError("a %s cannot be stored; use a number, a string, a boolean or nil", value.Type())
	}
	return model.StoreValue{}
}

// fromResource converts a resource's value. Sizes are bytes and times are seconds.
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
