package lua_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"purser/core/model"
	"purser/lua"
	"purser/lua/luatest"
)

const shortLimit = 300 * time.Millisecond

func withShortLimit(files luatest.Files) lua.Load {
	load := files.Load()
	load.Limits.Time = shortLimit
	return load
}

// onlyForBad returns an admit handler that runs a statement, on line 3, for a job called bad.
func onlyForBad(statement string) luatest.Files {
	return luatest.Handler(model.OnAdmit, "if job.name == 'bad' then\n"+statement+"\nend")
}

func TestAHookThatRunsTooLongIsKilled(t *testing.T) {
	for name, statement := range map[string]string{
		"loop":          `while true do end`,
		"loop in pcall": `while true do pcall(function() while true do end end) end`,
		"pattern":       `string.rep("a", 300):find(".-.-.-.-.-.-.-b")`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hooks, workers := open(t, withShortLimit(onlyForBad(statement)))
			result := hooks.Call(callFor("bad"), luatest.NoHost)
			if result.Error != "hooks/site.lua:3: the hook ran for more than 300ms" || result.Interrupted {
				t.Errorf("the call gives %+v", result)
			}
			workers.started()[0].awaitExit(t)
			mustSucceed(t, hooks.Call(callFor("good"), luatest.NoHost))
		})
	}
}

func TestAFileThatHangsWhileItLoadsIsNamed(t *testing.T) {
	t.Parallel()
	files := luatest.Files{"a.lua": "", "b.lua": "\nrequire('slow')", "lib/slow.lua": "\n\nwhile true do end"}
	_, err := lua.Open(withShortLimit(files), nil, noLog)
	if err == nil || err.Error() != "hooks/lib/slow.lua:3: the hook ran for more than 300ms" {
		t.Errorf("Open gives %v", err)
	}
}

func TestAHookThatUsesTooMuchMemoryIsKilled(t *testing.T) {
	for name, statement := range map[string]string{
		"one string":   `local s = string.rep("x", 2^30)`,
		"many strings": `local t = {} for i = 1, 100 do t[i] = string.rep("x", 2^23 + i) end`,
		"in pcall":     `pcall(string.rep, "x", 2^30)`,
	} {
		t.Run(name, func(t *testing.T) {
			hooks, workers := open(t, onlyForBad(statement).Load())
			result := hooks.Call(callFor("bad"), luatest.NoHost)
			if result.Error != "hooks/site.lua:3: the hook used more than 256mb of memory" || result.Interrupted {
				t.Errorf("the call gives %+v", result)
			}
			workers.started()[0].awaitExit(t)
			mustSucceed(t, hooks.Call(callFor("good"), luatest.NoHost))
		})
	}
}

func TestGarbageDoesNotCountAsMemory(t *testing.T) {
	body := `for i = 1, 600 do local s = string.rep("x", 2^20 + i) end`
	hooks, _ := open(t, luatest.Handler(model.OnAdmit, body).Load())
	mustSucceed(t, hooks.Call(callFor("job"), luatest.NoHost))
}

func TestEndlessRecursionIsAnOrdinaryError(t *testing.T) {
	hooks, workers := open(t, onlyForBad(`local function f() return 1 + f() end f()`).Load())
	if result := hooks.Call(callFor("bad"), luatest.NoHost); result.Error != "hooks/site.lua:3: stack overflow" {
		t.Errorf("the call gives %q", result.Error)
	}
	mustSucceed(t, hooks.Call(callFor("good"), luatest.NoHost))
	if n := len(workers.started()); n != 1 {
		t.Errorf("%d workers were started", n)
	}
}

func TestWaitingDoesNotCountTowardsTheTimeLimit(t *testing.T) {
	t.Run("for a command", func(t *testing.T) {
		t.Parallel()
		hooks, _ := open(t, withShortLimit(luatest.Handler(model.OnPeriodic, `assert(purser.run({"sleep", 0.6}).ok)`)))
		mustSucceed(t, hooks.Call(lua.Call{}, luatest.NoHost))
	})
	t.Run("for a slow answer", func(t *testing.T) {
		t.Parallel()
		hooks, _ := open(t, withShortLimit(luatest.Handler(model.OnPeriodic, `for i = 1, 6 do purser.nodes() end`)))
		mustSucceed(t, hooks.Call(lua.Call{}, func(lua.Query) (lua.Answer, error) {
			time.Sleep(shortLimit / 3)
			return lua.Answer{}, nil
		}))
	})
}

func TestAnEndlessRunOfQueriesIsKilled(t *testing.T) {
	t.Parallel()
	hooks, _ := open(t, withShortLimit(onlyForBad(`while true do purser.store.get("key") end`)))
	result := hooks.Call(callFor("bad"), emptyAnswers)
	if result.Error != "hooks/site.lua:3: the hook ran for more than 300ms" {
		t.Errorf("the call gives %q", result.Error)
	}
}

func TestASchedulerHookIsSuspendedAfterItCostsAWorker(t *testing.T) {
	t.Parallel()
	body := `while job.name == "bad" do end`
	hooks, workers := open(t, withShortLimit(luatest.Handler(model.OnPriority, body)))
	first := hooks.Call(lua.Call{Batch: []lua.Job{{Name: "bad"}}}, luatest.NoHost)
	if first.Error != "hooks/site.lua:2: the hook ran for more than 300ms" {
		t.Fatalf("the first call gives %q", first.Error)
	}
	second := hooks.Call(lua.Call{Batch: []lua.Job{{Name: "good"}}}, luatest.NoHost)
	if second.Error != first.Error || len(workers.started()) != 1 {
		t.Errorf("the second call gives %q, after %d workers", second.Error, len(workers.started()))
	}
}

func TestAWorkerThatDiesDuringACallInterruptsIt(t *testing.T) {
	hooks, workers := open(t, onlyForBad(`purser.store.get("key")`).Load())
	result := hooks.Call(callFor("bad"), func(lua.Query) (lua.Answer, error) {
		workers.started()[0].kill(t)
		return lua.Answer{}, nil
	})
	if !strings.HasPrefix(result.Error, "hooks/site.lua:3: the hook's worker died: ") || !result.Interrupted {
		t.Errorf("the call gives %+v", result)
	}
	mustSucceed(t, hooks.Call(callFor("good"), luatest.NoHost))
}

func TestAWorkerThatDiesWhileIdleIsReplaced(t *testing.T) {
	hooks, workers := open(t, luatest.Handler(model.OnAdmit, "").Load())
	workers.started()[0].kill(t)
	mustSucceed(t, hooks.Call(callFor("job"), luatest.NoHost))
	if stats := hooks.Stats()[0]; stats.Errors != 0 {
		t.Errorf("the death counts as an error: %+v", stats)
	}
}

func TestARefusedAssignmentFailsTheCallAtItsLine(t *testing.T) {
	body := "pcall(function() job.queue = 'none' end)\njob.name = 'later'\npcall(purser.store.get, 'key')"
	hooks, _ := open(t, luatest.Handler(model.OnAdmit, body).Load())
	result := hooks.Call(callFor("job"), func(query lua.Query) (lua.Answer, error) {
		if query.Name == "name" {
			t.Error("an assignment after the refused one was applied")
		}
		if query.Name == "queue" {
			return lua.Answer{}, errors.New("no such queue")
		}
		return lua.Answer{}, nil
	})
	if result.Error != "hooks/site.lua:2: no such queue" {
		t.Errorf("the call gives %q", result.Error)
	}
}
