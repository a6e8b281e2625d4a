package scheduling

import (
	"cmp"
	"context"
	"slices"
	"time"

	"purser/core/head/commit"
	"purser/core/head/hookset"
	"purser/core/head/settings"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const (
	// maxQuickFailures is how many plans in a row may fail before the loop logs that and slows down.
	maxQuickFailures = 100
	// WakeSoon is debounced: after a pass, it takes effect only once debounceFactor times the length of that pass
	// has gone by, or maxDebounce if that is less. Wake, which a commit that frees resources calls, is never
	// delayed.
	debounceFactor = 10
	maxDebounce    = 100 * time.Millisecond
	// maxPostponement is the most seconds to which a postponement by before_run is stretched.
	maxPostponement = 3600
)

// Run makes a plan after every commit, every change of a node or of the policy, and every timer, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	var planner sched.Scheduler
	failures := 0
	for ctx.Err() == nil {
		again, next, err := s.planAndCommit(&planner)
		if err == nil {
			failures = 0
		} else {
			failures++
			s.backOff(ctx, failures, err)
		}
		if again {
			select {
			case <-s.probe:
			default:
			}
			continue
		}
		var due <-chan time.Time
		if next != 0 {
			// The wait is a minute at most, because the wall clock may be set while the timer runs.
			due = time.After(time.Duration(min(next-model.At(time.Now()), 60_000)) * time.Millisecond)
		}
		s.waitForWork(ctx, due, time.Now().Add(min(debounceFactor*s.lastPass, maxDebounce)))
	}
}

// backOff pauses after a plan that failed. A refusal is routine when the state has moved on, so the first ones cost no
// time, but they must not become a busy loop.
func (s *Scheduler) backOff(ctx context.Context, failures int, err error) {
	switch {
	case model.HasCode(err, model.Unavailable) && !s.Store.IsSingleVoter():
		// This head is about to stop leading.
		syncx.Sleep(ctx, 20*time.Millisecond)
	case failures >= maxQuickFailures && ctx.Err() == nil:
		if failures == maxQuickFailures {
			s.Log.Error("the scheduler's decisions cannot be committed", "error", err)
		}
		syncx.Sleep(ctx, time.Second)
	}
}

// waitForWork returns when the next pass is due. A call of WakeSoon takes effect no earlier than notBefore.
func (s *Scheduler) waitForWork(ctx context.Context, due <-chan time.Time, notBefore time.Time) {
	var debounced <-chan time.Time
	for {
		select {
		case <-s.probe:
			continue
		case <-s.wakeSoon:
			// A shorter delay is not worth a timer, which would take at least this long.
			if delay := time.Until(notBefore); delay > 2*time.Millisecond {
				debounced = time.After(delay)
				continue
			}
		case <-debounced:
		case <-s.wake:
		case <-due:
		case <-ctx.Done():
		}
		return
	}
}

// planAndCommit makes one plan and commits it. It tells whether another must follow at once, and otherwise when the
// next is due, or zero. An error means that nothing came of the plan.
func (s *Scheduler) planAndCommit(planner *sched.Scheduler) (again bool, next model.Time, err error) {
	s.planMu.Lock()
	defer s.planMu.Unlock()
	// This plan sees all that has been asked for so far.
	s.wakeSoon.Clear()
	s.wake.Clear()
	commands, next, isFinal := s.plan(planner, s.Store.View())
	if len(commands) == 0 {
		return false, next, nil
	}
	results, err := s.commitInParts(commands)
	refused := slices.DeleteFunc(results, func(r state.Result) bool { return r.Err == nil })
	s.Recorder.Refusals.Add(int64(len(refused)))
	if len(refused) == len(commands) {
		err = refused[0].Err
	}
	return !isFinal || err != nil || len(refused) > 0, next, err
}

// plan returns the commands to commit, and when the next plan is due. What time or the configuration calls for comes
// before a pass of the scheduler. isFinal is true if a further pass would find nothing to do after these commands.
func (s *Scheduler) plan(
	planner *sched.Scheduler, view *raftlog.View,
) (commands []state.Command, next model.Time, isFinal bool) {
	in := s.Inputs(view)
	if renewal := settings.RenewStanding(view.State, in.Now); renewal != nil {
		return []state.Command{{Op: renewal}}, 0, false
	}
	next = view.NextTimer()
	if next != 0 && next <= in.Now {
		return []state.Command{{Op: &state.Tick{}}}, next, false
	}
	if halfLife := int64(in.Policy.FairShare.HalfLife); halfLife != view.UsageHalfLife() {
		return []state.Command{{Op: &state.SetHalfLife{HalfLife: halfLife}}}, next, false
	}
	if update := s.billing.update(view.State, in.Policy); update != nil {
		return []state.Command{{Op: update}}, next, false
	}
	if ends := s.endPostponements(view); len(ends) > 0 {
		return ends, next, false
	}

	began := time.Now()
	plan := planner.Plan(in)
	s.lastPass = time.Since(began)
	s.Recorder.Passes.Observe(s.lastPass.Seconds())
	s.planned.Store(&plan.Planned)
	commands = s.callBeforeRun(view, plan.Commands)
	if next == 0 || plan.Recheck != 0 && plan.Recheck < next {
		next = plan.Recheck
	}
	isNotStart := func(c state.Command) bool { return state.OpOf[state.Start](c) == nil }
	isFinal = plan.Complete && len(commands) == len(plan.Commands) && !slices.ContainsFunc(commands, isNotStart)
	return commands, next, isFinal
}

// endPostponements returns the commands that end the postponements by hooks that are no longer in force. It looks for
// those only after the hooks have changed. It belongs in this loop, so that no such postponement is committed later.
func (s *Scheduler) endPostponements(view *raftlog.View) []state.Command {
	runner := s.HookRunner()
	if runner.Hooks.Version == s.postponersVersion || view.FormatLevel() == state.OldestFormat {
		return nil
	}
	commands := runner.EndPostponements(view.State)
	if len(commands) == 0 {
		s.postponersVersion = runner.Hooks.Version
	}
	return commands
}

// callBeforeRun passes a plan through the before_run hooks. They may cut it short, and do so when their time is up.
func (s *Scheduler) callBeforeRun(view *raftlog.View, commands []state.Command) []state.Command {
	began := time.Now()
	since := cmp.Or(s.postponingSince, began)
	s.postponingSince = time.Time{}
	timeIsUp := func() bool { return time.Since(began) > hookset.TimeSlice }
	runner := s.HookRunner()
	commands = runner.BeforeRun(view.State, model.At(began), commands, timeIsUp)
	if len(commands) == 0 {
		return commands
	}
	if postpone := state.OpOf[state.Postpone](commands[len(commands)-1]); postpone != nil {
		// If postponed jobs came back before the scheduler had got past them all, they would starve those behind.
		s.postponingSince = since
		if runner.Hooks.Version != s.postponersVersion {
			s.postponersVersion = ""
		}
		postpone.Seconds = max(postpone.Seconds, min(int64(time.Since(since).Seconds()), maxPostponement))
	}
	return commands
}

// commitInParts commits a long plan in several entries, so that users' requests can go between them.
func (s *Scheduler) commitInParts(commands []state.Command) ([]state.Result, error) {
	var results []state.Result
	for part := range slices.Chunk(commands, commit.JobsPerCommand) {
		more, err := s.Store.Commit(nil, part...)
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}
