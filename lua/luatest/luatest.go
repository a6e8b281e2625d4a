// Package luatest lets a test run hooks in real worker processes, with the test binary as the worker.
package luatest

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"purser/core/model"
	"purser/lua"
	"purser/lua/vm"
)

// Main is the body of a TestMain. It runs the tests, or serves as a worker if package lua has started this process.
func Main(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != lua.Flag {
		os.Exit(m.Run())
	}
	if err := vm.Main(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Files is the contents of a hooks directory, by name.
type Files map[string]string

// Load returns the files as a set, with a time limit that a busy machine does not reach by accident.
func (f Files) Load() lua.Load {
	load := lua.Load{Limits: model.HookLimits{Time: 20 * time.Second, Memory: 256 << 20}}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		load.Set.Files = append(load.Set.Files, model.HookFile{Name: name, Data: []byte(f[name])})
	}
	return load
}

// Handler returns a directory with one handler, in site.lua. Its body begins on line 2, and its arguments are called
// job and ctx.
func Handler(event model.Event, body string) Files {
	return Files{"site.lua": fmt.Sprintf("purser.on(%q, function(job, ctx)\n%s\nend)\n", event, body)}
}

// Open loads a set that must be valid, and ends its workers when the test does.
func Open(t testing.TB, load lua.Load) *lua.Hooks {
	t.Helper()
	hooks, err := lua.Open(load, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(hooks.Close)
	return hooks
}

// NoHost is the host for a hook that should ask nothing.
func NoHost(query lua.Query) (lua.Answer, error) {
	return lua.Answer{}, fmt.Errorf("unexpected query %+v", query)
}
