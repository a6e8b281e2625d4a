// Package supervisor is the process that owns a job on a node. It outlives its agent, enforces the job's limits, and
// records the job's end on local disk.
//
// Main is the process, and job.run in job.go is the life of one run. The agent starts a supervisor and talks to it
// through a Handle, and reads what it has written from the run's Record. An upgraded agent takes over the supervisors
// and records of the previous release, so their JSON only ever gains fields.
package supervisor

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
)

var errShutdown = withCause(model.Lost, errors.New("the node is shutting down"))

// event is a new connection from an agent, a request on it or, if both fields are nil, the end of the connection.
type event struct {
	conn    net.Conn
	request *Request
}

// supervisor is the state of the process. It has at most one job and one agent at a time.
type supervisor struct {
	log         *slog.Logger
	children    *system.Children
	reports     *syncx.Latest[protocol.RunReport]
	lastSIGTERM *syncx.Latest[time.Time]
	aborted     context.Context
	// agent is nil while no agent is connected.
	agent net.Conn
	// job is nil while the supervisor is idle.
	job *job
	// parentCgroup caches the cgroup above the jobs', and cgroupMode is the value of agent.cgroups that it is for.
	parentCgroup *cgroup.Group
	cgroupMode   string
	// sharedDirs is lent to each job in turn.
	sharedDirs map[hostDir]bool
}

// Main is the main function under Flag. It serves the socket on descriptor 3 until it has neither a job nor an agent.
func Main(socketPath string, log *slog.Logger) error {
	defer os.Remove(socketPath)
	_ = os.WriteFile("/proc/self/comm", []byte("purser-job"), 0) // Otherwise ps shows "exe".
	// With more than one, the runtime wakes a thread at each step of a short job.
	runtime.GOMAXPROCS(1)
	raiseOwnLimits()
	// These signals are caught rather than ignored, because jobs would inherit an ignored signal.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE, protocol.AbortSignal)
	inherited := os.NewFile(3, "socket")
	listener, err := net.FileListener(inherited)
	if err := errors.Join(err, inherited.Close()); err != nil {
		return err
	}
	children, err := system.AdoptChildren()
	if err != nil {
		return err
	}
	s := &supervisor{
		log:         log,
		children:    children,
		reports:     syncx.NewLatest[protocol.RunReport](),
		lastSIGTERM: syncx.NewLatest[time.Time](),
		sharedDirs:  map[hostDir]bool{},
	}
	events := make(chan event)
	go listen(listener, events)
	s.serve(events, signals)
	// A thread that is stuck in a file system keeps the sockets open after the exit, and a stuck child has copies.
	_ = listener.Close()
	if conn, connected := s.agent.(*net.UnixConn); connected {
		_ = conn.CloseWrite()
	}
	s.removeParentCgroup()
	return nil
}

// removeParentCgroup removes the cgroup above the jobs' if it is empty, and systemd will not do so.
func (s *supervisor) removeParentCgroup() {
	parent := s.parentCgroup
	if s.job != nil || parent == nil || parent.Scoped {
		return
	}
	if slices.ContainsFunc(parent.Children(), func(name string) bool { return name != cgroup.UnbookedName }) {
		return
	}
	// These fail if another supervisor's job has just entered.
	_ = parent.Unbooked().Remove()
	_ = parent.Remove()
}

// serve is the supervisor's main loop. It returns when there is no job, and either no agent or an order to abort.
func (s *supervisor) serve(events <-chan event, signals <-chan os.Signal) {
	aborted, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	s.aborted = aborted
	s.handle(<-events) // The agent that started this process has connected already.
	for s.job != nil || s.agent != nil && aborted.Err() == nil {
		select {
		case e := <-events:
			s.handle(e)
		case received := <-signals:
			switch received {
			case protocol.AbortSignal:
				abort(errShutdown)
			case syscall.SIGTERM:
				s.lastSIGTERM.Set(time.Now())
				if isShuttingDown() {
					abort(errShutdown)
				}
			}
		case <-s.reports.Changed:
			if s.job == nil {
				continue
			}
			report := s.reports.Get()
			// The agent finds the outcome of an abandoned run in its record, and cleans up after it.
			if report.Outcome != nil && s.job.abandoned {
				return
			}
			s.sendReport(report)
			if report.Outcome != nil {
				s.job = nil
			}
		}
	}
}

