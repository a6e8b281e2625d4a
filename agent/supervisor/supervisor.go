// Package supervisor is the process that owns a job on a node. It outlives its
// agent, enforces the job's limits, and records the job's end on local disk.
package supervisor

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"purser/agent/cgroup"
	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

var errShutdown = blame(model.Lost, errors.New("the node is shutting down"))

// event is a new connection, a request on it, or its end if both are nil.
type event struct {
	conn    net.Conn
	request *Request
}

type supervisor struct {
	log      *slog.Logger
	children *system.Children
	reports  *system.Latest[link.RunReport]
	termed   *system.Latest[time.Time]
	aborted  context.Context
	agent    net.Conn
	// job is nil while the supervisor is idle.
	job *job
	// parent is the cgroup above the jobs', as it was found for a mode.
	parent *cgroup.Group
	mode   string
	// sharedDirs belongs to the present job.
	sharedDirs map[hostDir]bool
}

// Main serves the socket on descriptor 3 until it has neither a job nor an agent.
func Main(socketPath string, log *slog.Logger) error {
	defer os.Remove(socketPath)
	_ = os.WriteFile("/proc/self/comm", []byte("purser-job"), 0) // Otherwise ps shows "exe".
	// With more, the runtime wakes a thread at each step of a short job.
	runtime.GOMAXPROCS(1)
	// InfiniBand needs more locked memory than a daemon is given.
	_ = rlimit{unix.RLIMIT_MEMLOCK, uint64(config.Unlimited), uint64(config.Unlimited)}.apply()
	// Caught and not ignored, because jobs would inherit that.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE, system.AbortSignal)
	inherited := os.NewFile(3, "socket")
	listener, err := net.FileListener(inherited)
	if err := errors.Join(err, inherited.Close()); err != nil {
		return err
	}
	s := &supervisor{log: log, reports: system.NewLatest[link.RunReport](), termed: system.NewLatest[time.Time]()}
	s.sharedDirs = map[hostDir]bool{}
	if s.children, err = system.AdoptChildren(); err != nil {
		return err
	}
	events := make(chan event)
	go listen(listener, events)
	s.serve(events, signals)
	if s.job == nil && s.parent != nil && !s.parent.Scoped && !s.hasOtherJobs() {
		// They stay if a job has just entered them.
		_, _ = s.parent.Unbooked().Remove(), s.parent.Remove()
	}
	return nil
}

func (s *supervisor) hasOtherJobs() bool {
	return slices.ContainsFunc(s.parent.Children(), func(name string) bool { return name != cgroup.UnbookedName })
}

func (s *supervisor) serve(events <-chan event, signals <-chan os.Signal) {
	aborted, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	s.aborted = aborted
	for s.handle(<-events); s.job != nil || s.agent != nil && aborted.Err() == nil; {
		select {
		case e := <-events:
			s.handle(e)
		case received := <-signals:
			switch received {
			case system.AbortSignal:
				abort(errShutdown)
			case syscall.SIGTERM:
				if s.termed.Set(time.Now()); isShuttingDown() {
					abort(errShutdown)
				}
			}
		case <-s.reports.Changed:
			if s.job != nil && s.tell().Outcome != nil {
				if s.job.abandoned {
					return
				}
				s.job = nil
			}
		}
	}
}

// listen takes one agent at a time, so that a new one learns of all that the last one asked for.
func listen(listener net.Listener, events chan<- event) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			events <- event{}
			return
		}
		events <- event{conn: conn}
		for in := bufio.NewReader(conn); ; {
			var request Request
			if line, err := in.ReadBytes('\n'); err != nil || link.Decode(line, &request) != nil {
				break
			}
			events <- event{request: &request}
		}
		events <- event{}
		_ = conn.Close()
	}
}

func (s *supervisor) handle(e event) {
	switch r := e.request; {
	case r == nil:
		if s.agent = e.conn; s.job != nil {
			s.reports.Changed.Raise()
		}
	case r.Assign != nil && s.job == nil:
		s.job = &job{Assignment: r.Assign, log: s.log, children: s.children, locate: s.locate, reports: s.reports, termed: s.termed, aborted: s.aborted,
			wish: system.NewLatest[link.Wish](), tasks: tasks{started: system.NewWake(), clients: make(chan *task)}}
		s.job.sharedDirs = s.sharedDirs
		s.job.warnings = make(chan struct{}, 1)
		s.job.stopped, s.job.stop = context.WithCancelCause(s.aborted)
		s.reports.Set(link.RunReport{Run: s.job.Run})
		<-s.reports.Changed // The agent knows that much.
		go s.job.run()
	case r.Tell != nil && s.job != nil && r.Tell.Run == s.job.Run:
		r.Tell.Walltime = cmp.Or(r.Tell.Walltime, s.job.wish.Get().Walltime)
		if s.job.wish.Set(r.Tell.Wish); r.Tell.Stop {
			s.job.stop(nil)
		}
	case r.Evict != nil && s.job != nil && r.Evict.Run == s.job.Run:
		s.job.evict(*r.Evict)
	case r.Survey != nil && s.job == nil:
		parent, err := s.locate(r.Survey)
		_ = json.NewEncoder(s.agent).Encode(surveyed{parent, model.AsError(err)}) // The agent has gone.
	}
}

// locate is called by the job, or while there is none.
func (s *supervisor) locate(site *Site) (_ *cgroup.Group, err error) {
	if mode := site.Settings.Cgroups; mode != s.mode {
		if s.parent, err = cgroup.Locate(mode, site.GroupName); err == nil {
			s.mode = mode
		}
	}
	return s.parent, err
}

func (s *supervisor) tell() link.RunReport {
	report := s.reports.Get()
	if s.agent != nil {
		_ = json.NewEncoder(s.agent).Encode(report) // The next agent reads the record.
	}
	return report
}
