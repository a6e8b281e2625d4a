package server

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/admit"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
)

const (
	patientFailures = 100
	routeRetry      = 5 * time.Second
	// Until something ends, the scheduler rests after a pass for some times as long as that took.
	restFactor, longestRest = 10, 100 * time.Millisecond
)

// planning is what the scheduler's loop shares with requests.
type planning struct {
	// turn is held from taking a view until its plan is applied, so that no
	// start lands on a reservation, or on a qrun, that it did not see.
	turn     sync.Mutex
	promises atomic.Pointer[sched.Promises]
	// postponingSince is when the present run of plans that each postponed a job began.
	postponingSince time.Time
	probe           system.Probe
	// took is how long the last pass did.
	took time.Duration
	// nudge is for commits that free nothing, and for nodes that come and go, which thousands may do at once.
	nudge system.Wake
}

func (s *server) inputs(view *store.View) sched.Inputs {
	return sched.Inputs{State: view.State, Policy: &s.config.Get().Scheduler, Presence: s.agents.presence(),
		Now: model.At(time.Now()), Promises: model.Or(nil, s.planning.promises.Load()), Advice: s.advising.published.Load()}
}

// schedule plans after every commit, every change of a node or of the policy, and every timer.
func (s *server) schedule(ctx context.Context) {
	var scheduler sched.Scheduler
	failures := 0
	for ctx.Err() == nil {
		again, next, err := s.plan(&scheduler)
		// A refusal is routine when the state has moved on, but must not become a busy loop.
		if failures++; err == nil {
			failures = 0
		} else if model.HasCode(err, model.Unavailable) && !s.store.Alone() {
			system.Pause(ctx, 20*time.Millisecond) // The reign is ending.
		} else if failures >= patientFailures && ctx.Err() == nil {
			if failures == patientFailures {
				s.log.Error("plans are not being applied", "error", err)
			}
			system.Pause(ctx, time.Second)
		}
		if again {
			select {
			case <-s.planning.probe:
			default:
			}
			continue
		}
		var due <-chan time.Time
		if next != 0 {
			// A minute at most, because the wall clock may be set while the timer runs.
			due = time.After(time.Duration(min(next-model.At(time.Now()), 60_000)) * time.Millisecond)
		}
		s.awaitWork(ctx, due, time.Now().Add(min(restFactor*s.planning.took, longestRest)))
	}
}

// awaitWork lets a commit that frees nothing wait until the scheduler has rested.
func (s *server) awaitWork(ctx context.Context, due <-chan time.Time, rested time.Time) {
	var overdue <-chan time.Time
	for {
		select {
		case <-s.planning.probe:
			continue
		case <-s.planning.nudge:
			// A timer would not be quicker than this.
			if rest := time.Until(rested); rest > 2*time.Millisecond {
				overdue = time.After(rest)
				continue
			}
		case <-overdue:
		case <-s.wakeScheduler:
		case <-due:
		case <-ctx.Done():
		}
		return
	}
}

// plan makes and proposes one plan, and tells whether another must follow at once. Its error means that nothing came of it.
func (s *server) plan(scheduler *sched.Scheduler) (again bool, next model.Time, err error) {
	s.planning.turn.Lock()
	defer s.planning.turn.Unlock()
	// This plan sees all that has been asked for so far.
	s.planning.nudge.Lower()
	s.wakeScheduler.Lower()
	view := s.store.View()
	in := s.inputs(view)
	var commands []state.Command
	var isWhole bool
	if renewal := renewStanding(view, in.Now); renewal != nil {
		commands = []state.Command{{Configure: renewal}}
	} else if next = in.State.NextTimer(); next != 0 && next <= in.Now {
		commands = []state.Command{{Tick: &state.Tick{}}}
	} else if halfLife := int64(in.Policy.FairShare.HalfLife); halfLife != in.State.UsageHalfLife() {
		commands = []state.Command{{Decay: &state.Decay{HalfLife: halfLife}}}
	} else {
		began := time.Now()
		plan := scheduler.Plan(in)
		s.planning.took = time.Since(began)
		s.recorder.Passes.Observe(s.planning.took.Seconds())
		s.planning.promises.Store(&plan.Promises)
		if commands = s.beforeRun(view, plan.Commands); next == 0 || plan.Review != 0 && plan.Review < next {
			next = plan.Review
		}
		isWhole = plan.Whole && len(commands) == len(plan.Commands) && !slices.ContainsFunc(commands, func(c state.Command) bool { return c.Start == nil })
	}
	if len(commands) == 0 {
		return false, next, nil
	}
	results, err := s.commitInParts(commands)
	refused := slices.DeleteFunc(results, func(r state.Result) bool { return r.Err == nil })
	if s.recorder.Refusals.Add(int64(len(refused))); len(refused) == len(commands) {
		err = refused[0].Err
	}
	return !isWhole || err != nil || len(refused) > 0, next, err
}

// commitInParts lets users' requests go between the starts of a long plan.
func (s *server) commitInParts(commands []state.Command) (results []state.Result, err error) {
	for part := range slices.Chunk(commands, jobsPerCommand) {
		more, err := s.store.Commit(nil, part...)
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

// route passes jobs on from routing queues. The jobs of a shape go in order, so one that stays ends the work on it.
func (s *server) route(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-s.wakeRouter:
		case <-retry:
		case <-ctx.Done():
			return
		}
		view := s.store.View()
		if !admit.HasJobsToRoute(view.State) {
			continue
		}
		// A job may stay only because a look-up or a hook's worker has failed, and no commit tells when those are back.
		retry = time.After(routeRetry)
		began := time.Now()
		if err := s.routeFirsts(view); err != nil && ctx.Err() == nil {
			s.log.Error("jobs cannot be routed", "error", err)
		}
		// Jobs that stay are tried after every commit, which must not keep the hooks busy.
		if view == s.store.View() {
			system.Pause(ctx, 10*time.Since(began))
		}
	}
}

func (s *server) routeFirsts(view *store.View) error {
	commands, blobs := s.gate(view).RouteFirsts(s.ownerOf)
	if len(commands) == 0 {
		return nil
	}
	_, err := s.store.Commit(blobs, commands...)
	return err
}
