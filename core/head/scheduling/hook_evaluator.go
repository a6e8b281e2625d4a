package scheduling

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/admit/hooks"
	"purser/core/config"
	"purser/core/head/hookset"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/sched"
	"purser/core/state"
	"purser/lua"
)

const (
	// One step of the evaluator takes up to jobsPerStep jobs, and passes them to the hooks jobsPerCall at a time.
	jobsPerStep = 8000
	jobsPerCall = 1000
	// newJobGrace is how long a new job waits for its priority before it goes ahead without one.
	newJobGrace = 250 * time.Millisecond
	// newHooksGrace is how long new hooks have to evaluate the whole queue before partial results are published.
	newHooksGrace = 2 * time.Second
)

// hookResults is what the hookEvaluator shares with other goroutines.
type hookResults struct {
	wake syncx.Notifier
	// published is the latest results. It is nil if there are no scheduler hooks.
	published atomic.Pointer[sched.HookResults]
	round     atomic.Uint32

	mu sync.Mutex
	// touched is the jobs that have changed since the evaluator's last step. They are collected only if hasHooks.
	touched  []model.JobID
	hasHooks bool
}

func (r *hookResults) addTouched(jobs []model.JobID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasHooks {
		r.touched = append(r.touched, jobs...)
		r.wake.Notify()
	}
}

// takeTouched returns the jobs that have changed, and says whether to go on collecting them.
func (r *hookResults) takeTouched(hasHooks bool) []model.JobID {
	r.mu.Lock()
	defer r.mu.Unlock()
	touched := r.touched
	r.touched = nil
	r.hasHooks = hasHooks
	return touched
}

// hookInputs is what every result depends on. When any of it changes, all results are out of date.
type hookInputs struct {
	hooks     *lua.Hooks
	policy    *config.Scheduler
	revisions state.Revisions
}

// hookEvaluator keeps the results of the scheduler's hooks in step with the waiting jobs. It works in rounds, each of
// which goes through the whole queue, and takes new jobs first.
type hookEvaluator struct {
	scheduler *Scheduler
	// inputs are those with which the latest round began.
	inputs  hookInputs
	results *sched.HookResults
	shared  hooks.SharedResults
	// fresh jobs have no result. stale jobs have one, and are evaluated again when there is time.
	fresh []freshJob
	stale []model.JobID

	roundBegan, roundEnded time.Time
	// publishAfter holds back the partial results of new hooks.
	publishAfter time.Time
	// volatile is true if the results change with time alone, so that rounds must be repeated.
	volatile bool
}

// freshJob is a job that has no result yet, and the time after which it stops waiting for a full one.
type freshJob struct {
	id  model.JobID
	due time.Time
}

// RunHooks evaluates the scheduler's hooks until ctx ends. It runs apart from the passes, which use the latest
// results and never wait for more.
func (s *Scheduler) RunHooks(ctx context.Context) {
	e := hookEvaluator{scheduler: s}
	for ctx.Err() == nil {
		if e.step() {
			continue
		}
		var refresh <-chan time.Time
		if e.volatile {
			refresh = time.After(time.Until(e.refreshAt()))
		}
		select {
		case <-s.hookResults.wake:
		case <-refresh:
		case <-ctx.Done():
		}
	}
}

// refreshAt returns when volatile results are due for a new round. The pause leaves the head idle for most of the
// time, however long the queue is.
func (e *hookEvaluator) refreshAt() time.Time {
	return e.roundEnded.Add(max(hooks.Refresh, 10*e.roundEnded.Sub(e.roundBegan)))
}

// step evaluates one batch of jobs and publishes the results. It tells whether there is more to do.
func (e *hookEvaluator) step() bool {
	s := e.scheduler
	runner := s.HookRunner()
	hasHooks := len(runner.Hooks.For(hooks.SchedulerEvents...)) > 0
	touched := s.hookResults.takeTouched(hasHooks)
	in := s.Inputs(s.Store.View())
	if !hasHooks {
		*e = hookEvaluator{scheduler: s}
		if s.hookResults.published.Swap(nil) != nil {
			s.Wake()
		}
		return false
	}
	inputs := hookInputs{hooks: runner.Hooks, policy: in.Policy, revisions: in.State.Revisions}
	idle := !e.hasWork()
	if e.needsRound(inputs) {
		e.beginRound(in, inputs)
		idle = false
	}
	dropped := e.noteTouched(in, touched)
	runner.Round = s.HookRound()
	runner.Shared = &e.shared
	evaluated := e.evaluateBatch(runner, in)
	if !idle && len(e.stale) == 0 && e.roundEnded.Before(e.roundBegan) {
		e.roundEnded = time.Now()
	}
	more := e.hasWork()
	if (dropped || evaluated || !idle) && (!more || time.Now().After(e.publishAfter)) {
		e.publishAfter = time.Time{}
		s.hookResults.published.Store(e.results.Clone())
		s.Wake()
	}
	return more || inputs != e.inputs
}

