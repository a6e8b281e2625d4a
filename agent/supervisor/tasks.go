package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"purser/core/stream"
	"purser/core/system"
)

const (
	maxTasks = 4096
	// lastWords is how long a client has to read the rest, once the job is over.
	lastWords = 5 * time.Second
)

// tasks is what clients have asked a job to run.
type tasks struct {
	started system.Wake
	// clients offers those of qsub -I, of which the first becomes client.
	clients chan *task
	client  *task

	access    sync.Once
	accessErr error
}

// task is one program with a client.
type task struct {
	*stream.Conn
	open stream.Open
	// flowing is done when the program's output has ended.
	flowing sync.WaitGroup
}

// grantAccess writes the file through which the job's own processes reach its nodes.
func (j *job) grantAccess(peers []string) error {
	j.tasks.access.Do(func() {
		access := stream.Access{Secret: j.Secret, Peers: peers, Head: j.Head}
		for _, share := range j.Shares {
			access.Nodes = append(access.Nodes, share.Node)
		}
		text, err := json.Marshal(access)
		j.tasks.accessErr = cmp.Or(err, j.writeOwn(accessFile, text, 0o400))
	})
	return j.tasks.accessErr
}

func (j *job) serveTasks() {
	room := make(chan struct{}, maxTasks)
	for {
		room <- struct{}{}
		raw, err := j.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		go func() {
			defer func() { <-room }()
			if err != nil {
				time.Sleep(time.Second) // As when no file descriptor is left.
			} else if conn, open, err := stream.Accept(raw, j.Secret); err == nil {
				j.serveTask(&task{Conn: conn, open: open})
			}
		}()
	}
}

func (j *job) serveTask(t *task) {
	defer t.Close()
	if t.open.Attach {
		select {
		case j.tasks.clients <- t:
			<-t.CloseChan()
			return
		case <-time.After(attachTimeout):
		case <-j.stopped.Done():
		}
		t.Finish(stream.Exit{Status: 1, Error: "the job is not waiting for a client"})
	} else {
		defer context.AfterFunc(j.stopped, func() { time.AfterFunc(j.killDelay()+lastWords, func() { _ = t.Close() }) })()
		t.Finish(j.runTask(t))
	}
	<-t.CloseChan()
}

func (j *job) runTask(t *task) stream.Exit {
	const cannotRun = 254
	p, err := j.taskProgram(t.open)
	var child system.Child
	if err == nil {
		j.tasks.started.Raise()
		child, err = j.startPiped(t, p)
	}
	if err != nil {
		return stream.Exit{Status: cannotRun, Error: err.Error()}
	}
	select {
	case status := <-child.Exited:
		t.flowing.Wait()
		return stream.Exit{Status: system.ShellStatus(status)}
	case <-t.CloseChan():
		_ = syscall.Kill(-child.PID, syscall.SIGHUP) // Whatever outlives it ends with the job.
		return stream.Exit{}
	}
}

func (j *job) taskProgram(open stream.Open) (p program, err error) {
	if len(open.Argv) == 0 || len(open.Peers) != len(j.Shares) {
		return p, errors.New("the request is incomplete")
	}
	p = program{Argv: open.Argv, Dir: j.startDir(), inherited: open.Inherited}
	if open.Shell {
		p.Argv = []string{posixShell(), "-c", strings.Join(open.Argv, " ")}
	}
	if err := j.grantAccess(open.Peers); err != nil {
		return p, err
	}
	err = j.Account.Act(func() (err error) {
		if !system.IsDir(p.Dir) {
			p.Dir = j.tmpDir
		}
		p.Env = j.taskEnvironment(open, p.Dir)
		p.Path, err = lookPath(p)
		return err
	})
	return p, err
}

// posixShell prefers bash, because dash drops the exported functions that "module" is made of.
func posixShell() string {
	if _, err := os.Stat("/bin/bash"); err == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
}

// lookPath searches the task's own PATH, and not this process's.
func lookPath(p program) (string, error) {
	name := p.Argv[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	if i := slices.IndexFunc(p.Env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") }); i >= 0 {
		for _, dir := range filepath.SplitList(p.Env[i][len("PATH="):]) {
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(p.Dir, dir)
			}
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				return filepath.Join(dir, name), nil
			}
		}
	}
	return "", fmt.Errorf("%s: %w", name, syscall.ENOENT)
}

// startPiped connects a program's standard streams to its client's.
func (j *job) startPiped(t *task, p program) (system.Child, error) {
	for i, remote := range []net.Conn{t.Stdin, t.Stdout, t.Stderr} {
		r, w, err := j.pipe()
		if err != nil {
			return system.Child{}, err
		}
		if i == 0 {
			p.files = append(p.files, r)
			go pump(w, remote, w)
		} else {
			p.files = append(p.files, w)
			t.flowing.Go(func() { pump(remote, r, r) })
		}
		defer p.files[i].Close()
	}
	child, err := j.start(p)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = fmt.Errorf("%s: %w", p.Argv[0], errno)
	}
	return child, err
}

// pump copies until either end closes, and then passes that on to the program.
func pump(to io.Writer, from io.Reader, pipe io.Closer) {
	_, _ = io.Copy(to, from)
	_ = pipe.Close()
}
