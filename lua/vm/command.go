package vm

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	glua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/lua"
)

const (
	defaultTimeout = 10 * time.Second
	maxCaptured    = 1 << 20
	notFoundStatus = 127
)

type captured struct{ text []byte }

func (c *captured) Write(data []byte) (int, error) {
	c.text = append(c.text, data[:min(len(data), maxCaptured-len(c.text))]...)
	return len(data), nil
}

// run is purser.run(argv, options). No shell reads the words, so users' text stays text.
func (m *machine) run(*glua.LState) int {
	m.onlyIn("purser.run", model.OnPeriodic, model.OnJobEnd, model.OnNodeHealth, model.OnJobSetup, model.OnJobCleanup)
	var argv []string
	for i := range m.CheckTable(1).Len() {
		word := m.CheckTable(1).RawGetInt(i + 1)
		if !glua.LVCanConvToString(word) {
			m.RaiseError("word %d of the command is %s", i+1, word.Type())
		}
		argv = append(argv, word.String())
	}
	timeout, input, most := defaultTimeout, "", max(lua.WaitLimit, m.settings.Limits.Time)
	m.OptTable(2, m.NewTable()).ForEach(func(key, value glua.LValue) {
		switch seconds, _ := value.(glua.LNumber); {
		case key.String() == "timeout" && seconds > 0 && float64(seconds) <= most.Seconds():
			timeout = time.Duration(float64(seconds) * float64(time.Second))
		case key.String() == "input" && glua.LVCanConvToString(value):
			input = value.String()
		default:
			m.RaiseError("the options of purser.run are input, and timeout of up to %g seconds", most.Seconds())
		}
	})
	if len(argv) == 0 || m.waited >= most {
		m.RaiseError("purser.run needs a program, and a call's commands have %g seconds in all", most.Seconds())
	}
	if m.settings.Simulated {
		m.result.Withheld++
		return m.giveOutcome(notFoundStatus, false, nil, []byte("no command runs in a simulation or a rehearsal"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(timeout, most-m.waited))
	defer cancel()
	var stdout, stderr captured
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdin, command.Stdout, command.Stderr, command.WaitDelay = strings.NewReader(input), &stdout, &stderr, 100*time.Millisecond
	command.Env, command.SysProcAttr = []string{"PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	status, err := m.await(command)
	if err != nil {
		m.RaiseError("%v", err)
	}
	return m.giveOutcome(status, status != 0 && ctx.Err() != nil, stdout.text, stderr.text)
}

func (m *machine) giveOutcome(status int, timedOut bool, stdout, stderr []byte) int {
	return m.give(m.fixed("result", fields{"ok": glua.LBool(status == 0), "status": number(status), "timed_out": glua.LBool(timedOut),
		"stdout": glua.LString(stdout), "stderr": glua.LString(stderr)}))
}

// await stops the hook's clock, and spares the command the hook's limit on memory.
func (m *machine) await(command *exec.Cmd) (status int, err error) {
	began := time.Now()
	m.tracker.page.Waiting.Store(true)
	defer func() {
		m.waited += time.Since(began)
		m.tracker.page.Waiting.Store(false)
	}()
	var limit unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_DATA, &limit), limitData(unix.RLIM_INFINITY)); err != nil {
		return 0, err
	}
	if err := errors.Join(command.Start(), limitData(limit.Cur)); err != nil {
		return 0, err
	}
	_ = command.Wait() // The status tells.
	if exit := command.ProcessState.Sys().(syscall.WaitStatus); exit.Signaled() {
		return 128 + int(exit.Signal()), nil
	}
	return command.ProcessState.ExitCode(), nil
}
