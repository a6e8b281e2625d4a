package vm

import (
	"reflect"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/lua"
)

// resultIsUnused tells whether Lua has called the running Go function as a statement, and so throws its result away.
// gopher-lua keeps the number of wanted results in a field that it does not export.
func (m *machine) resultIsUnused() bool {
	frame := reflect.ValueOf(m.LState).Elem().FieldByName("currentFrame").Elem()
	return frame.FieldByName("NRet").Int() == 0
}

// store returns the table purser.store.
func (m *machine) store() glua.LValue {
	access := func(name string, queryKind lua.QueryKind) glua.LValue {
		return m.NewFunction(func(*glua.LState) int {
			m.result.Volatile = true
			if queryKind != lua.ReadStore {
				m.requireEvent("purser.store."+name, model.OnAdmit, model.OnBeforeRun, model.OnJobEnd, model.OnPeriodic)
			}
			query := lua.Query{
				Kind:   queryKind,
				Name:   m.CheckString(1),
				Value:  m.toStoreValue(m.Get(2)),
				Unused: m.resultIsUnused(),
			}
			return m.push(fromStoreValue(m.ask(query).Value))
		})
	}
	return m.readOnly("purser.store", fields{
		"get": access("get", lua.ReadStore),
		"set": access("set", lua.WriteStore),
		"add": access("add", lua.AddToStore),
	})
}
