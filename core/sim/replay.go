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
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
	"purser/lua"
)

// patience is the seconds for which an idle cluster waits for hooks to let the last jobs start.
const patience = 14 * model.Day

// Policy is a configuration directory.
type Policy struct {
	Name      string
	Dialect   model.Dialect
	Scheduler config.Scheduler
	Limits    config.Limits
	Hooks     model.HookSet
}

// Trial is one policy on one cluster.
type Trial struct {
	Policy
	Site Site
	// Step is the least seconds between two passes that only the passing of time calls for.
	Step int64
	// Progress, if set, counts the jobs that are done with.
	Progress *atomic.Int64
}

// head does in turn, at each instant, what the loops of a real one do at once.
type head struct {
	*Trial
	workload *Workload
	config   config.Config
	state    *state.State
	now      model.Time
	blobs    model.Blobs
	groups   map[string][]string

	advisor   hooks.Advisor
	survey    sched.Survey
	nodeCache admit.NodeCache
	scheduler sched.Scheduler
	promises  sched.Promises
	counsellor
	// changed is true from a command until the next plan, which is otherwise due at review.
	changed bool
	review  model.Time
	// periodic is when each of those handlers is due.
	periodic map[int]model.Time

	// arrived counts the jobs that have been submitted.
	arrived int
	ends    ends
	// lastHope is the last moment at which a job was known to come, start or end.
	lastHope model.Time
	journal
}

