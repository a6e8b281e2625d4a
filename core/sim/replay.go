package sim

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"purser/core/admit"
	"purser/core/admit/hooks"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
	"purser/lua"
)

// maxIdleSeconds is how long the replay waits, on an idle cluster, for a hook or timer to let the remaining jobs
// start.
const maxIdleSeconds = 14 * model.Day

// Policy is the contents of one configuration directory.
type Policy struct {
	Name      string
	Dialect   model.Dialect
	Scheduler config.Scheduler
	Limits    config.Limits
	Hooks     model.HookSet
}

// Options says which policy to replay, and on which cluster.
type Options struct {
	Policy
	Site Site
	// Step is the minimum number of seconds between two scheduling passes when only time has changed.
	Step int64
	// Progress counts the jobs that have an outcome. It may be nil.
	Progress *atomic.Int64
}

// head is a simulated head. At each instant of virtual time it does, one after another, what the loops of a real
// head do concurrently.
type head struct {
	*Options
	workload *Workload
	config   config.Config
	state    *state.State
	now      model.Time
	blobs    model.Blobs
	groups   map[string][]string

	hookRunner  hooks.Runner
	feasibility sched.FeasibilityCache
	nodeCache   admit.NodeCache
	scheduler   sched.Scheduler
	planned     sched.PlannedStarts
	hookCache
	// changed is true if a command calls for another scheduling pass.
	changed bool
	// nextPass is when a pass is due even if nothing changes, or zero for never.
	nextPass model.Time
	// periodic maps the number of each periodic hook to the time at which it is next due.
	periodic map[int]model.Time

	// arrived counts the jobs that have been submitted.
	arrived int
	ends    runEndHeap
	// lastActivity is the latest known time at which a job arrives, ends or becomes able to start. maxIdleSeconds
	// counts from it.
	lastActivity model.Time
	recorder
}

