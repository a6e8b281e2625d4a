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
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/config"
	"purser/core/history"
	"purser/core/link"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
	"purser/core/users"
)

// staleRetries bounds how often a request is prepared afresh because the state moved on.
const staleRetries = 20

type server struct {
	config    *config.Live
	log       *slog.Logger
	store     *store.Store
	history   *history.History
	authority *link.Authority
	users     users.Directory
	agents    *agents
	waiters   waiters
	// address is where the agent on this host can dial the head.
	address string

	wakeScheduler, wakeRouter, wakePeriodic, wakeDigest system.Wake
	policy                                              atomic.Pointer[policy]
	advising                                            advising
	// admitting is shared by first attempts, and held alone by one whose hooks read something that then changed.
	admitting sync.RWMutex
	planning  planning
	// configuring spares concurrent changes of settings from making each other stale.
	configuring sync.Mutex
	backingUp   sync.Mutex
	post        post
	bookkeeper  bookkeeper
	// stop ends the serving.
	stop    context.CancelCauseFunc
	service system.Service
}

// Run serves until ctx ends. Running jobs go on without it.
func Run(ctx context.Context, settings *config.Live, service system.Service, log *slog.Logger) (err error) {
	s := &server{config: settings, log: log, wakeScheduler: system.NewWake(), wakeRouter: system.NewWake(),
		wakePeriodic: system.NewWake(), wakeDigest: system.NewWake(), advising: advising{wake: system.NewWake()},
		service: service, post: post{letters: make(chan letter, mailBacklog)}, planning: planning{probe: make(system.Probe)},
		waiters: waiters{clients: map[model.JobID]*client{}}}
	s.agents = newAgents(s.wakeScheduler)
	dir := settings.Get().HeadDir()
	if err := system.MakeDir(dir, 0o700); err != nil {
		return err
	}
	lock, err := system.Lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if s.store, err = store.Open(dir, log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.store.Close()) }()
	if s.history, err = history.Open(filepath.Join(dir, history.File)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.history.Close()) }()
	if err := s.found(dir); err != nil {
		return err
	}
	signature := s.hooksSignature()
	if err := s.startHooks(); err != nil {
		return err
	}
	defer func() { s.policy.Load().Close() }()
	if len(s.policy.Load().For(hooks.SchedulerEvents...)) > 0 {
		s.advising.published.Store(sched.NewAdvice())
	}
	return s.serve(ctx, signature)
}

// found makes a new cluster if the store is empty.
func (s *server) found(dir string) (err error) {
	isNew := s.store.View().Cluster == ""
	// Job ids would repeat, and new records would replace old ones.
	if newest, err := s.history.Newest(); err != nil {
		return err
	} else if newest > s.store.View().Ended {
		return fmt.Errorf("%s has a history that is newer than its log; bring back a backup with purser restore", dir)
	}
	if isNew && store.IsFounded(dir) {
		return fmt.Errorf("%s held a cluster, and its log is now empty or missing; bring back a backup with purser restore", dir)
	}
	if s.authority, err = link.OpenAuthority(dir, isNew); err != nil {
		return err
	} else if !isNew {
		return store.MarkFounded(dir)
	}
	founding := &state.Init{Cluster: rand.Text(), Name: s.config.Get().Name}
	if os.Getenv("PURSER_SANDBOX") != "" && os.Geteuid() == 0 {
		founding.Roots = []string{"root"}
	}
	if s.config.Get().Dialect == model.OpenPBS {
		founding.Open = new(true)
	}
	if _, err = s.commit(nil, state.Command{Init: founding}); err != nil {
		return err
	}
	return store.MarkFounded(dir)
}

