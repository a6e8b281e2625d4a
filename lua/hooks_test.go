package lua_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"purser/core/model"
	"purser/lua"
	"purser/lua/luatest"
)

func TestMain(m *testing.M) { luatest.Main(m) }

// starter starts real workers, and lets a test count them, kill them and refuse new ones.
type starter struct {
	mu      sync.Mutex
	workers []process
	refusal error
}

type process struct {
	*os.Process
	exited chan struct{}
}

func (s *starter) start(path string, argv []string, attributes *os.ProcAttr) (kill func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return nil, s.refusal
	}
	started, err := os.StartProcess(path, argv, attributes)
	if err != nil {
		return nil, err
	}
	p := process{started, make(chan struct{})}
	go func() {
		_, _ = p.Wait()
		close(p.exited)
	}()
	s.workers = append(s.workers, p)
	return func() { _ = p.Kill() }, nil
}

func (s *starter) started() []process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.workers)
}

func (p process) awaitExit(t *testing.T) {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		t.Fatalf("worker %d is still running", p.Pid)
	}
}

func (p process) kill(t *testing.T) {
	t.Helper()
	if err := p.Kill(); err != nil {
		t.Fatal(err)
	}
	p.awaitExit(t)
}

var noLog = slog.New(slog.DiscardHandler)

// open is luatest.Open that also returns the workers' starter.
func open(t *testing.T, load lua.Load) (*lua.Hooks, *starter) {
	t.Helper()
	workers := &starter{}
	hooks, err := lua.Open(load, workers.start, noLog)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(hooks.Close)
	return hooks, workers
}

func callFor(jobName string) lua.Call { return lua.Call{Job: &lua.Job{Name: jobName}} }

func mustSucceed(t *testing.T, result lua.Result) {
	t.Helper()
	if result.Error != "" {
		t.Fatal(result.Error)
	}
}

func TestASetWithoutHooksStartsNoWorker(t *testing.T) {
	hooks, workers := open(t, luatest.Files{"lib/util.lua": "return {}", "users.txt": "ann"}.Load())
	if len(workers.started()) != 0 || len(hooks.Handlers) != 0 {
		t.Errorf("%d workers and %d handlers", len(workers.started()), len(hooks.Handlers))
	}
}

func TestNilIsAnEmptySet(t *testing.T) {
	var hooks *lua.Hooks
	defer hooks.Close()
	if hooks.For(model.OnAdmit) != nil || hooks.Stats() != nil {
		t.Error("a nil set has handlers")
	}
}

func TestAFailedLoadLeavesNoWorker(t *testing.T) {
	workers := &starter{}
	_, err := lua.Open(luatest.Files{"site.lua": "\nerror('no')"}.Load(), workers.start, noLog)
	if err == nil || err.Error() != "hooks/site.lua:2: no" {
		t.Fatalf("Open gives %v", err)
	}
	workers.started()[0].awaitExit(t)
}

func TestAWorkerIsReusedAfterAnError(t *testing.T) {
	body := `calls = (calls or 0) + 1; print(calls); assert(job.name ~= "bad")`
	hooks, workers := open(t, luatest.Handler(model.OnAdmit, body).Load())
	if result := hooks.Call(callFor("bad"), luatest.NoHost); result.Error == "" || result.Interrupted {
		t.Errorf("the failing call gives %+v", result)
	}
	result := hooks.Call(callFor("good"), luatest.NoHost)
	mustSucceed(t, result)
	if !slices.Equal(result.Log, []string{"2"}) || len(workers.started()) != 1 {
		t.Errorf("the next call logs %q, after %d workers", result.Log, len(workers.started()))
	}
}

func TestABackgroundHandlerDoesNotTakeAForegroundWorker(t *testing.T) {
	hooks, workers := open(t, luatest.Files{"site.lua": `
		purser.on("admit", function() end)
		purser.on("periodic", function() purser.store.get("key") end)`}.Load())
	duringPeriodic := func(lua.Query) (lua.Answer, error) {
		mustSucceed(t, hooks.Call(callFor("job"), luatest.NoHost))
		return lua.Answer{}, nil
	}
	mustSucceed(t, hooks.Call(callFor("job"), luatest.NoHost))
	mustSucceed(t, hooks.Call(lua.Call{Handler: 1}, emptyAnswers))
	if n := len(workers.started()); n != 2 {
		t.Errorf("%d workers were started, not one for each pool", n)
	}
	mustSucceed(t, hooks.Call(lua.Call{Handler: 1}, duringPeriodic))
	if n := len(workers.started()); n != 2 {
		t.Errorf("admit needed a new worker while periodic ran: %d were started", n)
	}
}

func TestCloseEndsTheWorkers(t *testing.T) {
	hooks, workers := open(t, luatest.Handler(model.OnAdmit, "").Load())
	hooks.Close()
	workers.started()[0].awaitExit(t)

	mustSucceed(t, hooks.Call(callFor("late"), luatest.NoHost))
	workers.started()[1].awaitExit(t)
}

func TestCallsAreCountedAndEachNewErrorIsLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	load := luatest.Handler(model.OnAdmit, `if job.name ~= "good" then error(job.name) end`).Load()
	hooks, err := lua.Open(load, nil, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer hooks.Close()
	for _, name := range []string{"good", "first", "first", "second", "good"} {
		hooks.Call(callFor(name), luatest.NoHost)
	}
	if result := hooks.Try(callFor("tried"), luatest.NoHost); result.Error != "hooks/site.lua:2: tried" {
		t.Errorf("Try gives %q", result.Error)
	}
	stats := hooks.Stats()[0]
	if stats.Calls != 5 || stats.Errors != 3 || stats.LastError != "hooks/site.lua:2: second" {
		t.Errorf("the statistics are %+v", stats)
	}
	if n := strings.Count(log.String(), "a hook failed"); n != 2 {
		t.Errorf("%d failures are logged:\n%s", n, &log)
	}
}

func TestANewWorkerMustHaveTheSameHandlers(t *testing.T) {
	load := luatest.Handler(model.OnAdmit, "").Load()
	hooks, workers := open(t, load)
	workers.started()[0].kill(t)
	// This stands for a file whose top level depends on chance.
	load.Set.Files[0].Data = []byte(`purser.on("job_end", function() end)`)
	result := hooks.Call(callFor("job"), luatest.NoHost)
	if !strings.Contains(result.Error, "the same calls of purser.on") {
		t.Errorf("the call gives %q", result.Error)
	}
}

func TestAWorkerThatCannotStartIsNotTheHooksFault(t *testing.T) {
	hooks, workers := open(t, luatest.Handler(model.OnAdmit, "").Load())
	workers.started()[0].kill(t)
	workers.refusal = errors.New("no more processes")
	result := hooks.Call(callFor("job"), luatest.NoHost)
	if result.Error != "hooks/site.lua:1: cannot start a worker for hooks: no more processes" || !result.Interrupted {
		t.Errorf("the call gives %+v", result)
	}
	workers.refusal = nil
	mustSucceed(t, hooks.Call(callFor("job"), luatest.NoHost))
}

func TestMessageFitsOneLine(t *testing.T) {
	if got := lua.Message(" two\nlines\x1b[0m\n"); got != "two lines [0m" {
		t.Errorf("got %q", got)
	}
	if got := lua.Message(strings.Repeat("x", 5000)); len(got) != 1024 {
		t.Errorf("a long text is cut to %d bytes", len(got))
	}
}

func emptyAnswers(lua.Query) (lua.Answer, error) { return lua.Answer{}, nil }