// Replay runs a workload until no job is left that could start.
func Replay(w *Workload, opts Options) (*Result, error) {
	load := lua.Load{Set: opts.Hooks, Limits: opts.Limits.HookLimits(false), Simulated: true}
	loaded, err := lua.Open(load, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer loaded.Close()
	h := newHead(w, &opts, loaded)
	if err := h.initState(); err != nil {
		return nil, err
	}
	for {
		if err := h.processDueEvents(); err != nil {
			return nil, fmt.Errorf("at %s: %w", h.now, err)
		}
		next, more := h.nextEvent()
		if !more {
			return h.result(), nil
		}
		h.now = next
	}
}

func newHead(w *Workload, opts *Options, loaded *lua.Hooks) *head {
	h := &head{
		Options:  opts,
		workload: w,
		config:   config.Config{Dialect: opts.Dialect, Scheduler: opts.Scheduler, Limits: opts.Limits},
		state:    state.New(),
		now:      w.Now,
		blobs:    model.Blobs{},
		groups:   groupsByUser(w),
		periodic: map[int]model.Time{},
		recorder: newRecorder(w),
	}
	if h.now == 0 && len(w.Jobs) > 0 {
		h.now = w.Jobs[0].Submitted
	}
	// Past jobs may have asked for these resources on a server where they had no effect.
	ignored := &h.config.Scheduler.IgnoredResources
	*ignored = append(slices.Clip(*ignored), "other")
	if len(opts.Scheduler.QoS) == 0 {
		*ignored = append(*ignored, resource.QoS)
	}
	// No node reports its load or its free memory.
	h.config.Scheduler.Availability = config.DefaultScheduler().Availability
	h.hookRunner = hooks.Runner{Hooks: loaded, Shared: &hooks.SharedResults{}, Lookups: hooks.Lookups{
		Dialect:     opts.Dialect,
		Groups:      func(user, _ string) ([]string, error) { return h.groupsOf(user), nil },
		Environment: func(_ model.JobID, hash model.Hash) ([]byte, error) { return h.blobs[hash], nil },
		NodeStatus:  func(node string) (bool, *model.Telemetry) { return h.isUp(node), nil },
	}}
	if len(loaded.For(hooks.SchedulerEvents...)) > 0 {
		h.hookResults = sched.NewHookResults()
		h.resultsByJob = map[model.JobID]sched.HookResult{}
	}
	for _, number := range loaded.For(model.OnPeriodic) {
		h.periodic[number] = h.now
	}
	return h
}

func (h *head) isUp(node string) bool { return !h.Site.Down[node] }

func (h *head) inputs() sched.Inputs {
	return sched.Inputs{
		State:       h.state,
		Policy:      &h.config.Scheduler,
		Liveness:    sched.Liveness{Up: h.isUp},
		Now:         h.now,
		Planned:     h.planned,
		HookResults: h.hookResults,
	}
}

func (h *head) admitter() admit.Admitter {
	return admit.Admitter{
		State:       h.state,
		Config:      &h.config,
		Runner:      h.hookRunner,
		Now:         h.now,
		Feasibility: &h.feasibility,
		Nodes:       &h.nodeCache,
	}
}

// Commit applies a command, at the current virtual time unless it has a time of its own.
func (h *head) Commit(command state.Command) (state.Result, error) {
	command.At = cmp.Or(command.At, h.now)
	result := h.state.Apply(command)
	h.changed = true
	if h.hookResults != nil {
		h.changedJobs = append(h.changedJobs, result.Jobs...)
	}
	return result, result.Failure()
}

// commitUnchecked commits a command that the state machine cannot refuse.
func (h *head) commitUnchecked(command state.Command) { _, _ = h.Commit(command) }

// processDueEvents handles the ends, submissions and periodic hooks that are due now, and then schedules until
// nothing more changes.
func (h *head) processDueEvents() error {
	h.endRuns()
	h.archiveFinished()
	for h.arrived < len(h.workload.Jobs) && h.workload.Jobs[h.arrived].Submitted <= h.now {
		h.submit(h.arrived)
		h.arrived++
	}
	h.callPeriodic()
	// Each pass starts, postpones or ends a job, so the limit is reached only if the policy makes jobs preempt each
	// other forever.
	for passes := 0; h.changed || h.isDue(h.nextPass) || h.isDue(h.state.NextTimer()); passes++ {
		if passes > 100+10*len(h.jobResults) {
			return fmt.Errorf("the scheduler keeps changing its plan under %s", h.Name)
		}
		if err := h.schedule(); err != nil {
			return err
		}
	}
	h.sample(h.now, h.state)
	return nil
}

// isDue reports whether a time has come. Zero means never.
func (h *head) isDue(at model.Time) bool { return at != 0 && at <= h.now }

// submit submits the workload's job at index. If it is refused, the reason is recorded.
func (h *head) submit(index int) {
	err := h.admitJob(index)
	h.lastActivity = max(h.lastActivity, h.now)
	if model.HasCode(err, model.Rejected) {
		h.markNotRun(index, "rejected by a hook: "+err.Error())
	} else if err != nil {
		h.markNotRun(index, "refused: "+err.Error())
	}
}

// admitJob passes the workload's job at index through admission, and commits it.
func (h *head) admitJob(index int) error {
	job := &h.workload.Jobs[index]
	requester := admit.Requester{Identity: h.identity(job.User, job.Group, job.Host)}
	command, blobs, err := h.admitter().Admit(requester, job.submission())
	if err != nil {
		return err
	}
	maps.Copy(h.blobs, blobs)
	return h.commitSubmit(index, command)
}

// commitSubmit commits a submission, and remembers that the new job is the workload's job at index.
func (h *head) commitSubmit(index int, submit state.Command) error {
	result, err := h.Commit(submit)
	if err != nil {
		return err
	}
	h.bySeq[result.Job.Seq] = index
	return nil
}

// schedule makes one scheduling pass and applies its plan.
func (h *head) schedule() error {
	if h.isDue(h.state.NextTimer()) {
		h.commitUnchecked(state.Command{Op: &state.Tick{}})
		h.stopAndFreezeRuns()
	}
	h.archiveFinished()
	h.route()
	h.evaluateSchedulerHooks()
	plan := h.scheduler.Plan(h.inputs())
	h.planned = plan.Planned
	h.nextPass = h.nextPassAfter(plan)
	commands := h.hookRunner.BeforeRun(h.state, h.now, plan.Commands, func() bool { return false })
	onlyStarts := true
	for i, command := range commands {
		// The plan was made from the latest state, so a command can fail only because of an earlier one in the same
		// plan.
		_, err := h.Commit(command)
		if err != nil && i == 0 {
			return fmt.Errorf("the scheduler's plan was refused: %w", err)
		}
		if err != nil || state.OpOf[state.Start](command) == nil {
			onlyStarts = false
		}
	}
	if !onlyStarts {
		h.stopAndFreezeRuns()
	}
	begun := h.trackStarts()
	// A complete plan that only started jobs needs no further pass, unless the starts let other jobs move.
	isComplete := plan.Complete && len(commands) >= len(plan.Commands)
	h.changed = !onlyStarts || !isComplete || begun || len(commands) > 0 && admit.HasJobsToRoute(h.state)
	return nil
}

// nextPassAfter returns when the next pass is due if only time passes, or zero if none is.
func (h *head) nextPassAfter(plan sched.Plan) model.Time {
	switch {
	case h.volatile && len(h.resultsByJob) > 0:
		return h.now.Plus(h.Step)
	case plan.Recheck == 0:
		return 0
	}
	return max(plan.Recheck, h.now.Plus(h.Step))
}

// route moves jobs out of routing queues until no more can move.
func (h *head) route() {
	for moved := true; moved && admit.HasJobsToRoute(h.state); {
		commands, blobs := h.admitter().RouteWaitingJobs(h.ownerOf)
		maps.Copy(h.blobs, blobs)
		moved = false
		for _, command := range commands {
			_, err := h.Commit(command)
			moved = moved || err == nil
		}
	}
}

// nextEvent returns the next time at which anything is due. more is false if the replay is over.
func (h *head) nextEvent() (at model.Time, more bool) {
	soonest := func(other model.Time) {
		if other != 0 && (at == 0 || other < at) {
			at = other
		}
	}
	if h.arrived < len(h.workload.Jobs) {
		soonest(h.workload.Jobs[h.arrived].Submitted)
	}
	soonest(h.nextEnd())
	isBusy := at != 0
	soonest(h.nextPass)
	soonest(h.state.NextTimer())
	for _, due := range h.periodic {
		soonest(due)
	}
	if isBusy {
		return at, true
	}
	// Nothing runs or is still to come, so only a timer or a hook could let a waiting job start.
	hasJobs := h.state.TotalCounts().Total() > 0
	return at, at != 0 && hasJobs && at <= h.lastActivity.Plus(maxIdleSeconds)
}
