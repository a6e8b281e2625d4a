package vm

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	glua "github.com/yuin/gopher-lua"

	"purser/core/platform/json"
)

// maxNesting bounds the depth of a table that is encoded as JSON.
const maxNesting = 64

// decodeFile returns a data file as a table if it is JSON or TOML, and otherwise as text.
func (m *machine) decodeFile(name string, data []byte) (_ glua.LValue, err error) {
	var decoded any
	switch path.Ext(name) {
	case ".json":
		decoded, err = json.UnmarshalAny(data)
	case ".toml":
		err = toml.Unmarshal(data, &decoded)
	default:
		return glua.LString(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))), nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", name, bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))+1, err)
	}
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", name, syntax.Position.Line, syntax.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m.fromGo(decoded), nil
}

// fromGo converts decoded JSON or TOML to Lua. A time becomes seconds since 1970.
func (m *machine) fromGo(value any) glua.LValue {
	switch value := value.(type) {
	case bool:
		return glua.LBool(value)
	case float64:
		return number(value)
	case int64:
		return number(value)
	case string:
		return glua.LString(value)
	case time.Time:
		return number(value.Unix())
	case []any:
		return list(m, value, m.fromGo)
	case []map[string]any:
		return list(m, value, func(item map[string]any) glua.LValue { return m.fromGo(item) })
	case map[string]any:
		table := m.NewTable()
		for _, key := range slices.Sorted(maps.Keys(value)) {
			table.RawSetString(key, m.fromGo(value[key]))
		}
		return table
	}
	return glua.LNil
}

// toGo converts a Lua value for encoding as JSON. A table whose keys are 1 to n becomes a list.
func (m *machine) toGo(value glua.LValue, depth int) any {
	if o := objectOf(value); o != nil && o.names != nil {
		value = m.asTable(o)
	}
	switch value := value.(type) {
	case *glua.LNilType:
		return nil
	case glua.LBool, glua.LNumber, glua.LString:
		return value
	case *glua.LTable:
		if depth > maxNesting {
			m.RaiseError("the table contains itself, or is nested more than %d levels deep", maxNesting)
		}
		entries := map[string]any{}
		value.ForEach(func(key, item glua.LValue) { entries[key.String()] = m.toGo(item, depth+1) })
		if len(entries) == 0 || len(entries) != value.Len() {
			return entries
		}
		items := make([]any, len(entries))
		for i := range items {
			items[i] = entries[number(i+1).String()]
		}
		return items
	}
	m.RaiseError("a %s cannot be encoded as JSON", value.Type())
	return nil
}

// encodeJSON is purser.json.encode(value).
func (m *machine) encodeJSON(*glua.LState) int {
	encoded, err := json.Marshal(m.toGo(m.Get(1), 0))
	if err != nil {
		m.RaiseError("%v", err)
	}
	return m.push(glua.LString(encoded))
}

// decodeJSON is purser.json.decode(text). For bad text, which often comes from a command, it returns nil and a
// message.
func (m *machine) decodeJSON(*glua.LState) int {
	decoded, err := json.UnmarshalAny([]byte(m.CheckString(1)))
	if err != nil {
		return m.push(glua.LNil, stringOrNil(err.Error()))
	}
	return m.push(m.fromGo(decoded))
}

func (m *machine) dataFile() glua.LValue {
	value := m.data[m.CheckString(1)]
	if value == nil {
		m.RaiseError("there is no data file hooks/%s", m.CheckString(1))
	}
	return value
}

// readData is purser.data(name).
func (m *machine) readData(*glua.LState) int { return m.push(m.dataFile()) }

// readLines is purser.lines(name). It leaves out blank lines and comments.
func (m *machine) readLines(*glua.LState) int {
	whole, isText := m.dataFile().(glua.LString)
	if !isText {
		m.RaiseError("%s is not plain text; use purser.data", m.CheckString(1))
	}
	var lines []string
	for line := range strings.Lines(string(whole)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return m.push(m.stringList(lines))
}