func (e *hookEvaluator) hasWork() bool { return len(e.fresh)+len(e.stale) > 0 }

// needsRound tells whether to begin a round. Unless the hooks themselves have changed, a round that is under way ends
// first, so that constant change cannot keep the end of the queue from being evaluated.
func (e *hookEvaluator) needsRound(inputs hookInputs) bool {
	if inputs.hooks != e.inputs.hooks {
		return true
	}
	if len(e.stale) > 0 {
		return false
	}
	return inputs != e.inputs || e.volatile && time.Now().After(e.refreshAt())
}

// beginRound lists every job that could start for evaluation.
func (e *hookEvaluator) beginRound(in sched.Inputs, inputs hookInputs) {
	e.roundBegan = time.Now()
	e.volatile = in.Policy.Weights.DependOnTime() || in.Policy.HelpStarvingJobs
	e.inputs = inputs
	e.fresh = nil
	e.stale = nil
	due := e.roundBegan.Add(newHooksGrace)
	if e.results == nil {
		e.results = sched.NewHookResults()
		e.publishAfter = due
	}
	e.scheduler.hookResults.round.Add(1)
	for job := range in.State.Jobs.Values() {
		if job.Startable() <= 0 {
			continue
		}
		if e.results.Has(job) {
			e.stale = append(e.stale, job.ID)
		} else {
			e.fresh = append(e.fresh, freshJob{id: job.ID, due: due})
		}
	}
}

// noteTouched lists the changed jobs that need a result, and drops the results of those that no longer wait.
// It tells whether it dropped any.
func (e *hookEvaluator) noteTouched(in sched.Inputs, touched []model.JobID) (dropped bool) {
	listed := map[model.JobID]bool{}
	for _, id := range touched {
		job := in.State.Jobs.Get(id)
		if job == nil || job.Startable() == 0 {
			e.results.Drop(id)
			dropped = true
		} else if !e.results.Has(job) && !listed[id] {
			e.fresh = append(e.fresh, freshJob{id: id, due: time.Now().Add(newJobGrace)})
			listed[id] = true
		}
	}
	return dropped
}

// evaluateBatch evaluates fresh jobs if there are any, and otherwise stale ones. Fresh jobs that are overdue only pass
// the node filters, and become stale so that they get the rest later. It tells whether any job was evaluated.
func (e *hookEvaluator) evaluateBatch(runner hooks.Runner, in sched.Inputs) bool {
	if len(e.fresh) == 0 {
		done, evaluated := e.evaluateIDs(runner, in, e.stale[:min(len(e.stale), jobsPerStep)], hooks.SchedulerEvents)
		e.stale = e.stale[done:]
		return evaluated
	}
	events := hooks.SchedulerEvents
	overdue := time.Now().After(e.fresh[0].due)
	if overdue {
		events = []model.Event{model.OnNodeFilter}
	}
	var ids []model.JobID
	for _, job := range e.fresh[:min(len(e.fresh), jobsPerStep)] {
		ids = append(ids, job.id)
	}
	done, evaluated := e.evaluateIDs(runner, in, ids, events)
	e.fresh = e.fresh[done:]
	if overdue {
		e.stale = append(e.stale, ids[:done]...)
	}
	return evaluated
}

// evaluateIDs evaluates those of some jobs that still wait. It returns how many of the ids it has got through, and
// whether any of the jobs still waited.
func (e *hookEvaluator) evaluateIDs(
	runner hooks.Runner, in sched.Inputs, ids []model.JobID, events []model.Event,
) (done int, evaluated bool) {
	var jobs []*model.Job
	var positions []int
	for i, id := range ids {
		if job := in.State.Jobs.Get(id); job != nil && job.Startable() > 0 {
			jobs = append(jobs, job)
			positions = append(positions, i)
		}
	}
	if count := e.evaluateJobs(runner, in, jobs, events); count < len(jobs) {
		return positions[count], true
	}
	return len(ids), len(jobs) > 0
}

// evaluateJobs records the results of one call while the hooks work on the next. It returns how many jobs there was
// time for.
func (e *hookEvaluator) evaluateJobs(
	runner hooks.Runner, in sched.Inputs, jobs []*model.Job, events []model.Event,
) (count int) {
	parts := make(chan []sched.HookResult, 1)
	go func() {
		defer close(parts)
		began := time.Now()
		for len(jobs) > 0 && time.Since(began) < hookset.TimeSlice {
			results, volatile := runner.Evaluate(in, jobs[:min(len(jobs), jobsPerCall)], events...)
			e.volatile = e.volatile || volatile
			jobs = jobs[len(results):]
			parts <- results
		}
	}()
	for results := range parts {
		for _, result := range results {
			e.results.Set(&in, result)
		}
		count += len(results)
	}
	return count
}
