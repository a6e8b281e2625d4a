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

// Terminal starts a line on one of 24 rows and 80 columns.
func (s Shell) Terminal(line string) *Terminal {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	t := &Terminal{shell: s, Command: s.Command(ctx, "exec "+line)}
	var err error
	t.master, err = pty.StartWithSize(t.Command, &pty.Winsize{Rows: 24, Cols: 80})
	s.T.Cleanup(func() { cancel(); _ = t.master.Close() })
	Check(s.T, err)
	go func() {
		for buffer := make([]byte, 4096); ; {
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

// Resize changes the window.
func (t *Terminal) Resize(rows, columns uint16) {
	t.shell.T.Helper()
	Check(t.shell.T, pty.Setsize(t.master, &pty.Winsize{Rows: rows, Cols: columns}))
}

// See waits for all that has been shown to match a pattern.
func (t *Terminal) See(pattern string) {
	t.shell.T.Helper()
	var shown string
	if !Poll(func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		shown = string(t.screen)
		return matches(pattern, shown)
	}) {
		t.shell.T.Fatalf("the terminal never showed %q:\n%s", pattern, shown)
	}
}

// Exits waits for the command to end with a status.
func (t *Terminal) Exits(status int) {
	t.shell.T.Helper()
	if err := t.Command.Wait(); t.Command.ProcessState.ExitCode() != status {
		t.shell.T.Fatalf("the command ended with %v, not status %d", err, status)
	}
}
