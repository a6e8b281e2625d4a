// Package asynchooks calls the hooks that no request or plan waits for, which are job_end and periodic.
package asynchooks

import (
	"context"
	"log/slog"
	"time"

	"purser/core/admit"
	"purser/core/admit/hooks"
	"purser/core/head/commit"
	"purser/core/head/hookset"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/state"
	"purser/core/store/raftlog"
	"purser/lua"
)

// Deps is what a Caller needs.
type Deps struct {
	Store  *raftlog.Store
	Commit commit.Committer
	Hooks  *hookset.Loader
	Log    *slog.Logger
	// HookRunner returns a runner for the hooks in force.
	HookRunner func() hooks.Runner
	// PeriodicHost carries out what periodic hooks ask for.
	PeriodicHost admit.PeriodicHost
}

// Caller calls job_end and periodic hooks for as long as one head leads.
type Caller struct {
	Deps
	wakeJobEnd   syncx.Notifier
	wakePeriodic syncx.Notifier
}

// NewCaller returns a Caller that does nothing until RunJobEnd and RunPeriodic are called.
func NewCaller(deps Deps) *Caller {
	return &Caller{Deps: deps, wakeJobEnd: syncx.NewNotifier(), wakePeriodic: syncx.NewNotifier()}
}

// OnCommit tells the Caller that a job may have ended. It never blocks.
func (c *Caller) OnCommit() { c.wakeJobEnd.Notify() }

// OnReload tells the Caller that the hooks or the configuration have changed. It never blocks.
func (c *Caller) OnReload() {
	c.wakePeriodic.Notify()
	c.wakeJobEnd.Notify()
}

// RunJobEnd calls job_end for each finished job, in the order in which they ended, until ctx ends.
func (c *Caller) RunJobEnd(ctx context.Context) {
	for ctx.Err() == nil {
		runner := c.HookRunner()
		view := c.Store.View()
		if len(runner.Hooks.For(model.OnJobEnd)) == 0 || view.EndHooksDone == view.Ended {
			select {
			case <-c.wakeJobEnd:
			case <-ctx.Done():
			}
			continue
		}
		if err := c.callJobEnd(runner, view); err != nil && ctx.Err() == nil {
			c.Log.Error("job_end hook's store writes may not have been committed", "error", err)
			syncx.Sleep(ctx, time.Second)
		}
	}
}

// callJobEnd calls job_end for the next few jobs. One command records both that it was called and what it wrote to
// the hooks' store, so those writes take effect once.
func (c *Caller) callJobEnd(runner hooks.Runner, view *raftlog.View) error {
	const maxWrites = 200
	hookContext := runner.NewContext(view.State, model.At(time.Now()))
	through := view.EndHooksDone
	began := time.Now()
	for through < view.Ended && time.Since(began) < hookset.TimeSlice && len(hookContext.Txn.Writes) < maxWrites {
		through++
		if through > c.Hooks.Current().EndedWithoutHook {
			runner.JobEnd(hookContext, through)
		}
	}
	// The drains go first, so that a crash cannot lose them. One is refused if the node has changed meanwhile.
	if drains := hookContext.DrainCommands(); len(drains) > 0 {
		if _, err := c.Store.Commit(nil, drains...); err != nil {
			return err
		}
	}
	done := &state.JobEndHooksDone{Through: through}
	_, err := c.Commit.One(nil, state.Command{Op: done, Txn: hookContext.WithoutTracking()})
	if model.HasCode(err, model.TooLarge) {
		// The jobs must not stay in the state for ever because the hooks' store is full.
		_ = c.Commit.Op(done)
	}
	return err
}

// RunPeriodic calls each periodic handler when it is loaded, and then at its own interval, until ctx ends.
func (c *Caller) RunPeriodic(ctx context.Context) {
	var clock lua.Clock
	defer clock.Stop()
	for ctx.Err() == nil {
		runner := c.HookRunner()
		next := clock.Tick(runner.Hooks, model.OnPeriodic, func(handler int) {
			err := admit.CallPeriodic(c.PeriodicHost, runner, handler, model.At(time.Now()))
			if err != nil {
				c.Log.Error("periodic hook's store writes or drains were not committed",
					"place", runner.Hooks.Handlers[handler].Source, "error", err)
			}
		})
		select {
		case <-c.wakePeriodic:
		case <-next:
		case <-ctx.Done():
		}
	}
}
