// Package head runs a head: it wires the packages below it together, and starts the leader's work when it is elected.
//
// Every head, leading or not, has these parts (head.go):
//
//   - members knows the other heads and exchanges status with them;
//   - sitepolicy keeps the cluster's policy in force, and publishes the edits of this head's files;
//   - hookset keeps the Lua hooks loaded;
//   - archive writes the history and the accounting files;
//   - httpapi takes requests, and on a follower forwards them to the leader;
//   - dashboard and metrics serve the web.
//
// The leader has these too, made anew for each time that it leads (leader.go):
//
//   - httpapi answers requests, through admission for jobs, bulk for actions on jobs and settings for qmgr;
//   - scheduling decides which jobs start;
//   - nodes has the agents launch them, and commits what the agents report;
//   - asynchooks calls job_end and periodic hooks, and mail sends mail;
//   - members adds and removes heads.
package head

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/config"
	"purser/core/head/archive"
	"purser/core/head/dashboard"
	"purser/core/head/hookset"
	"purser/core/head/httpapi"
	"purser/core/head/members"
	"purser/core/head/metrics"
	"purser/core/head/sitepolicy"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/store/accounting"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

// ErrHalted is wrapped by the error of Run if the head must not be started again.
var ErrHalted = errors.New("stopped")

// head is what a head has whether or not it leads.
type head struct {
	config     *config.Live
	log        *slog.Logger
	store      *raftlog.Store
	history    *history.History
	accounting *accounting.Writer
	recorder   *metrics.Recorder
	authority  *protocol.Keyring
	users      userdb.Directory
	limiter    *serving.Limiter
	hooks      *hookset.Loader
	policy     *sitepolicy.Keeper
	peers      *members.Peers
	archiver   *archive.Archiver
	frontend   *httpapi.Frontend
	site       api.SitePublisher
	// localAddress is where the agent on this host can dial the head.
	localAddress string
	// leader is nil unless this head leads. Read it with currentLeader.
	leader atomic.Pointer[leader]
	// stop makes Run return.
	stop context.CancelCauseFunc
}

// Join makes this host a further head of a cluster. It returns the new head, and the parts of its policy that differ
// from the leader's.
func Join(cfg *config.Config, etc, heads, token string) (self model.Head, differences []string, err error) {
	return members.Join(cfg, etc, heads, token)
}

// Run runs a head until ctx ends. Running jobs go on without it.
func Run(ctx context.Context, cfg *config.Live, service system.Service, log *slog.Logger) (err error) {
	h := &head{config: cfg, log: log, limiter: serving.NewLimiter(cfg)}
	dir := cfg.Get().HeadDir()
	if err := system.MakeDir(dir, 0o700); err != nil {
		return err
	}
	lock, err := system.Lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	self, err := protocol.ReadMember(dir)
	if err != nil {
		return err
	}
	if self.Retired != "" {
		return h.retiredError(self.Retired)
	}
	go system.TuneGC(ctx)

	h.store, err = raftlog.Open(dir, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.store.Close()) }()
	h.history, err = history.Open(filepath.Join(dir, history.File))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.history.Close()) }()
	h.recorder = metrics.NewRecorder(h.history)
	h.store.TimeCommits(h.recorder.Commits.Observe)
	h.accounting, err = accounting.Open(cfg, h.store, h.history, h.recorder.CountEntries)
	if err != nil {
		return err
	}
	if err := h.openMembership(dir, self); err != nil {
		return err
	}
	h.hooks = hookset.New(hookset.Deps{Config: cfg, Users: &h.users, Log: log, OnChange: h.onReload})
	defer h.hooks.Close()
	h.policy, err = sitepolicy.Open(ctx, sitepolicy.Deps{
		Config: cfg,
		Store:  h.store,
		Hooks:  h.hooks,
		Peers:  h.peers,
		Users:  &h.users,
		Log:    log,
	})
	if err != nil {
		return err
	}
	h.archiver = h.newArchiver()
	h.frontend = h.newFrontend()
	return h.serve(ctx, service)
}

func (h *head) newArchiver() *archive.Archiver {
	return archive.New(archive.Deps{
		Config:   h.config,
		Store:    h.store,
		History:  h.history,
		Writer:   h.accounting,
		Recorder: h.recorder,
		Peers:    h.peers,
		Hooks:    h.hooks,
		Log:      h.log,
		Leadership: func() (context.Context, bool) {
			if l := h.currentLeader(); l != nil {
				return l.ctx, true
			}
			return nil, false
		},
	})
}

