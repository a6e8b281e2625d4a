package vm

import "reflect"

// resultIsUnused tells whether Lua has called the running Go function as a statement, and so throws its result away.
// gopher-lua keeps the number of wanted results in a field that it does not export.
func (m *machine) resultIsUnused() bool {
	frame := reflect.ValueOf(m.LState).Elem().FieldByName("currentFrame").Elem()
	return frame.FieldByName("NRet").Int() == 0
}