// Replay runs a workload until no job is left that could start.
func Replay(w *Workload, t Trial) (*Result, error) {
	loaded, err := lua.Open(lua.Load{Set: t.Hooks, Limits: t.Limits.HookLimits(false), Simulated: true}, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer loaded.Close()
	h := newHead(w, &t, loaded)
	if err := h.found(); err != nil {
		return nil, err
	}
	for more := true; more; h.now, more = h.next() {
		if err := h.instant(); err != nil {
			return nil, fmt.Errorf("at %s: %w", h.now, err)
		}
	}
	return h.result(), nil
}

func newHead(w *Workload, t *Trial, loaded *lua.Hooks) *head {
	h := &head{Trial: t, workload: w,
		config: config.Config{Dialect: t.Dialect, Scheduler: t.Scheduler, Limits: t.Limits},
		state:  state.New(), now: w.Now,
		blobs: model.Blobs{}, groups: groupsOf(w), periodic: map[int]model.Time{}, journal: newJournal(w)}
	if h.now == 0 && len(w.Jobs) > 0 {
		h.now = w.Jobs[0].Submitted
	}
	// Past jobs may have named these where they had no effect.
	ignored := &h.config.Scheduler.IgnoredResources
	*ignored = append(slices.Clip(*ignored), "other")
	if len(t.Scheduler.QoS) == 0 {
		*ignored = append(*ignored, resource.QoS)
	}
	// No node reports its load or its free memory.
	h.config.Scheduler.Availability = config.DefaultScheduler().Availability
	h.advisor = hooks.Advisor{Hooks: loaded, Shared: &hooks.SharedAdvice{}, Outside: hooks.Outside{
		Dialect:     t.Dialect,
		Groups:      func(user string) ([]string, error) { return h.groupsOf(user), nil },
		Environment: func(_ model.JobID, hash model.Hash) ([]byte, error) { return h.blobs[hash], nil },
		Sighting:    func(node string) (bool, *model.Telemetry) { return h.isUp(node), nil },
	}}
	if len(loaded.For(hooks.SchedulerEvents...)) > 0 {
		h.advice, h.counsels = sched.NewAdvice(), map[model.JobID]sched.Counsel{}
	}
	for _, number := range loaded.For(model.OnPeriodic) {
		h.periodic[number] = h.now
	}
	return h
}

func (h *head) isUp(node string) bool { return !h.Site.Down[node] }

func (h *head) inputs() sched.Inputs {
	return sched.Inputs{State: h.state, Policy: &h.config.Scheduler, Presence: sched.Presence{Up: h.isUp}, Now: h.now, Promises: h.promises, Advice: h.advice}
}

func (h *head) gate() admit.Gate {
	return admit.Gate{State: h.state, Config: &h.config, Advisor: h.advisor, Now: h.now, Survey: &h.survey,
		Nodes: &h.nodeCache}
}

// Commit applies a command now.
func (h *head) Commit(command state.Command) (state.Result, error) {
	command.At = cmp.Or(command.At, h.now)
	result := h.state.Apply(command)
	if h.changed = true; h.advice != nil {
		h.touched = append(h.touched, result.Jobs...)
	}
	return result, result.Failure()
}

// tell is for commands that cannot be refused.
func (h *head) tell(command state.Command) { _, _ = h.Commit(command) }

// instant lets all that is due happen before the scheduler has its say.
func (h *head) instant() error {
	h.endRuns()
	h.digest()
	for ; h.arrived < len(h.workload.Jobs) && h.workload.Jobs[h.arrived].Submitted <= h.now; h.arrived++ {
		h.submit(h.arrived)
	}
	h.callPeriodic()
	// Each round starts, postpones or ends a job, unless the policy makes jobs preempt each other without end.
	for rounds := 0; h.changed || h.isDue(h.review) || h.isDue(h.state.NextTimer()); rounds++ {
		if rounds > 100+10*len(h.fates) {
			return fmt.Errorf("the scheduler does not come to rest under %s", h.Name)
		} else if err := h.round(); err != nil {
			return err
		}
	}
	h.sample(h.now, h.state)
	return nil
}

func (h *head) isDue(at model.Time) bool { return at != 0 && at <= h.now }

func (h *head) submit(index int) {
	job := &h.workload.Jobs[index]
	command, blobs, err := h.gate().Admit(admit.Asker{Person: h.person(job.User, job.Group, job.Host)}, job.submission())
	if err == nil {
		maps.Copy(h.blobs, blobs)
		err = h.enter(index, command)
	}
	if h.lastHope = max(h.lastHope, h.now); model.HasCode(err, model.Rejected) {
		h.loseAll(index, "rejected by a hook: "+err.Error())
	} else if err != nil {
		h.loseAll(index, "refused: "+err.Error())
	}
}

func (h *head) enter(index int, submit state.Command) error {
	result, err := h.Commit(submit)
	if err == nil {
		h.bySeq[result.Job.Seq] = index
	}
	return err
}

// round makes and applies one plan.
func (h *head) round() error {
	if h.isDue(h.state.NextTimer()) {
		h.tell(state.Command{Tick: &state.Tick{}})
		h.obey()
	}
	h.digest()
	h.route()
	h.advise()
	plan := h.scheduler.Plan(h.inputs())
	h.promises, h.review = plan.Promises, h.reviewAfter(plan)
	commands := h.advisor.BeforeRun(h.state, h.now, plan.Commands, func() bool { return false })
	onlyStarts := true
	for i, command := range commands {
		// A plan that was made from the latest state holds, but for what its own commands have changed.
		if _, err := h.Commit(command); err != nil && i == 0 {
			return fmt.Errorf("the scheduler's plan was refused: %w", err)
		} else if err != nil || command.Start == nil {
			onlyStarts = false
		}
	}
	if !onlyStarts {
		h.obey()
	}
	begun := h.followRuns()
	h.changed = !onlyStarts || begun || !plan.Whole || len(commands) < len(plan.Commands) || len(commands) > 0 && admit.HasJobsToRoute(h.state)
	return nil
}

func (h *head) reviewAfter(plan sched.Plan) model.Time {
	switch {
	case h.volatile && len(h.counsels) > 0:
		return h.now.Plus(h.Step)
	case plan.Review == 0:
		return 0
	}
	return max(plan.Review, h.now.Plus(h.Step))
}

func (h *head) route() {
	for moved := true; moved && admit.HasJobsToRoute(h.state); {
		commands, blobs := h.gate().RouteFirsts(h.ownerOf)
		maps.Copy(h.blobs, blobs)
		moved = false
		for _, command := range commands {
			_, err := h.Commit(command)
			moved = moved || err == nil
		}
	}
}

// next is the next instant at which anything is due.
func (h *head) next() (at model.Time, more bool) {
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
	soonest(h.review)
	soonest(h.state.NextTimer())
	for _, due := range h.periodic {
		soonest(due)
	}
	if isBusy || at != 0 && h.state.TotalCounts().Total() > 0 && at <= h.lastHope.Plus(patience) {
		return at, true
	}
	return h.now, false
}