// listen turns connections and their requests into events. It takes one agent at a time, so that a new agent's first
// report reflects all that the last one asked for.
func listen(listener net.Listener, events chan<- event) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			events <- event{}
			return
		}
		events <- event{conn: conn}
		readRequests(conn, events)
		events <- event{}
		_ = conn.Close()
	}
}

// readRequests returns at the end of the connection, or at a line that is not a request.
func readRequests(conn net.Conn, events chan<- event) {
	in := bufio.NewReader(conn)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		var request Request
		if json.Unmarshal(line, &request) != nil {
			return
		}
		events <- event{request: &request}
	}
}

// handle acts on an event. It ignores a request that is not about the current run.
func (s *supervisor) handle(e event) {
	req := e.request
	switch {
	case req == nil:
		s.agent = e.conn
		if s.job != nil {
			s.reports.Changed.Notify()
		}
	case req.Assign != nil && s.job == nil:
		s.job = s.newJob(req.Assign)
		s.reports.Set(protocol.RunReport{Run: s.job.Run})
		<-s.reports.Changed // The agent does not need this empty report.
		go s.job.run()
	case req.Update != nil && s.job != nil && req.Update.Run == s.job.Run:
		req.Update.Walltime = cmp.Or(req.Update.Walltime, s.job.control.Get().Walltime)
		s.job.replaceSecret(req.Update.NewSecret)
		s.job.control.Set(req.Update.RunControl)
		if req.Update.Stop {
			s.job.stop(nil)
		}
	case req.Evict != nil && s.job != nil && req.Evict.Run == s.job.Run:
		s.job.evict(*req.Evict)
	case req.LocateCgroup != nil && s.job == nil:
		parent, err := s.locateCgroup(req.LocateCgroup)
		// This fails only if the agent has gone.
		_ = json.NewEncoder(s.agent).Encode(locateResponse{parent, model.AsError(err)})
	}
}

func (s *supervisor) newJob(assignment *Assignment) *job {
	j := &job{
		Assignment:     assignment,
		log:            s.log,
		children:       s.children,
		locateCgroup:   s.locateCgroup,
		control:        syncx.NewLatest[protocol.RunControl](),
		reports:        s.reports,
		aborted:        s.aborted,
		memoryWarnings: make(chan struct{}, 1),
		lastSIGTERM:    s.lastSIGTERM,
		tasks:          tasks{started: syncx.NewNotifier(), clients: make(chan *task)},
		sharedDirs:     s.sharedDirs,
	}
	j.stopped, j.stop = context.WithCancelCause(s.aborted)
	return j
}

// locateCgroup returns the cgroup above the jobs'. It needs no lock, because the main loop calls it only while there is
// no job.
func (s *supervisor) locateCgroup(node *NodeConfig) (*cgroup.Group, error) {
	mode := node.Settings.Cgroups
	if mode == s.cgroupMode {
		return s.parentCgroup, nil
	}
	parent, err := cgroup.Locate(mode, node.GroupName)
	s.parentCgroup = parent
	if err != nil {
		return nil, err
	}
	s.cgroupMode = mode
	return parent, nil
}

// sendReport sends a report to the agent, if one is connected.
func (s *supervisor) sendReport(report protocol.RunReport) {
	report.Authority = s.job.currentSecret().Authority
	if s.agent != nil {
		_ = json.NewEncoder(s.agent).Encode(report) // The next agent reads the record.
	}
}
