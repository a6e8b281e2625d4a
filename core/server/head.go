// Package server is the head. It wires the store, the scheduler and the agents
// together, and serves the API.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/api"
	"purser/core/archive"
	"purser/core/config"
	"purser/core/history"
	"purser/core/link"
	"purser/core/model"
	"purser/core/monitor"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
	"purser/core/users"
	"purser/core/web"
)

// head is what a head has whether or not it leads.
type head struct {
	config    *config.Live
	log       *slog.Logger
	store     *store.Store
	history   *history.History
	keeper    *archive.Keeper
	recorder  *monitor.Recorder
	authority *link.Authority
	link      *link.Head
	users     users.Directory
	guard     *api.Guard
	policy    atomic.Pointer[policy]
	roster    roster
	// peers carries requests to the other heads, whose ids stand for host names.
	peers *http.Transport
	// address is where the agent on this host can dial the head.
	address string
	// reign is nil while another head leads, or none.
	reign atomic.Pointer[server]
	// trouble is why the history and the accounting files were last not written.
	trouble   atomic.Pointer[model.Error]
	backingUp sync.Mutex
	// stop ends the serving.
	stop context.CancelCauseFunc
}

// Run serves until ctx ends. Running jobs go on without it.
func Run(ctx context.Context, settings *config.Live, service system.Service, log *slog.Logger) (err error) {
	h, dir := &head{config: settings, log: log, guard: api.NewGuard(settings)}, settings.Get().HeadDir()
	if err := system.MakeDir(dir, 0o700); err != nil {
		return err
	}
	lock, err := system.Lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if h.roster.seat, err = link.ReadSeat(dir); err != nil {
		return err
	} else if why := h.roster.seat.Retired; why != "" {
		return h.retirement(why)
	}
	go system.TendHeap(ctx)
	if h.store, err = store.Open(dir, log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.store.Close()) }()
	if h.history, err = history.Open(filepath.Join(dir, history.File)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.history.Close()) }()
	h.recorder = monitor.NewRecorder(h.history)
	h.store.TimeCommits(h.recorder.Commits.Observe)
	if h.keeper, err = archive.Open(settings, h.store, h.history, h.recorder.Notice); err != nil {
		return err
	}
	if err := h.takeSeat(dir); err != nil {
		return err
	}
	signature := h.hooksSignature()
	if err := h.startHooks(); err != nil {
		return err
	}
	defer func() { h.policy.Load().Close() }()
	return h.serve(ctx, signature, service)
}

// takeSeat learns a lone head's place from its state. One of several has it on disk.
func (h *head) takeSeat(dir string) (err error) {
	seat := &h.roster.seat
	if h.roster.dir, h.roster.heard = dir, map[string]heard{}; h.store.Alone() {
		if err := h.found(dir); err != nil {
			return err
		}
		h.keeper.MakeDo()
		seat.ID, seat.Epoch = h.store.ID, h.store.View().Epoch
	} else if seat.ID != h.store.ID {
		return fmt.Errorf("%s is not that of a head which has joined; run purser join --head again, or move it away", dir)
	} else if h.authority, err = link.OpenAuthority(dir, false); err != nil {
		return err
	}
	h.link, err = h.authority.Head(seat.ID, seat.Epoch)
	return err
}

// found makes a new cluster if the store is empty.
func (h *head) found(dir string) (err error) {
	isNew := h.store.View().Cluster == ""
	// Job ids would repeat, and new records would replace old ones.
	if newest, err := h.history.Newest(); err != nil {
		return err
	} else if newest > h.store.View().Ended {
		return fmt.Errorf("%s has a history that is newer than its log; %s", dir, store.Remedy)
	}
	if isNew && store.IsFounded(dir) {
		return fmt.Errorf("%s held a cluster, and its log is now empty or missing; %s", dir, store.Remedy)
	}
	if h.authority, err = link.OpenAuthority(dir, isNew); err != nil {
		return err
	} else if !isNew {
		return store.MarkFounded(dir)
	}
	founding := &state.Init{Cluster: rand.Text(), Name: h.config.Get().Name}
	if os.Getenv("PURSER_SANDBOX") != "" && os.Geteuid() == 0 {
		founding.Roots = []string{"root"}
	}
	if h.config.Get().Dialect == model.OpenPBS {
		founding.Open = new(true)
	}
	if _, err = h.store.Commit(nil, state.Command{Init: founding}); err != nil {
		return err
	}
	return store.MarkFounded(dir)
}

