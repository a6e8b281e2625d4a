package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"purser/core/admit"
	"purser/core/admit/hooks"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
)

// staleRetries bounds how often a request is prepared afresh because the state moved on.
const staleRetries = 20

// server is one reign of a head as the leader. Nothing in it outlives that.
type server struct {
	*head
	reigning context.Context
	agents   *agents
	waiters  waiters
	// local serves this host's socket, forwarded those of the other heads, relayed those of the agents, and remote the web listeners.
	local, forwarded, relayed, remote http.Handler
	streams                           system.Quota
	lastAudit                         auditCache

	wakeScheduler, wakeRouter, wakePeriodic, wakeDigest, wakeMembers system.Wake
	advising                                                         advising
	wakeBacklog                                                      system.Wake
	admitting                                                        admissionTurns
	scripts                                                          scriptQuota
	planning                                                         planning
	survey                                                           sched.Survey
	nodeCache                                                        admit.NodeCache
	// configuring spares concurrent changes of settings from making each other stale.
	configuring sync.Mutex
	// seating is held while the heads change.
	seating sync.Mutex
	post    post
}

// rule does the leader's work until ctx ends.
func (h *head) rule(ctx context.Context) {
	s := &server{head: h, reigning: ctx, wakeScheduler: system.NewWake(), wakeRouter: system.NewWake(), wakePeriodic: system.NewWake(),
		wakeDigest: system.NewWake(), wakeMembers: system.NewWake(), advising: advising{wake: system.NewWake()},
		post: newPost(), planning: planning{probe: make(system.Probe), nudge: system.NewWake()}, waiters: waiters{clients: map[model.JobID]*client{}}}
	s.agents = newAgents(s.planning.nudge)
	s.wakeBacklog = system.NewWake()
	s.admitting.taken = make(chan struct{}, 1)
	s.scripts.initial = s.store.BlobBytes()
	s.local, s.forwarded, s.relayed, s.remote = s.handler(s.localCaller), s.handler(s.forwardedCaller), s.handler(s.relayedCaller), s.handler(s.webCaller)
	if len(s.policy.Load().For(hooks.SchedulerEvents...)) > 0 {
		s.advising.published.Store(sched.NewAdvice())
	}
	s.store.OnCommit(func(touched state.Touched) {
		if touched.Freed {
			s.wakeScheduler.Raise()
		} else {
			s.planning.nudge.Raise()
		}
		s.wakeRouter.Raise()
		s.wakeDigest.Raise()
		if s.store.View().HasBacklog() {
			s.wakeBacklog.Raise()
		}
		s.advising.touch(touched.Jobs)
		s.agents.wake(touched.Nodes)
		s.agents.wakeSoon(touched.Cleared)
		s.waiters.stir()
	})
	defer s.store.OnCommit(func(state.Touched) {})
	s.wakeRouter.Raise()
	for job := range s.store.View().Jobs.Where(func(spec *model.Spec) bool { return spec.Interactive }) {
		s.waiters.attend(job.ID, 0, unseenGrace)
	}
	s.publishRoster()
	h.reign.Store(s)
	defer h.reign.Store(nil)
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { s.workOffBacklog(ctx) })
	for _, loop := range []func(context.Context){s.schedule, s.route, s.keepHouse, s.advise, s.digest, s.callPeriodic, s.sendMail, s.tendMembers} {
		workers.Go(func() { loop(ctx) })
	}
}

// ErrHalted is in what Run returns if the head is not to be started again.
var ErrHalted = errors.New("stopped")

// halt stops the head once its answer is on the way.
func (s *server) halt(who caller, _ *struct{}) (done, error) {
	if !who.operator {
		return done{}, who.refuse("stop the server")
	}
	s.log.Info("stopping", "by", who.String())
	// An agent that relays the answer needs a moment too.
	const lastWord = 200 * time.Millisecond
	context.AfterFunc(who.connected, func() { time.AfterFunc(lastWord, func() { s.stop(fmt.Errorf("%w by qterm", ErrHalted)) }) })
	return done{}, nil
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
