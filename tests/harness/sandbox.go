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

// Quick is a configuration whose jobs skip the login profile of whoever runs the tests.
const Quick = "[agent]\nlogin_shell = false\n"

// Sandbox is a running purser sandbox, and a shell within it.
type Sandbox struct {
	Shell
	// Root is $PURSER_SANDBOX.
	Root string
	// Close ends the sandbox before the test does.
	Close func()
}

// Outside is a shell that has purser on its PATH, and no cluster.
func Outside(t testing.TB) Shell {
	t.Helper()
	dir := TempDir(t)
	return Shell{T: t, Dir: dir, Env: append(os.Environ(),
		"PATH="+filepath.Dir(Binary)+":"+os.Getenv("PATH"), "PURSER_SOCKET="+filepath.Join(dir, "no.sock"), "TZ=UTC", "LC_ALL=C")}
}

// Start runs a sandbox with some options and a purser.toml.
func Start(t testing.TB, options, toml string) *Sandbox {
	t.Helper()
	shell := Outside(t)
	shell.Write("etc/purser.toml", toml)
	return shell.Sandbox("--etc etc " + options)
}

// Sandbox starts one in the shell's directory.
func (s Shell) Sandbox(options string) *Sandbox {
	t := s.T
	t.Helper()
	var stderr bytes.Buffer
	command := s.Command(context.Background(), "exec purser sandbox "+options+` -- sh -c 'echo "$PURSER_SOCKET"; exec cat'`)
	command.Stderr = &stderr
	input, inErr := command.StdinPipe()
	output, outErr := command.StdoutPipe()
	Check(t, errors.Join(inErr, outErr, command.Start()))
	socket, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatalf("the sandbox did not start: %v\n%s", command.Wait(), &stderr)
	}
	box := &Sandbox{Shell: s, Root: filepath.Dir(socket)}
	box.Env = append(slices.Clip(s.Env), "PURSER_SANDBOX="+box.Root, "PURSER_SOCKET="+strings.TrimSpace(socket), "PATH="+box.Root+"/bin:"+os.Getenv("PATH"))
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

// Daemon is the process id of head, node01 and so on.
func (s *Sandbox) Daemon(name string) int {
	s.T.Helper()
	return s.PID(filepath.Join(s.Root, name+".pid"))
}

// Kill is kill -9 of a daemon.
func (s *Sandbox) Kill(name string) {
	s.T.Helper()
	Kill(s.T, s.Daemon(name))
}

// Revive returns when a killed daemon serves again.
func (s *Sandbox) Revive(name string) {
	s.T.Helper()
	s.Run("purser sandbox start " + name)
}

// Signal is for STOP and CONT.
func (s *Sandbox) Signal(name string, signal syscall.Signal) {
	s.T.Helper()
	Check(s.T, syscall.Kill(s.Daemon(name), signal))
}

// On is a shell whose commands go to one daemon.
func (s *Sandbox) On(name string) Shell {
	on := s.Shell
	on.Env = append(slices.Clip(on.Env), "PURSER_SOCKET="+filepath.Join(s.Root, name+".sock"))
	return on
}

// Leader is the name of the head that leads, once one does.
func (s Shell) Leader() (name string) {
	s.T.Helper()
	if !Poll(func() bool {
		name = strings.TrimSpace(s.Try(`purser heads | awk '$2 == "leader" {print $1}'`).Stdout)
		return name != ""
	}) {
		s.T.Fatal("no head leads")
	}
	return name
}
