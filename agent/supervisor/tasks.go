package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol/stream"
)

const (
	maxTasks = 4096
	// drainTimeout is how long a client has to read the remaining output once the job is over.
	drainTimeout = 5 * time.Second
)

// tasks is the state that the job shares with the goroutines which serve its clients.
type tasks struct {
	// started is notified whenever a task starts.
	started syncx.Notifier
	// clients carries the connections of qsub -I. The first to be taken becomes client.
	clients chan *task
	client  *task

	accessOnce sync.Once
	accessErr  error
	secret     runSecret
}

// task is a program together with the connection of the client that asked for it.
type task struct {
	*stream.Conn
	open stream.Open
	// outputCopies is done when all of the program's output has been sent.
	outputCopies sync.WaitGroup
}

func (t *task) closeAfter(delay time.Duration) {
	time.AfterFunc(delay, func() { _ = t.Close() })
}

// writeAccessFile writes, once, the file that tells the job's own processes how to reach its supervisors.
func (j *job) writeAccessFile(peers []string) error {
	j.tasks.accessOnce.Do(func() {
		access := stream.Access{Peers: peers, Head: j.Head}
		for _, part := range j.NodeResources {
			access.Nodes = append(access.Nodes, part.Node)
		}
		j.tasks.accessErr = j.createAccessFile(access)
	})
	return j.tasks.accessErr
}

// serveTasks accepts clients until the listener is closed, and serves at most maxTasks at a time.
func (j *job) serveTasks() {
	semaphore := make(chan struct{}, maxTasks)
	for {
		semaphore <- struct{}{}
		raw, err := j.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		go func() {
			defer func() { <-semaphore }()
			if err != nil {
				time.Sleep(time.Second) // Slow the loop down, as when no file descriptor is left.
				return
			}
			conn, open, err := stream.Accept(raw, j.currentSecret().Secret)
			if err != nil {
				return
			}
			j.serveTask(&task{Conn: conn, open: open})
		}()
	}
}

// serveTask serves one client until it disconnects.
func (j *job) serveTask(t *task) {
	defer t.Close()
	if t.open.Attach {
		j.offerClient(t)
		<-t.CloseChan()
		return
	}
	cancelClose := context.AfterFunc(j.stopped, func() { t.closeAfter(j.killDelay() + drainTimeout) })
	defer cancelClose()
	t.Finish(j.runTask(t))
	<-t.CloseChan()
}

// offerClient hands the connection of a qsub -I to startInteractive, or refuses it if that is not waiting.
func (j *job) offerClient(t *task) {
	select {
	case j.tasks.clients <- t:
		return
	case <-time.After(attachTimeout):
	case <-j.stopped.Done():
	}
	t.Finish(stream.Exit{Status: 1, Error: "the job is not waiting for a client"})
}

// runTask runs a task's program until it exits or its client disconnects.
func (j *job) runTask(t *task) stream.Exit {
	const cannotRun = 254
	p, err := j.taskProgram(t.open)
	if err != nil {
		return stream.Exit{Status: cannotRun, Error: err.Error()}
	}
	j.tasks.started.Notify()
	child, err := j.startPiped(t, p)
	if err != nil {
		return stream.Exit{Status: cannotRun, Error: err.Error()}
	}
	select {
	case status := <-child.Exited:
		t.outputCopies.Wait()
		return stream.Exit{Status: system.ShellStatus(status)}
	case <-t.CloseChan():
		_ = syscall.Kill(-child.PID, syscall.SIGHUP) // Whatever outlives it ends with the job.
		return stream.Exit{}
	}
}

// taskProgram turns a client's request into the program to run.
func (j *job) taskProgram(open stream.Open) (p program, err error) {
	if len(open.Argv) == 0 || len(open.Peers) != len(j.NodeResources) {
		return p, errors.New("the request is incomplete")
	}
	p = program{Argv: open.Argv, Dir: j.startDir(), inherited: open.Inherited}
	if err := j.writeAccessFile(open.Peers); err != nil {
		return p, err
	}
	err = j.Account.RunAs(func() (err error) {
		if open.Shell {
			p.Argv = j.shellCommand(strings.Join(open.Argv, " "))
		}
		if !system.IsDir(p.Dir) {
			p.Dir = j.tmpDir
		}
		p.Env = j.taskEnvironment(open, p.Dir)
		p.Path, err = lookPath(p)
		return err
	})
	return p, err
}

// lookPath finds a program in its own PATH, rather than in this process's.
func lookPath(p program) (string, error) {
	name := p.Argv[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	var dirs []string
	for _, entry := range p.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs = filepath.SplitList(value)
			break
		}
	}
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(p.Dir, dir)
		}
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", name, syscall.ENOENT)
}

// startPiped starts a program with its standard streams connected to its client's.
func (j *job) startPiped(t *task, p program) (system.Child, error) {
	for i, remote := range []net.Conn{t.Stdin, t.Stdout, t.Stderr} {
		r, w, err := j.pipe()
		if err != nil {
			return system.Child{}, err
		}
		if i == 0 {
			p.files = append(p.files, r)
			go copyAndClose(w, remote, w)
		} else {
			p.files = append(p.files, w)
			t.outputCopies.Go(func() { copyAndClose(remote, r, r) })
		}
		defer p.files[i].Close()
	}
	child, err := j.start(p)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = fmt.Errorf("%s: %w", p.Argv[0], errno)
	}
	return child, err
}

// copyAndClose copies until either end closes. It then closes the pipe, so that the program notices.
func copyAndClose(to io.Writer, from io.Reader, pipe io.Closer) {
	_, _ = io.Copy(to, from)
	_ = pipe.Close()
}
