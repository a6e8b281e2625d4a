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
	"purser/core/platform/system"
	"purser/core/store/raftlog"
)

// Size is a sandbox's size, as it is saved in config.SandboxFile. A field that is unset keeps its earlier value in
// a reopened sandbox.
type Size struct {
	Nodes   *int64        `json:"nodes,omitempty"`
	Cores   *int64        `json:"cores,omitempty"`
	Mem     *int64        `json:"mem,omitempty"`
	GPUs    *int64        `json:"gpus,omitempty"`
	Heads   *int64        `json:"heads,omitempty"`
	Dialect model.Dialect `json:"dialect,omitempty"`
	// Addresses has each head's address. They are reused only if there are several heads, which must find each
	// other again.
	Addresses map[string]string `json:"addresses,omitempty"`
	// WebAddresses has the address of each head's web listener.
	WebAddresses map[string]string `json:"-"`
}

// Options are the options of "purser sandbox".
type Options struct {
	Size
	Etc, Dir string
	// Backup, if set, is the file whose restore is to be rehearsed.
	Backup string
	// Shipped is the configuration of a new sandbox if Etc is empty.
	Shipped fs.FS
	// Links names the commands to put on PATH.
	Links []string
}

const headName = "head"

// sandbox is a running sandbox. Its directory has bin, etc, hosts (the overlays), state and tmp, and a socket, a
// log and a pid file for each daemon.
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

// Run starts a sandbox, runs a command or else a shell in it, and shuts it down. It returns the command's exit
// status.
func Run(options Options, command []string) (status int, err error) {
	// One of these signals cancels the start of the cluster. Once that is up, they are passed on to the command.
	endSignals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	signals := make(chan os.Signal, len(endSignals))
	signal.Notify(signals, endSignals...)
	ctx, stop := signal.NotifyContext(context.Background(), endSignals...)
	defer stop()

	s := &sandbox{Options: options, daemons: map[string]*daemon{}}
	if s.Dir == "" {
		s.Dir, err = os.MkdirTemp("", "purser-")
		if err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(s.Dir)) }()
	}
	lock, err := s.claimDir()
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	if err := s.populateDir(); err != nil {
		return 0, err
	}
	s.children, err = system.AdoptChildren()
	if err != nil {
		return 0, err
	}
	defer s.shutDown()
	isNewCluster := !raftlog.IsBootstrapped(s.stateOf(headName).HeadDir())
	if err := s.startCluster(ctx); err != nil {
		return 0, err
	}
	if !isNewCluster && (options.Etc != "" || options.Dialect != "") {
		if err := s.publishFiles(); err != nil {
			return 0, err
		}
	}
	control, err := system.Listen(s.path(controlSocket), 0o600)
	if err != nil {
		return 0, err
	}
	defer control.Close()
	go s.serveRestarts(control)
	return s.runCommand(command, signals)
}

// runCommand runs the user's command, passes signals on to it, and returns its status as a shell would.
func (s *sandbox) runCommand(command []string, signals <-chan os.Signal) (int, error) {
	const (
		cannotRun = 126
		notFound  = 127
	)
	if len(command) == 0 {
		command = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
		fmt.Fprintln(os.Stderr, s.banner())
	}
	variables := map[string]string{
		"PATH":           s.path("bin") + ":" + os.Getenv("PATH"),
		"PURSER_SOCKET":  s.socket(s.submitHost()),
		"PURSER_SANDBOX": s.Dir,
	}
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return 0, err
		}
	}
	child, err := s.startCommand(command)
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

func (s *sandbox) startCommand(command []string) (system.Child, error) {
	program, err := exec.LookPath(command[0])
	if notRun, ok := errors.AsType[*exec.Error](err); ok {
		cause := notRun.Err
		if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
			cause = pathErr.Err
		}
		return system.Child{}, fmt.Errorf("cannot run %s: %w", command[0], cause)
	}
	if err != nil {
		return system.Child{}, err
	}
	return s.children.Start(program, command, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
}

// banner returns what an interactive user is told before the shell starts.
func (s *sandbox) banner() string {
	if s.isRehearsal() {
		return "Try qstat, pbsnodes or qmgr. Type exit to shut the sandbox down."
	}
	nodes := model.Plural(len(s.nodeNames()), "node")
	return "A cluster of " + nodes + " is up. Try pbsnodes or qsub. Type exit to shut it down."
}

func (s *sandbox) headNames() []string {
	names := []string{headName}
	for i := range *s.Heads - 1 {
		names = append(names, fmt.Sprint(headName, i+2))
	}
	return names
}

func isHead(name string) bool { return strings.HasPrefix(name, headName) }

// submitHost returns the name of the daemon that commands talk to. With several heads it is a login host, so that
// commands survive the loss of any head.
func (s *sandbox) submitHost() string {
	if *s.Heads > 1 {
		return api.SandboxLogin
	}
	return headName
}