func (s *server) serve(ctx context.Context, hooksSignature string) error {
	tlsSettings, err := s.authority.HeadTLS()
	if err != nil {
		return err
	}
	port, err := net.Listen("tcp", s.config.Get().Server.Listen)
	if err != nil {
		return err
	}
	defer port.Close()
	s.address = dialable(port.Addr().(*net.TCPAddr))
	socket, err := system.Listen(api.Socket(), 0o666)
	if err != nil {
		return err
	}
	s.store.OnCommit(func(touched state.Touched) {
		s.wakeScheduler.Raise()
		s.wakeRouter.Raise()
		s.wakeDigest.Raise()
		s.advising.touch(touched.Jobs)
		s.agents.wake(touched.Nodes)
		s.waiters.stir()
	})
	s.publishDialect()
	s.config.OnReload(func() {
		s.publishDialect()
		s.wakeScheduler.Raise()
		s.advising.wake.Raise()
	})
	s.wakeRouter.Raise()
	for job := range s.store.View().Jobs.Values() {
		if job.Spec.Interactive {
			s.waiters.attend(job.ID, 0, unseenGrace)
		}
	}
	s.bookkeeper.doubtful = s.store.View().Entered
	ctx, s.stop = context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer s.stop(nil)
	workers.Go(func() { s.acceptAgents(ctx, port, tlsSettings) })
	workers.Go(func() { s.watchHooks(ctx, hooksSignature) })
	for _, loop := range []func(context.Context){s.schedule, s.route, s.keepHouse, s.advise, s.digest, s.callPeriodic, s.sendMail} {
		workers.Go(func() { loop(ctx) })
	}
	view := s.store.View()
	s.log.Info("serving", "server", view.Server.Name, "port", port.Addr(), "socket", api.Socket(), "jobs", view.TotalCounts().Total())
	s.service <- s.pulse
	err = errors.Join(api.Serve(ctx, socket, s.routes(s.localCaller), s.log), s.account())
	if errors.Is(context.Cause(ctx), ErrHalted) {
		return errors.Join(ErrHalted, err)
	}
	return err
}

// ErrHalted is what Run returns after qterm.
var ErrHalted = errors.New("stopped by qterm")

// halt stops the head once its answer is on the way.
func (s *server) halt(who caller, _ *struct{}) (done, error) {
	if !who.operator {
		return done{}, who.refuse("stop the server")
	}
	s.log.Info("stopping", "by", who.String())
	// An agent that relays the answer needs a moment too.
	const lastWord = 200 * time.Millisecond
	context.AfterFunc(who.connected, func() { time.AfterFunc(lastWord, func() { s.stop(ErrHalted) }) })
	return done{}, nil
}

func (s *server) publishDialect() {
	if err := api.PublishDialect(s.config.Get().Dialect); err != nil {
		s.log.Warn("cannot tell the commands on this host the dialect", "error", err)
	}
}

func dialable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}).String()
	}
	return address.String()
}

// commit applies one command, and gives its refusal as an error.
func (s *server) commit(blobs model.Blobs, command state.Command) (state.Result, error) {
	results, err := s.store.Commit(blobs, command)
	if err != nil {
		return state.Result{}, err
	}
	if a := command.Attribution; a != nil && results[0].Err == nil {
		s.log.Info("settings changed", "by", a.By, "change", a.What)
	}
	return results[0], results[0].Failure()
}

type preparer func(*store.View) (state.Command, model.Blobs, error)

// commitFresh prepares a command against the latest view, and again if that goes stale.
func (s *server) commitFresh(key state.RequestKey, prepare preparer) (state.Result, error) {
	for range staleRetries {
		if result, err := s.attempt(key, prepare); !model.HasCode(err, model.Stale) {
			return result, err
		}
	}
	return state.Result{}, model.Errorf(model.Unavailable, "the settings keep changing")
}

// attempt gives a repeated request its first result, even if it would now be refused.
func (s *server) attempt(key state.RequestKey, prepare preparer) (state.Result, error) {
	view := s.store.View()
	if result, repeated := view.Receipt(key); repeated {
		return result, nil
	}
	command, blobs, err := prepare(view)
	if err != nil {
		return state.Result{}, err
	}
	command.Key = key
	return s.commit(blobs, command)
}

// commitAdmitted tries once beside other admissions, and after that alone, so that many who want one key of the store each get their turn.
func (s *server) commitAdmitted(key state.RequestKey, prepare preparer) (state.Result, error) {
	s.admitting.RLock()
	result, err := s.attempt(key, prepare)
	if s.admitting.RUnlock(); !model.HasCode(err, model.Stale) {
		return result, err
	}
	s.admitting.Lock()
	defer s.admitting.Unlock()
	return s.commitFresh(key, prepare)
}
