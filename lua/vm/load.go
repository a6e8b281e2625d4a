package vm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"purser/core/model"
	"purser/lua"
)

// load confines this process, compiles every file of a set, and runs those at the top level.
func (m *machine) load(settings lua.Load) error {
	m.settings = settings
	m.compiled = map[string]*glua.LFunction{}
	m.modules = map[string]glua.LValue{}
	m.data = map[string]glua.LValue{}
	if err := m.confine(); err != nil {
		return fmt.Errorf("cannot confine a worker for hooks: %w", err)
	}
	m.LState = glua.NewState(glua.Options{
		SkipOpenLibs:     true,
		CallStackSize:    200,
		RegistryMaxSize:  1 << 20,
		RegistryGrowStep: 4096,
	})
	for _, open := range []glua.LGFunction{glua.OpenBase, glua.OpenString, glua.OpenTable, glua.OpenMath} {
		m.Push(m.NewFunction(open))
		m.Call(0, 0)
	}
	// Strings get their methods from a copy of the library, so that one file cannot change them for the others.
	m.SetMetatable(glua.LString(""), m.newTable(fields{"__index": m.copyLibrary("string"), "__metatable": glua.LFalse}))
	m.objectMetatable = m.newObjectMetatable()
	m.tracker.Context = context.Background()
	m.tracker.state = m.LState
	m.tracker.files = map[string]int32{}
	m.SetContext(&m.tracker)
	for i, file := range settings.Set.Files {
		m.tracker.files[lua.SourceName(file)] = int32(i)
		if err := m.prepareFile(file); err != nil {
			return err
		}
	}
	for _, file := range settings.Set.Files {
		if !lua.IsHook(file) {
			continue
		}
		m.tracker.begin(exactSteps)
		if _, err := m.protectedCall(lua.SourceName(file)+":1", m.compiled[file.Name]); err != nil {
			return err
		}
	}
	for _, h := range m.handlers {
		m.result.Handlers = append(m.result.Handlers, h.Handler)
	}
	return nil
}

// prepareFile compiles a Lua file, or decodes a data file. A mistake in any file is thus found when the set loads,
// whether or not the file is used yet.
func (m *machine) prepareFile(file model.HookFile) (err error) {
	name := lua.SourceName(file)
	text := bytes.TrimPrefix(file.Data, []byte("\ufeff"))
	if !strings.HasSuffix(file.Name, ".lua") {
		m.data[file.Name], err = m.decodeFile(name, text)
		return err
	}
	proto, err := compile(name, text)
	if err != nil {
		return err
	}
	function := m.NewFunctionFromProto(proto)
	function.Env = m.environment()
	m.compiled[file.Name] = function
	return nil
}

// compile compiles the text of a Lua file. Its error begins with the file's name and the line.
func compile(name string, text []byte) (*glua.FunctionProto, error) {
	// A first line such as #!/usr/bin/lua becomes a comment.
	if bytes.HasPrefix(text, []byte("#")) {
		text = append([]byte("--"), text...)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s:1: the file is not UTF-8", name)
	}
	chunk, err := parse.Parse(bytes.NewReader(text), name)
	if err != nil {
		return nil, syntaxError(name, text, err)
	}
	proto, err := glua.Compile(chunk, name)
	if bad, ok := errors.AsType[*glua.CompileError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", name, bad.Line, bad.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return proto, nil
}

// syntaxError rewords an error of the parser so that it begins with the file's name and the line.
func syntaxError(name string, text []byte, err error) error {
	syntax, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", name, err)
	}
	if syntax.Pos.Line == parse.EOF {
		lastLine := bytes.Count(bytes.TrimSpace(text), []byte("\n")) + 1
		return fmt.Errorf("%s:%d: %s at the end of the file", name, lastLine, syntax.Message)
	}
	return fmt.Errorf("%s:%d: %s near %q", name, syntax.Pos.Line, syntax.Message, syntax.Token)
}
