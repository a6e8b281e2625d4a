package vm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	glua "github.com/yuin/gopher-lua"
)

const maxNesting = 64

// decodeFile gives a table for JSON and TOML, and text for anything else.
func (m *machine) decodeFile(name string, data []byte) (_ glua.LValue, err error) {
	var decoded any
	switch path.Ext(name) {
	case ".json":
		err = json.Unmarshal(data, &decoded)
	case ".toml":
		err = toml.Unmarshal(data, &decoded)
	default:
		return glua.LString(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))), nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", name, bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))+1, err)
	} else if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", name, syntax.Position.Line, syntax.Message)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m.fromGo(decoded), nil
}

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
			m.RaiseError("the table holds itself, or is more than %d deep", maxNesting)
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
	m.RaiseError("a %s has no JSON", value.Type())
	return nil
}

func (m *machine) encodeJSON(*glua.LState) int {
	encoded, err := json.Marshal(m.toGo(m.Get(1), 0))
	if err != nil {
		m.RaiseError("%v", err)
	}
	return m.give(glua.LString(encoded))
}

// decodeJSON gives nil and a message for bad text, which often comes from a command.
func (m *machine) decodeJSON(*glua.LState) int {
	var decoded any
	if err := json.Unmarshal([]byte(m.CheckString(1)), &decoded); err != nil {
		return m.give(glua.LNil, text(err.Error()))
	}
	return m.give(m.fromGo(decoded))
}

func (m *machine) dataFile() glua.LValue {
	value := m.data[m.CheckString(1)]
	if value == nil {
		m.RaiseError("there is no data file hooks/%s", m.CheckString(1))
	}
	return value
}

func (m *machine) readData(*glua.LState) int { return m.give(m.dataFile()) }

func (m *machine) readLines(*glua.LState) int {
	whole, isText := m.dataFile().(glua.LString)
	if !isText {
		m.RaiseError("%s is not plain text; use purser.data", m.CheckString(1))
	}
	var lines []string
	for line := range strings.Lines(string(whole)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return m.give(m.words(lines))
}
