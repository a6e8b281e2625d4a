// Package httpapi serves the HTTP API: it has the routes, checks callers' rights and rate limits, and turns the API's
// types into the model's and back.
//
// Every head has a Frontend, which takes requests from the Unix socket, the web listener and other heads. A follower's
// Frontend forwards them to the leader. The leader's passes them to its Server, whose routes are listed in routes.go.
package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"purser/core/admit/hooks"
	"purser/core/api/serving"
	"purser/core/config"
	"purser/core/head/admission"
	"purser/core/head/commit"
	"purser/core/head/hookset"
	"purser/core/head/members"
	"purser/core/head/metrics"
	"purser/core/head/nodes"
	"purser/core/head/scheduling"
	"purser/core/head/sitepolicy"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/platform/syncx"
	"purser/core/protocol"
	"purser/core/store/accounting"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

// HeadDeps is what a Frontend needs from the head.
type HeadDeps struct {
	Config     *config.Live
	Store      *raftlog.Store
	History    *history.History
	Accounting *accounting.Writer
	Recorder   *metrics.Recorder
	Authority  *protocol.Keyring
	Users      *userdb.Directory
	Limiter    *serving.Limiter
	Hooks      *hookset.Loader
	Policy     *sitepolicy.Keeper
	Peers      *members.Peers
	Log        *slog.Logger

	// Environment returns the environment of a job, finished or not.
	Environment func(model.JobID, model.Hash) ([]byte, error)
	// PublishSite tells the commands on this host that the site's defaults have changed.
	PublishSite func()
	// Halt stops the head, as qterm asks.
	Halt func()
	// Leader returns this head's Server, or nil if it does not lead.
	Leader func() *Server
}

// Frontend takes the requests that reach one head, whether or not it leads.
type Frontend struct {
	HeadDeps
	// backupMu is held while a backup is taken.
	backupMu sync.Mutex
}

// NewFrontend returns a Frontend.
func NewFrontend(deps HeadDeps) *Frontend { return &Frontend{HeadDeps: deps} }

// LeaderDeps is what a Server needs from the rest of the leader.
type LeaderDeps struct {
	Commit    commit.Committer
	Admission *admission.Service
	Scheduler *scheduling.Scheduler
	Agents    *nodes.Table
	Nodes     *nodes.Server
	Members   *members.Manager
	// HookRunner returns a runner for the hooks in force.
	HookRunner func() hooks.Runner
}

// Server answers the API's requests for as long as one head leads.
type Server struct {
	*Frontend
	LeaderDeps
	// leadership ends when the head stops leading.
	leadership context.Context

	// These handlers have the same routes, and differ in how they identify the caller. local serves this host's
	// socket, forwarded those of the other heads, relayed those of the agents, and web every head's web listener.
	local, forwarded, relayed, web http.Handler

	changes     broadcast
	interactive interactiveClients
	// streams counts each user's streams of events.
	streams    syncx.Quota
	auditCache auditCache
	// settingsMu keeps concurrent changes of settings from making each other stale.
	settingsMu sync.Mutex
}

// NewServer returns the Server for one period of leadership, which ends with ctx.
func (f *Frontend) NewServer(ctx context.Context, deps LeaderDeps) *Server {
	s := &Server{Frontend: f, LeaderDeps: deps, leadership: ctx}
	s.local = s.newHandler(s.localCaller)
	s.forwarded = s.newHandler(s.forwardedCaller)
	s.relayed = s.newHandler(s.relayedCaller)
	s.web = s.newHandler(s.webCaller)
	// The clients of interactive jobs were waiting on the previous leader, and need time to find this one.
	for job := range s.Store.View().Jobs.Where(func(spec *model.Spec) bool { return spec.Interactive }) {
		s.interactive.expect(job.ID)
	}
	return s
}

// ServeRelayed answers the requests that an agent relays from the commands on its host, until its session ends.
func (s *Server) ServeRelayed(session *protocol.Session, host *model.Host) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		s.relayed.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), relayingPeerKey{}, &session.Peer)))
	}
	// The session's end is logged where it is served.
	_ = serving.Serve(s.leadership, s.Limiter.Relay(session, host.Name, host.Role), http.HandlerFunc(handler), s.Log)
}

// WakeWaiters makes the requests that wait for a job or an event look again. It never blocks.
func (s *Server) WakeWaiters() { s.changes.notify() }