func (h *head) serve(ctx context.Context, hooksSignature string, service system.Service) error {
	port, err := net.Listen("tcp", h.config.Get().Server.Listen)
	if err != nil {
		return err
	}
	defer port.Close()
	h.address = dialable(port.Addr().(*net.TCPAddr))
	loops := []func(context.Context){h.lead, h.greetAll, h.keepPast}
	if settings := h.config.Get(); settings.Web.Listen != "" {
		site, err := web.Listen(settings, h.authority, h.log)
		if err != nil {
			return err
		}
		defer site.Close()
		loops = append(loops, func(ctx context.Context) { site.Serve(ctx, http.HandlerFunc(h.serveWeb)) })
	}
	socket, err := system.Listen(api.Socket(), 0o666)
	if err != nil {
		return err
	}
	h.publishDialect()
	h.config.OnReload(func() {
		h.publishDialect()
		h.reconsider()
	})
	// The others must still reach this head while it hands over.
	ctx, h.stop = context.WithCancelCause(ctx)
	serving, end := context.WithCancel(h.store.Sound())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer end()
	defer context.AfterFunc(ctx, func() {
		if h.leading() != nil {
			h.handOver("it is stopping")
		}
		end()
	})()
	h.connectPeers()
	defer h.peers.CloseIdleConnections()
	if h.config.Get().Server.IsRehearsal() {
		// A node that joined would run the real cluster's jobs.
		_ = port.Close()
	} else {
		workers.Go(func() { h.accept(serving, port) })
	}
	workers.Go(func() { h.watchHooks(serving, hooksSignature) })
	for _, loop := range loops {
		workers.Go(func() { loop(serving) })
	}
	for h.store.Alone() && h.leading() == nil && serving.Err() == nil {
		system.Pause(serving, time.Millisecond)
	}
	view := h.store.View()
	h.log.Info("serving", "server", view.Server.Name, "port", port.Addr(), "socket", api.Socket(), "jobs", view.TotalCounts().Total())
	service <- h.pulse
	err = errors.Join(api.Serve(serving, h.guard.Socket(socket, model.HeadRole), http.HandlerFunc(h.serveLocal), h.log), context.Cause(h.store.Sound()), h.keeper.Write())
	if cause := context.Cause(ctx); errors.Is(cause, ErrHalted) {
		return errors.Join(cause, err)
	}
	return err
}

// lead rules whenever this head is elected, once it has all the history that a request may need.
func (h *head) lead(ctx context.Context) {
	const patience = 5 * time.Second
	for {
		reign, err := h.store.Lead(ctx)
		if err != nil {
			return
		}
		for since := time.Now(); !h.keeper.Complete() && reign.Err() == nil; system.Pause(reign, 50*time.Millisecond) {
			if time.Since(since) > patience {
				h.handOver("its history has a gap")
				since = time.Now()
			}
		}
		if reign.Err() != nil {
			continue
		} else if !h.store.Alone() {
			h.log.Info("leading", "term", h.store.View().Term)
		}
		if h.rule(reign); ctx.Err() == nil {
			h.log.Warn("no longer leading")
		}
	}
}

// leading is nil unless this head rules.
func (h *head) leading() *server {
	if s := h.reign.Load(); s != nil && s.reigning.Err() == nil {
		return s
	}
	return nil
}

// reconsider is for a change of the configuration or the hooks.
func (h *head) reconsider() {
	if s := h.leading(); s != nil {
		for _, wake := range []system.Wake{s.wakeScheduler, s.advising.wake, s.wakeRouter, s.wakePeriodic, s.wakeDigest} {
			wake.Raise()
		}
		s.agents.wakeAll()
	}
}

func (h *head) publishDialect() {
	if err := api.PublishDialect(h.config.Get().Dialect); err != nil {
		h.log.Warn("cannot tell the commands on this host the dialect", "error", err)
	}
}

func dialable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}).String()
	}
	return address.String()
}
