package simulation

import (
	"fmt"
	"slices"

	"purser/core/head/nodes/reconcile"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
)

// leadership is all that a head does, and knows outside the log, for as long as it believes that it leads. It imitates
// the loops of core/head, around the real scheduler and the real package reconcile.
type leadership struct {
	*world
	*actor
	head *head
	term uint64
	// ready is true once the head's BecomeLeader command has been applied.
	ready bool
	// proposed has the entries that are on their way to the log, through replication.
	proposed    []*entry
	replication pipe

	nodeStates map[string]*nodeState
	nodeStatus reconcile.StatusFunc
	// livenessRevision counts the times that a node has come up or gone down.
	livenessRevision uint64
	lossDetector     reconcile.LossDetector

	scheduler    sched.Scheduler
	planned      sched.PlannedStarts
	schedulerDue notifier
	// timer is when the scheduler will next run by itself.
	timer millis
	// planning and housekeeping are true while those loops wait for the log.
	planning, housekeeping bool
}

func newLeadership(h *head, term uint64) *leadership {
	r := &leadership{
		world:      h.world,
		actor:      &actor{name: fmt.Sprint(h.name, "/", term)},
		head:       h,
		term:       term,
		nodeStates: map[string]*nodeState{},
	}
	for _, n := range r.nodes {
		r.nodeStates[n.name] = &nodeState{}
	}
	r.nodeStatus = func(name string) reconcile.NodeStatus { return r.nodeStates[name].status }
	r.schedulerDue = notifier{by: r.actor, work: r.schedule}
	return r
}

// start commits the head's BecomeLeader command, and then starts its loops.
func (r *leadership) start() {
	r.propose(func(_ []state.Result, committed bool) {
		r.ready = committed
		if !committed {
			r.start()
			return
		}
		r.notify(&r.schedulerDue)
		r.every(second, r.actor, r.housekeep)
	}, state.Command{Op: &state.BecomeLeader{ID: r.head.name}})
}

func (r *leadership) stepDown() {
	r.tracef(r.name, "steps down")
	for _, n := range r.nodes {
		for _, c := range n.connections {
			if c.leader == r {
				c.head.close()
			}
		}
	}
	r.dead = true
	r.head.leadership = nil
}

// onCommit is called for each entry that the leader applies. It answers the proposer, and wakes the sessions and
// the scheduler.
func (r *leadership) onCommit(e *entry, results []state.Result) {
	if e.proposer == r {
		// The caller may be told of a failure although its entry counts.
		heard := !r.maybeFault(unheardCommit, 60, r.name)
		r.after(r.between(0, 2), r.actor, func() { e.done(results, heard) })
	}
	for _, n := range r.nodes {
		if s := r.nodeStates[n.name].session; s != nil && !s.isEnrolled() {
			s.hangUp()
		}
	}
	for _, result := range results {
		r.wakeNodes(result.Nodes)
	}
	r.notify(&r.schedulerDue)
}

// inputs returns what the scheduler works from.
func (r *leadership) inputs() sched.Inputs {
	const suspectFor = 2 * minute
	isSuspect := func(name string) bool {
		failedAt := r.nodeStates[name].failedAt
		return failedAt != 0 && r.now < failedAt+suspectFor
	}
	return sched.Inputs{
		State:   r.head.view.State,
		Policy:  &r.config.Scheduler,
		Now:     r.head.clock(),
		Planned: r.planned,
		Liveness: sched.Liveness{
			Revision:  r.livenessRevision,
			Up:        func(name string) bool { return r.nodeStatus(name).Up },
			Suspect:   isSuspect,
			Telemetry: func(name string) *model.Telemetry { return r.nodeStatus(name).Telemetry },
		},
	}
}

// schedule makes one pass of the scheduler, and proposes its plan. If that is empty, it checks the waiting jobs and
// sets the timer.
func (r *leadership) schedule() {
	if !r.ready || r.planning {
		return
	}
	in := r.inputs()
	commands := []state.Command{{Op: &state.Tick{}}}
	next := in.State.NextTimer()
	if next == 0 || next > in.Now {
		plan := r.scheduler.Plan(in)
		commands = plan.Commands
		r.planned = plan.Planned
		if next == 0 || plan.Recheck != 0 && plan.Recheck < next {
			next = plan.Recheck
		}
	}
	if len(commands) == 0 {
		r.checkWaiting(in)
		due := r.now + min(next-in.Now, minute)
		if next != 0 && due != r.timer {
			r.timer = due
			r.after(due-r.now, r.actor, func() {
				if r.timer == due {
					r.schedule()
				}
			})
		}
		return
	}
	if r.consensus.leader != r {
		r.count(deposedPlan, r.name)
	}
	r.planning = true
	r.propose(func(results []state.Result, _ bool) {
		if slices.ContainsFunc(results, func(result state.Result) bool { return result.Err != nil }) {
			r.count(refusedPlan, r.name)
		}
		r.planning = false
		r.notify(&r.schedulerDue)
	}, commands...)
}

// housekeep gives up nodes that have been away too long, and archives finished jobs.
func (r *leadership) housekeep() {
	if r.housekeeping {
		return
	}
	var commands []state.Command
	view := r.head.view
	for _, name := range r.lossDetector.Tick(view.State, r.nodeStatus) {
		commands = append(commands, state.Command{Op: &state.NodeLost{Node: name}})
	}
	// Jobs are archived less often than on a real head, so that finished ones are met in both the state and the
	// history.
	if view.Ended > view.Archived && r.oneIn(5) {
		for id := range view.Finished.Values() {
			r.history[id] = view.Jobs.Get(id)
		}
		commands = append(commands,
			state.Command{Op: &state.Archive{Through: view.Ended}},
			state.Command{Op: &state.AccountingWritten{Through: view.LastEntry}},
		)
	}
	r.housekeeping = len(commands) > 0
	if r.housekeeping {
		r.propose(func([]state.Result, bool) { r.housekeeping = false }, commands...)
	}
}

// serve answers a user, or says nothing and leaves the client to retry.
func (r *leadership) serve(req *request, answer func(state.Result)) {
	const staleRetries = 20
	r.confirmLead(func() { r.commitRequest(req, staleRetries, answer) })
}

// commitRequest answers a request from its receipt, or else prepares and commits it. It prepares a stale command
// again.
func (r *leadership) commitRequest(req *request, retries int, answer func(state.Result)) {
	if result, repeated := r.head.view.Receipt(req.key); repeated {
		r.count(answerFromReceipt, r.name)
		answer(result)
		return
	}
	command, err := req.prepare(r)
	if err != nil {
		answer(state.Result{Err: model.AsError(err)})
		return
	}
	command.Key = req.key
	r.propose(func(results []state.Result, committed bool) {
		switch {
		case !committed:
		case retries > 0 && model.HasCode(results[0].Failure(), model.Stale):
			r.commitRequest(req, retries-1, answer)
		default:
			answer(results[0])
		}
	}, command)
}
