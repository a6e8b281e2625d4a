package sandbox

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 5 * time.Second
)

// daemon is the process of a head or an agent.
type daemon struct {
	name    string
	pid     int
	started model.Time
	ended   chan struct{}
}

func (d *daemon) endsWithin(timeout time.Duration) bool {
	select {
	case <-d.ended:
		return true
	case <-time.After(timeout):
		return false
	}
}

// start starts a host's daemon, with its output appended to NAME.log, and does not wait for it to serve.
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
	devNull, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer devNull.Close()
	role := "--agent"
	if isHead(name) {
		role = "--server"
	}
	d := &daemon{name: name, started: model.At(time.Now()), ended: make(chan struct{})}
	argv := []string{"purser", role, "--etc", s.path("etc"), "--overlay", s.hostFile(name)}
	variables := []string{"PURSER_SOCKET=" + s.socket(name), "PURSER_SANDBOX=" + s.Dir}
	child, err := s.children.Start(s.path("bin", "purser"), argv, &os.ProcAttr{
		Dir:   "/",
		Files: []*os.File{devNull, log, log},
		Env:   model.NewEnvironment(os.Environ(), variables).Entries(),
		// A session of its own keeps the terminal's Ctrl-C from the daemon.
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM},
	})
	if err != nil {
		return nil, err
	}
	d.pid = child.PID
	s.daemons[name] = d
	go func() {
		<-child.Exited
		close(d.ended)
	}()
	return d, os.WriteFile(s.path(name+".pid"), []byte(strconv.Itoa(d.pid)+"\n"), 0o644)
}

// shutDown ends every process of the sandbox. The daemons stop before their jobs, so a reopened sandbox counts
// those jobs as lost and runs them again.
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
	// With the agents gone, the supervisors are this process's own children. On this signal they end their jobs and
	// remove their cgroups.
	isNotChild := func(p system.Process) bool { return p.Parent != os.Getpid() }
	system.Signal(slices.DeleteFunc(system.Processes(), isNotChild), protocol.AbortSignal)
	s.children.Await(stopTimeout)
	s.children.KillAll()
}
