package harness

import (
	"context"
	"os"
	"os/exec"
	"sync"

	"github.com/creack/pty"
)

// Terminal is a command on a real pseudo-terminal.
type Terminal struct {
	shell   Shell
	Command *exec.Cmd
	master  *os.File

	mu     sync.Mutex
	screen []byte
}

// Terminal starts a line on a terminal of 24 rows and 80 columns.
func (s Shell) Terminal(line string) *Terminal {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*Timeout)
	t := &Terminal{shell: s, Command: s.Command(ctx, "exec "+line)}
	var err error
	t.master, err = pty.StartWithSize(t.Command, &pty.Winsize{Rows: 24, Cols: 80})
	s.T.Cleanup(func() {
		cancel()
		_ = t.master.Close()
	})
	Check(s.T, err)
	go func() {
		buffer := make([]byte, 4096)
		for {
			n, err := t.master.Read(buffer)
			if err != nil {
				return
			}
			t.mu.Lock()
			t.screen = append(t.screen, buffer[:n]...)
			t.mu.Unlock()
		}
	}()
	return t
}

// Type presses keys.
func (t *Terminal) Type(keys string) {
	t.shell.T.Helper()
	_, err := t.master.WriteString(keys)
	Check(t.shell.T, err)
}

// Resize changes the size of the window.
func (t *Terminal) Resize(rows, columns uint16) {
	t.shell.T.Helper()
	Check(t.shell.T, pty.Setsize(t.master, &pty.Winsize{Rows: rows, Cols: columns}))
}

// See waits until the output so far matches a pattern.
func (t *Terminal) See(pattern string) {
	t.shell.T.Helper()
	var shown string
	matched := Poll(func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		shown = string(t.screen)
		return matches(pattern, shown)
	})
	if !matched {
		t.shell.T.Fatalf("the terminal never showed %q:\n%s", pattern, shown)
	}
}

// Exits waits for the command to end, and checks its exit status.
func (t *Terminal) Exits(status int) {
	t.shell.T.Helper()
	err := t.Command.Wait()
	if t.Command.ProcessState.ExitCode() != status {
		t.shell.T.Fatalf("the command ended with %v, not status %d", err, status)
	}
}
