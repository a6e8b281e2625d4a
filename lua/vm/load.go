package vm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"purser/core/model"
	"purser/core/resource"
	"purser/lua"
)

const defaultEvery = 60

type handler struct {
	model.Handler
	function *glua.LFunction
}

func (m *machine) load(settings lua.Load) error {
	m.settings, m.compiled, m.modules, m.data = settings, map[string]*glua.LFunction{}, map[string]glua.LValue{}, map[string]glua.LValue{}
	if err := m.confine(); err != nil {
		return fmt.Errorf("cannot confine a worker for hooks: %w", err)
	}
	m.LState = glua.NewState(glua.Options{SkipOpenLibs: true, CallStackSize: 200, RegistryMaxSize: 1 << 20, RegistryGrowStep: 4096})
	for _, open := range []glua.LGFunction{glua.OpenBase, glua.OpenString, glua.OpenTable, glua.OpenMath} {
		m.Push(m.NewFunction(open))
		m.Call(0, 0)
	}
	// The library's own table would let one file change the methods of every other's strings.
	m.SetMetatable(glua.LString(""), m.record(fields{"__index": m.copyOf("string"), "__metatable": glua.LFalse}))
	m.objects = m.objectBehaviour()
	m.tracker.Context, m.tracker.state, m.tracker.files = context.Background(), m.LState, map[string]int32{}
	m.SetContext(&m.tracker)
	for i, file := range settings.Set.Files {
		m.tracker.files[lua.SourceName(file)] = int32(i)
		if err := m.prepare(file); err != nil {
			return err
		}
	}
	for _, file := range settings.Set.Files {
		if !lua.IsHook(file) {
			continue
		}
		m.tracker.begin(exactSteps)
		if _, err := m.protect(lua.SourceName(file)+":1", m.compiled[file.Name]); err != nil {
			return err
		}
	}
	for _, h := range m.handlers {
		m.result.Handlers = append(m.result.Handlers, h.Handler)
	}
	return nil
}

// prepare finds a mistake in any file of the set, whether or not it is used yet.
func (m *machine) prepare(file model.HookFile) (err error) {
	name, text := lua.SourceName(file), bytes.TrimPrefix(file.Data, []byte("\ufeff"))
	if !strings.HasSuffix(file.Name, ".lua") {
		m.data[file.Name], err = m.decodeFile(name, text)
		return err
	}
	if bytes.HasPrefix(text, []byte("#")) {
		text = append([]byte("--"), text...)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s:1: the file is not UTF-8", name)
	}
	chunk, err := parse.Parse(bytes.NewReader(text), name)
	if syntax, ok := errors.AsType[*parse.Error](err); ok && syntax.Pos.Line == parse.EOF {
		return fmt.Errorf("%s:%d: %s at the end of the file", name, bytes.Count(bytes.TrimSpace(text), []byte("\n"))+1, syntax.Message)
	} else if ok {
		return fmt.Errorf("%s:%d: %s near %q", name, syntax.Pos.Line, syntax.Message, syntax.Token)
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	proto, err := glua.Compile(chunk, name)
	if bad, ok := errors.AsType[*glua.CompileError](err); ok {
		return fmt.Errorf("%s:%d: %s", name, bad.Line, bad.Message)
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	function := m.NewFunctionFromProto(proto)
	function.Env, m.compiled[file.Name] = m.environment(), function
	return nil
}

func (m *machine) copyOf(library string) *glua.LTable {
	own := m.NewTable()
	m.GetGlobal(library).(*glua.LTable).ForEach(func(key, value glua.LValue) {
		if _, isTable := value.(*glua.LTable); !isTable {
			own.RawSet(key, value)
		}
	})
	return own
}

// environment is one file's globals.
func (m *machine) environment() *glua.LTable {
	absent := func(name, instead string) glua.LValue {
		return m.wrap(&object{kind: name, get: func(field string) glua.LValue {
			m.RaiseError("hooks have no %s.%s; see %s", name, field, instead)
			return nil
		}})
	}
	globals := m.record(fields{"string": m.copyOf("string"), "table": m.copyOf("table"), "math": m.copyOf("math"), "purser": m.library(),
		"print": m.NewFunction(m.log), "require": m.NewFunction(m.require), "pairs": m.NewFunction(m.pairs),
		"os": absent("os", "purser.now, purser.date and purser.run"), "io": absent("io", "purser.data and purser.run")})
	for name := range strings.FieldsSeq("_VERSION assert error getmetatable ipairs next pcall rawequal rawget rawset select setmetatable tonumber tostring type unpack xpcall") {
		globals.RawSetString(name, m.GetGlobal(name))
	}
	globals.RawSetString("_G", globals)
	return globals
}

func (m *machine) require(*glua.LState) int {
	name := "lib/" + strings.ReplaceAll(m.CheckString(1), ".", "/") + ".lua"
	if m.compiled[name] == nil {
		m.RaiseError("there is no hooks/%s", name)
	}
	if m.modules[name] == nil {
		m.Push(m.compiled[name])
		m.Call(0, 1)
		m.modules[name] = m.Get(-1)
	}
	return m.give(m.modules[name])
}

// protect calls a function. Its error begins with a place: where it happened, or else the one given.
func (m *machine) protect(place string, function *glua.LFunction, args ...glua.LValue) (results []glua.LValue, err error) {
	m.SetTop(0)
	if err := m.CallByParam(glua.P{Fn: function, NRet: glua.MultRet, Protect: true}, args...); err != nil {
		text := err.Error()
		if raised, ok := errors.AsType[*glua.ApiError](err); ok {
			text = raised.Object.String()
		}
		if !regexp.MustCompile(`^hooks/[^:]+:\d+: `).MatchString(text) {
			text = place + ": " + text
		}
		return nil, errors.New(lua.Message(text))
	}
	for i := range m.GetTop() {
		results = append(results, m.Get(i+1))
	}
	return results, nil
}

// on is purser.on(event, function, options).
func (m *machine) on(*glua.LState) int {
	h := handler{model.Handler{Event: model.Event(m.CheckString(1)), Place: strings.TrimSuffix(m.Where(1), ":")}, m.CheckFunction(2)}
	traits, known := events[h.Event]
	if m.event != "" {
		m.RaiseError("purser.on belongs at the top of a file, not within a handler")
	} else if !known {
		var names []string
		for _, event := range slices.Sorted(maps.Keys(events)) {
			names = append(names, string(event))
		}
		m.RaiseError("there is no event %q; the nearest is %s", h.Event, resource.Nearest(string(h.Event), names))
	}
	if h.Strict = traits.onError == "refuse"; traits.timed {
		h.Every = defaultEvery
	}
	m.OptTable(3, m.NewTable()).ForEach(func(key, value glua.LValue) {
		switch seconds, _ := value.(glua.LNumber); {
		case key.String() == "on_error" && traits.onError != "" && (value.String() == "refuse" || value.String() == "skip"):
			h.Strict = value.String() == "refuse"
		case key.String() == "every" && traits.timed && seconds >= 1 && seconds < 1e9:
			h.Every = int64(seconds)
		default:
			m.RaiseError(`%s = %s is not an option of %s; on_error is "refuse" or "skip" where there is something to refuse, and every is seconds for periodic and node_health`, key, value, h.Event)
		}
	})
	m.handlers = append(m.handlers, h)
	return 0
}
