package supervisor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol/stream"
)

// attachTimeout is how long a prepared job waits for its qsub -I.
const attachTimeout = 30 * time.Second

// startInteractive waits for qsub -I to connect, and starts the job's shell for it.
func (j *job) startInteractive() (shell system.Child, err error) {
	select {
	case j.tasks.client = <-j.tasks.clients:
	case <-time.After(attachTimeout):
		return shell, withCause(model.Stopped, errors.New("qsub -I did not connect to the job"))
	case <-j.stopped.Done():
		return shell, context.Cause(j.stopped)
	}
	t := j.tasks.client
	p := j.loginShell()
	go func() {
		<-t.CloseChan()
		j.stop(withCause(model.Stopped, errors.New("qsub -I exited or lost its connection")))
	}()
	if !j.Settings.LoginShell {
		p.Argv[0] = strings.TrimPrefix(p.Argv[0], "-")
	}
	if len(t.open.Argv) > 0 {
		p.Argv = append(p.Argv, "-c", j.interactiveCommand(strings.Join(t.open.Argv, " ")))
	}
	p.Env = model.NewEnvironment(p.Env, t.open.Environment).Entries()
	if t.open.Terminal == nil {
		shell, err = j.startPiped(t, p)
	} else {
		shell, err = j.startOnTerminal(t, p)
	}
	return shell, classifyStartError(p, err)
}

// cshProfile reads the files that csh reads at a login, but skips when it is given a command.
const cshProfile = `if (-r /etc/csh.login) source /etc/csh.login
if (-r ~/.login) source ~/.login
`

// interactiveCommand wraps the command of qsub -I, so that it gets the same login profile and PATH as a script.
func (j *job) interactiveCommand(command string) string {
	switch {
	case !j.Settings.LoginShell:
		return command
	case j.isCsh():
		return cshProfile + j.withJobPath(command)
	}
	return j.withJobPath(command)
}

// typeAhead puts a line into a terminal's input, unechoed, for the shell to read once its profile has run. No other
// way works with every shell.
func typeAhead(master, terminal *os.File, line string) error {
	fd := int(terminal.Fd())
	usual, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	quiet := *usual
	quiet.Lflag &^= unix.ECHO
	if err := unix.IoctlSetTermios(fd, unix.TCSETS, &quiet); err != nil {
		return err
	}
	if _, err := master.WriteString(line + "\n"); err != nil {
		return err
	}
	// The kernel takes the line asynchronously. If this wait fails, the line is merely echoed.
	const timeoutMillis = 1000
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, timeoutMillis)
	return unix.IoctlSetTermios(fd, unix.TCSETS, usual)
}

// startOnTerminal starts a program on a new pseudo-terminal, which it connects to the client.
func (j *job) startOnTerminal(t *task, p program) (system.Child, error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return system.Child{}, withCause(model.Postponed, err)
	}
	defer terminal.Close()
	var resizing sync.WaitGroup
	resize := func(size stream.Size) error {
		return pty.Setsize(master, &pty.Winsize{Rows: size.Rows, Cols: size.Columns})
	}
	if err := terminal.Chown(int(j.Account.UID), -1); err != nil {
		return system.Child{}, errors.Join(err, master.Close())
	}
	if err := resize(*t.open.Terminal); err != nil {
		return system.Child{}, errors.Join(err, master.Close())
	}
	if len(t.open.Argv) == 0 && j.Settings.LoginShell && j.Settings.JobPath != "" {
		// The space keeps the line out of most shells' history.
		if err := typeAhead(master, terminal, " "+j.pathCommand()); err != nil {
			return system.Child{}, errors.Join(err, master.Close())
		}
	}
	// Reading fails once no process has the terminal open.
	t.outputCopies.Go(func() { _, _ = io.Copy(t.Stdout, master) })
	resizing.Go(func() {
		for {
			size, err := t.NextSize()
			if err != nil {
				return
			}
			_ = resize(size) // The job may have ended.
		}
	})
	go func() {
		_, _ = io.Copy(master, t.Stdin)
		resizing.Wait()
		_ = master.Close()
	}()
	p.files = []*os.File{terminal, terminal, terminal}
	p.terminal = true
	return j.start(p)
}

// finishInteractive tells an interactive job's client how the job ended, and waits for it to disconnect.
func (j *job) finishInteractive(outcome model.Outcome, why string) {
	client := j.tasks.client
	if client == nil {
		return
	}
	// The client is cut off drainTimeout after reading ends. If the command ended by itself, a slow client may read for
	// the rest of the walltime.
	reading, endReading := context.WithCancel(j.stopped)
	defer endReading()
	if outcome.Cause != model.Exited {
		endReading()
	} else if j.Spec.Walltime() > 0 {
		timer := time.AfterFunc(j.walltime()-j.meter.wall(), endReading)
		defer timer.Stop()
	}
	cancelClose := context.AfterFunc(reading, func() { client.closeAfter(drainTimeout) })
	defer cancelClose()
	client.outputCopies.Wait()
	client.Finish(interactiveExit(outcome, why))
	<-client.CloseChan()
}

// interactiveExit returns the exit status and the message of qsub -I.
func interactiveExit(outcome model.Outcome, why string) stream.Exit {
	status := outcome.Code
	if outcome.Signal != 0 {
		status = 128 + outcome.Signal
	}
	if outcome.Cause == model.Exited {
		return stream.Exit{Status: status}
	}
	return stream.Exit{Status: cmp.Or(status, 1), Error: cmp.Or(why, outcome.Detail, "the job was deleted")}
}