func (h *head) newFrontend() *httpapi.Frontend {
	return httpapi.NewFrontend(httpapi.HeadDeps{
		Config:      h.config,
		Store:       h.store,
		History:     h.history,
		Accounting:  h.accounting,
		Recorder:    h.recorder,
		Authority:   h.authority,
		Users:       &h.users,
		Limiter:     h.limiter,
		Hooks:       h.hooks,
		Policy:      h.policy,
		Peers:       h.peers,
		Log:         h.log,
		Environment: h.archiver.Environment,
		PublishSite: h.publishSite,
		Halt:        func() { h.stop(fmt.Errorf("%w by qterm", ErrHalted)) },
		Leader: func() *httpapi.Server {
			if l := h.currentLeader(); l != nil {
				return l.api
			}
			return nil
		},
	})
}

// serve opens the head's listeners and runs its loops, until ctx ends or the head is stopped.
func (h *head) serve(ctx context.Context, service system.Service) error {
	cfg := h.config.Get()
	port, err := net.Listen("tcp", cfg.Server.Listen)
	if err != nil {
		return err
	}
	defer port.Close()
	h.localAddress = dialableAddress(port.Addr().(*net.TCPAddr))
	loops := []func(context.Context){h.policy.Run, h.leadWhenElected, h.peers.Run, h.archiver.Run, h.keepSitePublished}
	if cfg.Web.Listen != "" {
		web, err := dashboard.Listen(cfg, h.authority, h.log)
		if err != nil {
			return err
		}
		defer web.Close()
		loops = append(loops, func(ctx context.Context) { web.Serve(ctx, http.HandlerFunc(h.frontend.ServeWeb)) })
	}
	socket, err := system.Listen(api.Socket(), 0o666)
	if err != nil {
		return err
	}
	h.publishSite()
	h.config.OnReload(func() {
		h.publishSite()
		h.onReload()
	})

	// The loops outlast ctx by the time of a handover, because the other heads must still reach this one during that.
	ctx, h.stop = context.WithCancelCause(ctx)
	running, stopLoops := context.WithCancel(h.store.Healthy())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopLoops()
	cancelHandover := context.AfterFunc(ctx, func() {
		if h.currentLeader() != nil {
			h.peers.HandOver("it is stopping")
		}
		stopLoops()
	})
	defer cancelHandover()
	h.peers.ConnectRaft()
	defer h.peers.Close()
	if cfg.Server.IsRehearsal() {
		// A node that joined would run the real cluster's jobs.
		_ = port.Close()
	} else {
		workers.Go(func() { h.servePort(running, port) })
	}
	for _, loop := range loops {
		workers.Go(func() { loop(running) })
	}

	// A lone head reports that it is ready only once it leads.
	for h.store.IsSingleVoter() && h.currentLeader() == nil && running.Err() == nil {
		syncx.Sleep(running, time.Millisecond)
	}
	view := h.store.View()
	h.log.Info("serving",
		"server", view.Server.Name, "port", port.Addr(), "socket", api.Socket(), "jobs", view.TotalCounts().Total())
	service <- h.serviceStatus
	listener := h.limiter.Socket(socket, model.HeadRole)
	serveErr := serving.Serve(running, listener, http.HandlerFunc(h.frontend.ServeLocal), h.log)
	err = errors.Join(serveErr, context.Cause(h.store.Healthy()), h.accounting.Write())
	if cause := context.Cause(ctx); errors.Is(cause, ErrHalted) {
		return errors.Join(cause, err)
	}
	return err
}

// onReload is called when the configuration or the hooks have changed.
func (h *head) onReload() {
	if l := h.currentLeader(); l != nil {
		l.onReload()
	}
}

// publishSite tells the commands on this host what they need to know before their first request.
func (h *head) publishSite() {
	if err := h.site.Publish(h.config.Get().Dialect, h.store.View().Server.QsubArguments); err != nil {
		h.log.Warn("cannot tell the commands on this host the site's dialect and defaults", "error", err)
	}
}

// keepSitePublished calls publishSite each second, because nothing tells a follower that the settings have changed.
func (h *head) keepSitePublished(ctx context.Context) {
	for syncx.Sleep(ctx, time.Second); ctx.Err() == nil; syncx.Sleep(ctx, time.Second) {
		h.publishSite()
	}
}

// dialableAddress returns the address at which this host can reach one of its own listeners.
func dialableAddress(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}).String()
	}
	return address.String()
}
