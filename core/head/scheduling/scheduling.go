// Package scheduling runs the scheduler and its hooks on the leader, and commits the plans.
//
// Package sched makes a plan from a view of the state, and does no I/O. This package decides when to make one. It also
// commits the commands that only the passing of time calls for.
package scheduling

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/admit/hooks"
	"purser/core/config"
	"purser/core/head/commit"
	"purser/core/head/hookset"
	"purser/core/head/metrics"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// Deps is what a Scheduler needs.
type Deps struct {
	Config   *config.Live
	Store    *raftlog.Store
	Commit   commit.Committer
	Hooks    *hookset.Loader
	Recorder *metrics.Recorder
	Log      *slog.Logger
	// Liveness returns which nodes are up.
	Liveness func() sched.Liveness
	// HookRunner returns a runner for the hooks in force.
	HookRunner func() hooks.Runner
}

// Scheduler schedules for as long as one head leads. It is safe for concurrent use.
type Scheduler struct {
	Deps
	// wake asks for a pass at once. wakeSoon asks for one that may be delayed; see debounceFactor.
	wake, wakeSoon syncx.Notifier
	wakeBacklog    syncx.Notifier
	probe          syncx.Probe
	planned        atomic.Pointer[sched.PlannedStarts]
	hookResults    hookResults

	// planMu is held from taking a view until its plan is applied, so that no start lands on a reservation, or on a
	// job forced by qrun, that the plan did not see.
	planMu sync.Mutex

	// Only the goroutine of Run uses the fields below.

	// lastPass is how long the last pass took.
	lastPass time.Duration
	billing  billingCopy
	// postponingSince is when the present series of plans began in which before_run postponed a job each time.
	postponingSince time.Time
	// postponersVersion is the version of the hooks for which the last postponements by other hooks were ended.
	postponersVersion string
}

// New returns a Scheduler that does nothing until Run, RunHooks and RunBacklog are called.
func New(deps Deps) *Scheduler {
	s := &Scheduler{
		Deps:        deps,
		wake:        syncx.NewNotifier(),
		wakeSoon:    syncx.NewNotifier(),
		wakeBacklog: syncx.NewNotifier(),
		probe:       make(syncx.Probe),
		hookResults: hookResults{wake: syncx.NewNotifier()},
	}
	if deps.Hooks.Current().Handles(hooks.SchedulerEvents...) {
		// Empty results make the first pass wait for the hooks, instead of running as if there were none.
		s.hookResults.published.Store(sched.NewHookResults())
	}
	return s
}

// Wake asks for a pass at once. It never blocks.
func (s *Scheduler) Wake() { s.wake.Notify() }

// WakeSoon asks for a pass with low priority: the pass may be delayed briefly, so that many calls share it. It is
// for commits that free nothing, and for nodes that come and go, which thousands may do at once. It never blocks.
func (s *Scheduler) WakeSoon() { s.wakeSoon.Notify() }

// OnCommit tells the Scheduler what a commit has changed. It never blocks.
func (s *Scheduler) OnCommit(touched state.Touched) {
	if touched.Freed {
		s.Wake()
	} else {
		s.WakeSoon()
	}
	if s.Store.View().HasBacklog() {
		s.wakeBacklog.Notify()
	}
	s.hookResults.addTouched(touched.Jobs)
}

// OnReload tells the Scheduler that the hooks or the configuration have changed. It never blocks.
func (s *Scheduler) OnReload() {
	s.Wake()
	s.hookResults.wake.Notify()
}

// Pause waits until the present plan has been applied, and holds back the next until resume is called.
func (s *Scheduler) Pause() (resume func()) {
	s.planMu.Lock()
	return s.planMu.Unlock
}

// Ping returns once the loop of Run has shown that it does not hang, or when ctx ends.
func (s *Scheduler) Ping(ctx context.Context) { s.probe.Ping(ctx) }

// PlannedStarts returns when the last plan expects waiting jobs to start.
func (s *Scheduler) PlannedStarts() sched.PlannedStarts {
	return model.WithDefault(nil, s.planned.Load())
}

// HookRound returns how often the scheduler's hooks have begun to evaluate the whole queue.
func (s *Scheduler) HookRound() uint32 { return s.hookResults.round.Load() }

// Inputs returns all that package sched needs to plan, or to explain, from a view.
func (s *Scheduler) Inputs(view *raftlog.View) sched.Inputs {
	return sched.Inputs{
		State:       view.State,
		Policy:      &s.Config.Get().Scheduler,
		Liveness:    s.Liveness(),
		Now:         model.At(time.Now()),
		Planned:     s.PlannedStarts(),
		HookResults: s.hookResults.published.Load(),
	}
}

// RunBacklog commits one Tick after another while the state has work left from an earlier command, until ctx ends.
func (s *Scheduler) RunBacklog(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wakeBacklog:
			// The commit wakes this loop again if work is left. After a failure, the timer in Run takes over.
			_ = s.Commit.Op(&state.Tick{})
		}
	}
}

// DropDecayedUsage makes the state forget the fair share usage that has decayed to almost nothing.
func (s *Scheduler) DropDecayedUsage() error {
	view := s.Store.View()
	if view.Meters.Len() == 0 {
		return nil
	}
	return s.Commit.Op(&state.SetHalfLife{HalfLife: view.HalfLife})
}
