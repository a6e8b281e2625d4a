package vm

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"syscall"

	glua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"
)

// confine limits this process's memory, and gives up root if the settings name a user.
func (m *machine) confine() error {
	// A hook's memory comes on top of what the program starts with.
	base, err := dataSize()
	if err != nil {
		return err
	}
	debug.SetMemoryLimit(m.settings.Limits.Memory / 2)
	debug.SetGCPercent(400)
	if err := limitData(uint64(base + m.settings.Limits.Memory)); err != nil {
		return err
	}
	user := m.settings.User
	if user == nil {
		return nil
	}
	if err := syscall.Setgroups(nil); err != nil {
		return err
	}
	if err := syscall.Setgid(user.GID); err != nil {
		return err
	}
	return syscall.Setuid(user.UID)
}

// dataSize returns the bytes of this process that count towards RLIMIT_DATA.
func dataSize() (int64, error) {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var size, resident, shared, text, library, data int64
	if _, err := fmt.Sscan(string(statm), &size, &resident, &shared, &text, &library, &data); err != nil {
		return 0, err
	}
	return data * int64(os.Getpagesize()), nil
}

// limitData sets the soft RLIMIT_DATA. It leaves the hard limit, so that the soft one can be lifted for a command.
func limitData(bytes uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	limit.Cur = min(bytes, limit.Max)
	return unix.Setrlimit(unix.RLIMIT_DATA, &limit)
}

// safeGlobals are the names from Lua's base library that hooks get as they are. None of them loads code, reaches a
// file, or reaches another file's globals.
var safeGlobals = []string{
	"_VERSION", "assert", "error", "getmetatable", "ipairs", "next", "pcall", "rawequal", "rawget", "rawset", "select",
	"setmetatable", "tonumber", "tostring", "type", "unpack", "xpcall",
}

// environment returns new globals for one file. They are all that its code can reach.
func (m *machine) environment() *glua.LTable {
	absent := func(name, instead string) glua.LValue {
		return m.wrap(&object{kind: name, get: func(field string) glua.LValue {
			m.RaiseError("hooks have no %s.%s; see %s", name, field, instead)
			return nil
		}})
	}
	globals := m.newTable(fields{
		"string":  m.copyLibrary("string"),
		"table":   m.copyLibrary("table"),
		"math":    m.copyLibrary("math"),
		"purser":  m.library(),
		"print":   m.NewFunction(m.log),
		"require": m.NewFunction(m.require),
		"pairs":   m.NewFunction(m.pairs),
		"os":      absent("os", "purser.now, purser.date and purser.run"),
		"io":      absent("io", "purser.data and purser.run"),
	})
	for _, name := range safeGlobals {
		globals.RawSetString(name, m.GetGlobal(name))
	}
	globals.RawSetString("_G", globals)
	return globals
}

// copyLibrary returns a new table with the functions and constants of a standard library.
func (m *machine) copyLibrary(library string) *glua.LTable {
	own := m.NewTable()
	m.GetGlobal(library).(*glua.LTable).ForEach(func(key, value glua.LValue) {
		if _, isTable := value.(*glua.LTable); !isTable {
			own.RawSet(key, value)
		}
	})
	return own
}

// require is require(name), which loads only from hooks/lib.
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
	return m.push(m.modules[name])
}
