package sandbox

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"purser/core/model"
	"purser/core/system"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 5 * time.Second
)

type daemon struct {
	name    string
	pid     int
	started model.Time
	ended   chan struct{}
}

func (d *daemon) endsWithin(patience time.Duration) bool {
	select {
	case <-d.ended:
		return true
	case <-time.After(patience):
		return false
	}
}

func (s *sandbox) start(name string) (*daemon, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the sandbox is closing")
	}
	log, err := os.OpenFile(s.path(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer nothing.Close()
	role := "--agent"
	if isHead(name) {
		role = "--server"
	}
	d := &daemon{name: name, started: model.At(time.Now()), ended: make(chan struct{})}
	child, err := s.children.Start(s.path("bin", "purser"), []string{"purser", role, "--etc", s.path("etc"), "--overlay", s.hostFile(name)}, &os.ProcAttr{
		Dir: "/", Files: []*os.File{nothing, log, log},
		Env: model.NewEnvironment(os.Environ(), []string{"PURSER_SOCKET=" + s.socket(name), "PURSER_SANDBOX=" + s.Dir}).Entries(),
		// Its own session keeps the terminal's Ctrl-C from it.
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM},
	})
	if err != nil {
		return nil, err
	}
	d.pid, s.daemons[name] = child.PID, d
	go func() {
		<-child.Exited
		close(d.ended)
	}()
	return d, os.WriteFile(s.path(name+".pid"), []byte(strconv.Itoa(d.pid)+"\n"), 0o644)
}

// shutDown stops the daemons before their jobs, which a reopened sandbox therefore counts as lost and runs again.
func (s *sandbox) shutDown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, d := range s.daemons {
		select {
		case <-d.ended:
		default:
			system.Signal([]system.Process{{PID: d.pid}}, syscall.SIGTERM)
			system.Signal([]system.Process{{PID: d.pid}}, syscall.SIGCONT)
		}
	}
	for name, d := range s.daemons {
		d.endsWithin(stopTimeout)
		_ = os.Remove(s.path(name + ".pid")) // The next sandbox would replace it.
	}
	// The supervisors are now this process's own children. They remove their cgroups.
	system.Signal(slices.DeleteFunc(system.Processes(), func(p system.Process) bool { return p.Parent != os.Getpid() }), system.AbortSignal)
	s.children.Await(stopTimeout)
	s.children.KillAll()
}
