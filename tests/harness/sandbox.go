package harness

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// NoLoginShell is a purser.toml under which jobs start without a login shell.
// That is faster, and keeps what /etc/profile prints out of their output.
const NoLoginShell = "[agent]\nlogin_shell = false\n"

// Sandbox is a running purser sandbox, and a shell within it.
type Sandbox struct {
	Shell
	// Root is $PURSER_SANDBOX.
	Root string
	// Close ends the sandbox before the test does.
	Close func()
}

// NewShell returns a shell with purser on its PATH, empty working and home directories, and no cluster.
func NewShell(t testing.TB) Shell {
	t.Helper()
	dir := TempDir(t)
	env := append(environmentWithHome(TempDir(t)),
		"PATH="+testPath(),
		"PURSER_SOCKET="+filepath.Join(dir, "no.sock"),
		"TZ=UTC",
		"LC_ALL=C",
	)
	return Shell{T: t, Dir: dir, Env: env}
}

// testPath returns a PATH that starts with the binary under test and the wrapper of getent.
func testPath() string { return filepath.Dir(Binary) + ":" + os.Getenv("PATH") }

// Start runs a sandbox with a purser.toml, until the test ends. The options are for purser sandbox.
func Start(t testing.TB, options, toml string) *Sandbox {
	t.Helper()
	shell := NewShell(t)
	shell.Write("etc/purser.toml", toml)
	return shell.Sandbox("--etc etc " + options)
}

// Sandbox runs a sandbox in the shell's directory, until the test ends.
func (s Shell) Sandbox(options string) *Sandbox {
	t := s.T
	t.Helper()
	var stderr bytes.Buffer
	// The sandbox lasts until the input of cat is closed.
	line := "exec purser sandbox " + options + ` -- sh -c 'echo "$PURSER_SOCKET"; exec cat'`
	command := s.Command(context.Background(), line)
	command.Stderr = &stderr
	// The end of its standard error shows that no process has outlived the sandbox.
	command.WaitDelay = Timeout
	input, inErr := command.StdinPipe()
	output, outErr := command.StdoutPipe()
	Check(t, errors.Join(inErr, outErr, command.Start()))
	socket, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatalf("the sandbox did not start: %v\n%s", command.Wait(), &stderr)
	}
	box := &Sandbox{Shell: s, Root: filepath.Dir(socket)}
	box.Env = append(
		slices.Clip(s.Env),
		"PURSER_SANDBOX="+box.Root,
		"PURSER_SOCKET="+strings.TrimSpace(socket),
		"PATH="+box.Root+"/bin:"+testPath(),
	)
	box.Close = sync.OnceFunc(func() {
		if t.Failed() {
			t.Log(box.Try(`tail -n 30 "$PURSER_SANDBOX"/*.log`).Stdout)
		}
		if err := errors.Join(input.Close(), command.Wait()); err != nil {
			t.Errorf("the sandbox ended with %v\n%s", err, &stderr)
		}
	})
	t.Cleanup(box.Close)
	return box
}

// Daemon returns the process id of a daemon, such as head or node01.
func (s *Sandbox) Daemon(name string) int {
	s.T.Helper()
	return s.PID(filepath.Join(s.Root, name+".pid"))
}

// Kill sends SIGKILL to a daemon, and waits for it to exit.
func (s *Sandbox) Kill(name string) {
	s.T.Helper()
	Kill(s.T, s.Daemon(name))
}

// Restart starts a daemon that was killed, and waits until it serves.
func (s *Sandbox) Restart(name string) {
	s.T.Helper()
	s.Run("purser sandbox start " + name)
}

// Signal sends a signal to a daemon.
func (s *Sandbox) Signal(name string, signal syscall.Signal) {
	s.T.Helper()
	Check(s.T, syscall.Kill(s.Daemon(name), signal))
}

// On returns a shell whose commands talk to the named daemon.
func (s *Sandbox) On(name string) Shell {
	on := s.Shell
	on.Env = append(slices.Clip(on.Env), "PURSER_SOCKET="+filepath.Join(s.Root, name+".sock"))
	return on
}

// Leader waits until the heads have a leader, and returns its name.
func (s Shell) Leader() (name string) {
	s.T.Helper()
	found := Poll(func() bool {
		name = strings.TrimSpace(s.Try(`purser heads | awk '$2 == "leader" {print $1}'`).Stdout)
		return name != ""
	})
	if !found {
		s.T.Fatal("no head leads")
	}
	return name
}
