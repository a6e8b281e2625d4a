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
	"purser/core/stream"
	"purser/core/system"
)

// attachTimeout is how long a prepared job waits for its qsub -I.
const attachTimeout = 30 * time.Second

func (j *job) startInteractive() (shell system.Child, err error) {
	select {
	case j.tasks.client = <-j.tasks.clients:
	case <-time.After(attachTimeout):
		return shell, blame(model.Stopped, errors.New("its qsub did not connect"))
	case <-j.stopped.Done():
		return shell, context.Cause(j.stopped)
	}
	t, p := j.tasks.client, j.loginShell()
	go func() {
		<-t.CloseChan()
		j.stop(blame(model.Stopped, errors.New("its qsub went away")))
	}()
	if !j.Settings.LoginShell {
		p.Argv[0] = p.Argv[0][1:]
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
	return shell, judgeStart(p, err)
}

// cshProfile is what csh reads at a login, and leaves out when it is given a command.
const cshProfile = `if (-r /etc/csh.login) source /etc/csh.login
if (-r ~/.login) source ~/.login
`

// interactiveCommand gives the command of qsub -I what a script has after the login profile.
func (j *job) interactiveCommand(command string) string {
	switch {
	case !j.Settings.LoginShell:
		return command
	case j.isCsh():
		return cshProfile + j.afterProfile(command)
	}
	return j.afterProfile(command)
}

// typeAhead leaves a line for the shell to read once its profile has run. No other way works with every shell.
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
	// The kernel takes the line in the background. If this wait fails, the line is merely shown.
	const patienceMillis = 1000
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, patienceMillis)
	return unix.IoctlSetTermios(fd, unix.TCSETS, usual)
}

func (j *job) startOnTerminal(t *task, p program) (system.Child, error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return system.Child{}, blame(model.Postponed, err)
	}
	defer terminal.Close()
	var resizing sync.WaitGroup
	resize := func(size stream.Size) error {
		return pty.Setsize(master, &pty.Winsize{Rows: size.Rows, Cols: size.Columns})
	}
	if err := cmp.Or(terminal.Chown(int(j.Account.UID), -1), resize(*t.open.Terminal)); err != nil {
		return system.Child{}, errors.Join(err, master.Close())
	}
	if len(t.open.Argv) == 0 && j.Settings.LoginShell && j.Settings.JobPath != "" {
		// The space keeps the line out of most shells' history.
		if err := typeAhead(master, terminal, " "+j.pathCommand()); err != nil {
			return system.Child{}, errors.Join(err, master.Close())
		}
	}
	// Reading fails once no process has the terminal open.
	t.flowing.Go(func() { _, _ = io.Copy(t.Stdout, master) })
	resizing.Go(func() {
		for size, err := t.NextSize(); err == nil; size, err = t.NextSize() {
			_ = resize(size) // The job may have ended.
		}
	})
	go func() {
		_, _ = io.Copy(master, t.Stdin)
		resizing.Wait()
		_ = master.Close()
	}()
	p.files, p.terminal = []*os.File{terminal, terminal, terminal}, true
	return j.start(p)
}

// dismiss tells an interactive job's client how the job ended.
func (j *job) dismiss(outcome model.Outcome, why string) {
	t := &j.tasks
	if t.client == nil {
		return
	}
	exit := stream.Exit{Status: outcome.Code}
	if outcome.Signal != 0 {
		exit.Status = 128 + outcome.Signal
	}
	if outcome.Cause != model.Exited {
		exit = stream.Exit{Status: cmp.Or(exit.Status, 1), Error: cmp.Or(why, outcome.Detail, "the job was deleted")}
	}
	// A slow reader of a command that ended by itself has what is left of the walltime.
	reading, hurry := context.WithCancel(j.stopped)
	defer hurry()
	if outcome.Cause != model.Exited {
		hurry()
	} else if j.Spec.Walltime() > 0 {
		defer time.AfterFunc(j.walltime()-j.meter.wall(), hurry).Stop()
	}
	defer context.AfterFunc(reading, func() { time.AfterFunc(lastWords, func() { _ = t.client.Close() }) })()
	t.client.flowing.Wait()
	t.client.Finish(exit)
	<-t.client.CloseChan()
}
