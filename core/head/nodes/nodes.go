// Package nodes serves the agents' sessions: it takes their reports in, and sends their desired state out.
//
// Package reconcile decides what a report means and what a node should hold. This package does the I/O around it.
// It also enrols hosts, and passes on the files that jobs stage in and out.
package nodes

import (
	"context"
	"errors"
	"log/slog"
	"net"

	"purser/core/config"
	"purser/core/head/commit"
	"purser/core/head/hookset"
	"purser/core/head/nodes/reconcile"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// Deps is what a Server needs.
type Deps struct {
	Config    *config.Live
	Store     *raftlog.Store
	Commit    commit.Committer
	Agents    *Table
	Authority *protocol.Keyring
	Hooks     *hookset.Loader
	Heads     Heads
	Users     *userdb.Directory
	Log       *slog.Logger
	// LocalAddress is where the agent on this host can dial the head.
	LocalAddress string

	// ServeAPI answers the API requests that an agent relays, until its session ends.
	ServeAPI func(session *protocol.Session, host *model.Host)
	// OnScriptStart is called for each job whose script a report shows to have started, before that report is
	// committed.
	OnScriptStart func(*model.Job)
	// OnMeasurement is called after a report with telemetry that the scheduler's policy depends on.
	OnMeasurement func()
	// OnReport is called after each report has been committed and recorded.
	OnReport func()
}

// Heads is what a Server needs to know about the cluster's heads.
type Heads interface {
	// Addresses returns the addresses that agents should dial, with this head's first.
	Addresses(*raftlog.View) []string
	// Dial connects to another head.
	Dial(ctx context.Context, id string, name protocol.Protocol) (net.Conn, error)
}

// Server serves agents for as long as one head leads. Its callbacks must not block.
type Server struct {
	Deps
	losses   reconcile.LossDetector
	failures failureMonitor
}

// NewServer returns a Server.
func NewServer(deps Deps) *Server { return &Server{Deps: deps} }

// Tick must be called once a second, from one goroutine.
func (s *Server) Tick() error {
	s.sendNewSecrets()
	return errors.Join(s.checkConnections(), s.reviewFailures())
}

// checkConnections gives up the nodes that have been away for too long, and forgets the hosts that are no longer
// enrolled.
func (s *Server) checkConnections() error {
	view := s.Store.View()
	s.Agents.prune(func(host string) bool { return view.Hosts.Get(host) != nil })
	lost := s.losses.Tick(view.State, s.Agents.Status)
	if len(lost) == 0 {
		return nil
	}
	var commands []state.Command
	for _, name := range lost {
		s.Log.Warn("node lost; its jobs are requeued or ended", "node", name)
		commands = append(commands, state.Command{Op: &state.NodeLost{Node: name}})
	}
	_, err := s.Store.Commit(nil, commands...)
	return err
}
