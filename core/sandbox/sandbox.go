// Package sandbox runs a private cluster on one machine: the real daemons as
// separate processes, with the real store and TLS, and without root.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"purser/core/api"
	"purser/core/model"
	"purser/core/system"
)

// Shape is a sandbox's size. What is unset stays as it was in a reopened sandbox.
type Shape struct {
	Nodes   *int64        `json:"nodes,omitempty"`
	Cores   *int64        `json:"cores,omitempty"`
	Mem     *int64        `json:"mem,omitempty"`
	GPUs    *int64        `json:"gpus,omitempty"`
	Heads   *int64        `json:"heads,omitempty"`
	Dialect model.Dialect `json:"dialect,omitempty"`
	// Addresses is those of several heads, which must find each other again.
	Addresses map[string]string `json:"addresses,omitempty"`
	// WebAddresses is those of their web listeners.
	WebAddresses map[string]string `json:"-"`
}

// Options are those of purser sandbox.
type Options struct {
	Shape
	Etc, Dir string
	// Backup, if set, is the file whose restore is to be rehearsed.
	Backup string
	// Shipped stands in for Etc in a new sandbox.
	Shipped fs.FS
	// Links is the commands to put on PATH.
	Links []string
}

const headName = "head"

type sandbox struct {
	Options
	children *system.Children

	mu      sync.Mutex
	daemons map[string]*daemon
	closed  bool
}

func (s *sandbox) path(parts ...string) string {
	return filepath.Join(append([]string{s.Dir}, parts...)...)
}

func (s *sandbox) socket(name string) string { return s.path(name + ".sock") }

func (s *sandbox) nodeNames() []string {
	names := make([]string, *s.Nodes)
	for i := range names {
		names[i] = fmt.Sprintf("node%02d", i+1)
	}
	return names
}

// Run runs a command, or a shell, once the cluster is up, and returns its status.
func Run(options Options, command []string) (status int, err error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	starting, started := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer started()

	s := &sandbox{Options: options, daemons: map[string]*daemon{}}
	if s.Dir == "" {
		if s.Dir, err = os.MkdirTemp("", "purser-"); err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(s.Dir)) }()
	}
	lock, err := s.claimDir()
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	if err := s.furnish(); err != nil {
		return 0, err
	}
	if s.children, err = system.AdoptChildren(); err != nil {
		return 0, err
	}
	defer s.shutDown()
	if err := s.startCluster(starting); err != nil {
		return 0, err
	}
	control, err := system.Listen(s.path(controlSocket), 0o600)
	if err != nil {
		return 0, err
	}
	defer control.Close()
	go s.serveRestarts(control)
	return s.runCommand(command, signals)
}

func (s *sandbox) runCommand(command []string, signals <-chan os.Signal) (int, error) {
	const cannotRun, notFound = 126, 127
	if len(command) == 0 {
		command = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
		fmt.Fprintln(os.Stderr, s.greeting())
	}
	err := errors.Join(os.Setenv("PATH", s.path("bin")+":"+os.Getenv("PATH")),
		os.Setenv("PURSER_SOCKET", s.socket(s.front())), os.Setenv("PURSER_SANDBOX", s.Dir))
	if err != nil {
		return 0, err
	}
	program, err := exec.LookPath(command[0])
	var child system.Child
	if err == nil {
		child, err = s.children.Start(program, command, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "purser sandbox:", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return notFound, nil
		}
		return cannotRun, nil
	}
	for {
		select {
		case status := <-child.Exited:
			return system.ShellStatus(status), nil
		case received := <-signals:
			system.Signal([]system.Process{{PID: child.PID}}, received.(syscall.Signal))
		}
	}
}

func (s *sandbox) greeting() string {
	if s.isRehearsal() {
		return "Try qstat, pbsnodes or qmgr; exit ends it."
	}
	return fmt.Sprintf("A cluster of %d nodes is up. Try pbsnodes or qsub; exit ends it.", len(s.nodeNames()))
}

func (s *sandbox) headNames() []string {
	names := []string{headName}
	for i := range *s.Heads - 1 {
		names = append(names, fmt.Sprint(headName, i+2))
	}
	return names
}

func isHead(name string) bool { return strings.HasPrefix(name, headName) }

// front is the daemon that commands talk to.
func (s *sandbox) front() string {
	if *s.Heads > 1 {
		return api.SandboxLogin
	}
	return headName
}
