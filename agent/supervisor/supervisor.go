// Package supervisor is the process that owns a job on a node. It outlives its
// agent, enforces the job's limits, and records the job's end on local disk.
package supervisor

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"purser/core/link"
	"purser/core/system"
)

// event is a new connection, a request on it, or its end if both are nil.
type event struct {
	conn    net.Conn
	request *Request
}

type supervisor struct {
	log      *slog.Logger
	children *system.Children
	reports  chan link.RunReport
	agent    net.Conn
	// job is nil while the supervisor is idle.
	job    *job
	latest link.RunReport
}

// Main serves the socket on descriptor 3 until it has neither a job nor an agent.
func Main(socketPath string, log *slog.Logger) error {
	defer os.Remove(socketPath)
	_ = os.WriteFile("/proc/self/comm", []byte("purser-job"), 0) // Otherwise ps shows "exe".
	// Caught and not ignored, because jobs would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	inherited := os.NewFile(3, "socket")
	listener, err := net.FileListener(inherited)
	if err := errors.Join(err, inherited.Close()); err != nil {
		return err
	}
	s := &supervisor{log: log, reports: make(chan link.RunReport)}
	if s.children, err = system.AdoptChildren(); err != nil {
		return err
	}
	events := make(chan event)
	go listen(listener, events)
	for {
		select {
		case e := <-events:
			s.handle(e)
		case s.latest = <-s.reports:
			if s.tell(); s.latest.Outcome != nil {
				if s.job.abandoned {
					return nil
				}
				s.job = nil
			}
		}
		if s.job == nil && s.agent == nil {
			return nil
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
		for in := json.NewDecoder(conn); ; {
			var request Request
			if in.Decode(&request) != nil {
				break
			}
			events <- event{request: &request}
		}
		events <- event{}
		_ = conn.Close()
	}
}

func (s *supervisor) handle(e event) {
	switch {
	case e.request == nil:
		if s.agent = e.conn; s.job != nil {
			s.tell()
		}
	case e.request.Assign != nil && s.job == nil:
		s.job = &job{Assignment: e.request.Assign, log: s.log, children: s.children, reports: s.reports, stop: system.NewWake()}
		s.latest = link.RunReport{Run: s.job.Run}
		go s.job.run()
	case e.request.Stop != nil && s.job != nil && *e.request.Stop == s.job.Run:
		s.job.stop.Raise()
	}
}

func (s *supervisor) tell() {
	if s.agent != nil {
		_ = json.NewEncoder(s.agent).Encode(s.latest) // The next agent reads the record.
	}
}
