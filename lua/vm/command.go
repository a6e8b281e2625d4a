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
	"purser/core/platform/system"
	"purser/lua"
)

const (
	defaultTimeout = 10 * time.Second
	maxCaptured    = 1 << 20
	notFoundStatus = 127
)

// limitedBuffer keeps the first maxCaptured bytes that are written to it, and drops the rest.
type limitedBuffer struct{ text []byte }

func (c *limitedBuffer) Write(data []byte) (int, error) {
	c.text = append(c.text, data[:min(len(data), maxCaptured-len(c.text))]...)
	return len(data), nil
}

// run is purser.run(argv, options). It uses no shell, so a user's text in an argument is never interpreted.
func (m *machine) run(*glua.LState) int {
	m.requireEvent("purser.run",
		model.OnPeriodic, model.OnJobEnd, model.OnNodeHealth, model.OnJobSetup, model.OnJobCleanup)
	limit := max(lua.WaitLimit, m.settings.Limits.Time)
	argv := m.commandWords()
	timeout, input := m.commandOptions(limit)
	if len(argv) == 0 || m.waited >= limit {
		m.RaiseError(
			"purser.run needs a program to run, and one call of a hook may spend at most %g seconds on commands",
			limit.Seconds())
	}
	if m.call.Simulated {
		appendLine(&m.result.Commands, lua.Message(strings.Join(argv, " ")))
		return m.pushCommandResult(notFoundStatus, false, nil, []byte("commands are not run in a test"))
	}
	if m.settings.Simulated {
		m.result.Withheld++
		return m.pushCommandResult(notFoundStatus, false, nil, []byte(
			"commands are not run in a simulation or a rehearsal"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(timeout, limit-m.waited))
	defer cancel()
	var stdout, stderr limitedBuffer
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdin = strings.NewReader(input)
	command.Stdout = &stdout
	command.Stderr = &stderr
	command.WaitDelay = 100 * time.Millisecond
	command.Env = []string{"PATH=" + os.Getenv("PATH")}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	status, err := m.runCommand(command)
	if err != nil {
		m.RaiseError("%v", err)
	}
	return m.pushCommandResult(status, status != 0 && ctx.Err() != nil, stdout.text, stderr.text)
}

// commandWords reads the first argument of purser.run.
func (m *machine) commandWords() []string {
	table := m.CheckTable(1)
	var argv []string
	for i := range table.Len() {
		word := table.RawGetInt(i + 1)
		if !glua.LVCanConvToString(word) {
			m.RaiseError("word %d of the command must be a string or a number, not %s", i+1, word.Type())
		}
		argv = append(argv, word.String())
	}
	return argv
}

// commandOptions reads the second argument of purser.run.
func (m *machine) commandOptions(limit time.Duration) (timeout time.Duration, input string) {
	timeout = defaultTimeout
	m.OptTable(2, m.NewTable()).ForEach(func(key, value glua.LValue) {
		seconds, _ := value.(glua.LNumber)
		switch {
		case key.String() == "timeout" && seconds > 0 && float64(seconds) <= limit.Seconds():
			timeout = time.Duration(float64(seconds) * float64(time.Second))
		case key.String() == "input" && glua.LVCanConvToString(value):
			input = value.String()
		default:
			m.RaiseError("purser.run has two options: input, and timeout (at most %g seconds)", limit.Seconds())
		}
	})
	return timeout, input
}

// pushCommandResult returns the result of purser.run to Lua.
func (m *machine) pushCommandResult(status int, timedOut bool, stdout, stderr []byte) int {
	return m.push(m.readOnly("result", fields{
		"ok":        glua.LBool(status == 0),
		"status":    number(status),
		"timed_out": glua.LBool(timedOut),
		"stdout":    glua.LString(stdout),
		"stderr":    glua.LString(stderr),
	}))
}

// runCommand runs a command, and returns its status as a shell would. The hook's clock is stopped meanwhile, and the
// command does not inherit the hook's limit on memory.
func (m *machine) runCommand(command *exec.Cmd) (status int, err error) {
	began := time.Now()
	m.tracker.position.Waiting.Store(true)
	defer func() {
		m.waited += time.Since(began)
		m.tracker.position.Waiting.Store(false)
	}()
	if err := startWithoutDataLimit(command); err != nil {
		return 0, err
	}
	_ = command.Wait() // The exit status says how it ended.
	return system.ShellStatus(command.ProcessState.Sys().(syscall.WaitStatus)), nil
}

// startWithoutDataLimit lifts this process's limit on memory for as long as it takes to start a command.
func startWithoutDataLimit(command *exec.Cmd) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	if err := limitData(unix.RLIM_INFINITY); err != nil {
		return err
	}
	startErr := command.Start()
	return errors.Join(startErr, limitData(limit.Cur))
}
