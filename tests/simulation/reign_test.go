package simulation

import (
	"fmt"
	"slices"

	"purser/core/dispatch"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
)

// reign is all that a head does, and knows outside the log, for as long as it believes that it leads.
// It follows the loops of core/server.
type reign struct {
	*world
	*actor
	head *head
	term uint64
	// open is true once Lead has been applied.
	open        bool
	proposed    []*entry
	replication pipe

	hosts    map[string]*host
	seen     dispatch.Sightings
	presence uint64
	absence  dispatch.Absence

	scheduler     sched.Scheduler
	promises      sched.Promises
	wakeScheduler wake
	timer         millis
	// planning and tidying are true while those loops wait for the log.
	planning, tidying bool
}

func newReign(h *head, term uint64) *reign {
	r := &reign{world: h.world, actor: &actor{name: fmt.Sprint(h.name, "/", term)}, head: h, term: term, hosts: map[string]*host{}}
	for _, n := range r.nodes {
		r.hosts[n.name] = &host{}
	}
	r.seen = func(name string) dispatch.Sighting { return r.hosts[name].sighting }
	r.wakeScheduler = wake{by: r.actor, work: r.schedule}
	return r
}

func (r *reign) begin() {
	r.propose(func(_ []state.Result, committed bool) {
		if r.open = committed; !committed {
			r.begin()
			return
		}
		r.raise(&r.wakeScheduler)
		r.every(second, r.actor, r.keepHouse)
	}, state.Command{Lead: &state.Lead{ID: r.head.name}})
}

func (r *reign) stepDown() {
	r.note(r.name, "steps down")
	for _, n := range r.nodes {
		for _, c := range n.connections {
			if c.reign == r {
				c.head.close()
			}
		}
	}
	r.dead, r.head.reign = true, nil
}

func (r *reign) onCommit(e *entry, results []state.Result) {
	if e.proposer == r {
		// The caller may be told of a failure although its entry counts.
		heard := !r.strikes(unheardCommit, 60, r.name)
		r.after(r.between(0, 2), r.actor, func() { e.tell(results, heard) })
	}
	for _, n := range r.nodes {
		if s := r.hosts[n.name].session; s != nil && !s.isEnrolled() {
			s.hangUp()
		}
	}
	for _, result := range results {
		r.wakeNodes(result.Nodes)
	}
	r.raise(&r.wakeScheduler)
}

func (r *reign) inputs() sched.Inputs {
	const suspicion = 2 * minute
	return sched.Inputs{State: r.head.view.State, Policy: &r.config.Scheduler, Now: r.head.clock(), Promises: r.promises,
		Presence: sched.Presence{
			Revision:  r.presence,
			Up:        func(name string) bool { return r.hosts[name].sighting.Up },
			Suspect:   func(name string) bool { return r.hosts[name].failed != 0 && r.now < r.hosts[name].failed+suspicion },
			Telemetry: func(name string) *model.Telemetry { return r.hosts[name].sighting.Telemetry },
		}}
}

func (r *reign) schedule() {
	if !r.open || r.planning {
		return
	}
	in := r.inputs()
	commands, next := []state.Command{{Tick: &state.Tick{}}}, in.State.NextTimer()
	if next == 0 || next > in.Now {
		plan := r.scheduler.Plan(in)
		if commands, r.promises = plan.Commands, plan.Promises; next == 0 || plan.Review != 0 && plan.Review < next {
			next = plan.Review
		}
	}
	if len(commands) == 0 {
		r.checkWaiting(in)
		if due := r.now + min(next-in.Now, minute); next != 0 && due != r.timer {
			r.timer = due
			r.after(due-r.now, r.actor, func() {
				if r.timer == due {
					r.schedule()
				}
			})
		}
		return
	}
	if r.consensus.reign != r {
		r.count(deposedPlan, r.name)
	}
	r.planning = true
	r.propose(func(results []state.Result, _ bool) {
		if slices.ContainsFunc(results, func(result state.Result) bool { return result.Err != nil }) {
			r.count(refusedPlan, r.name)
		}
		r.planning = false
		r.raise(&r.wakeScheduler)
	}, commands...)
}

func (r *reign) keepHouse() {
	if r.tidying {
		return
	}
	var commands []state.Command
	view := r.head.view
	for _, name := range r.absence.Tick(view.State, r.seen) {
		commands = append(commands, state.Command{Lose: &state.Lose{Node: name}})
	}
	// Less often than a real head, so that finished jobs are met both in the state and in the history.
	if view.Ended > view.Archived && r.oneIn(5) {
		for id := range view.Finished.Values() {
			r.history[id] = view.Jobs.Get(id)
		}
		commands = append(commands, state.Command{Archive: &state.Archive{Through: view.Ended}}, state.Command{Account: &state.Account{Through: view.Entered}})
	}
	if r.tidying = len(commands) > 0; r.tidying {
		r.propose(func([]state.Result, bool) { r.tidying = false }, commands...)
	}
}

// serve answers a user, or says nothing and leaves the client to retry.
func (r *reign) serve(q *request, answer func(state.Result)) {
	const staleRetries = 20
	r.confirm(func() { r.commitFresh(q, staleRetries, answer) })
}

func (r *reign) commitFresh(q *request, retries int, answer func(state.Result)) {
	if result, repeated := r.head.view.Receipt(q.key); repeated {
		r.count(answerFromReceipt, r.name)
		answer(result)
		return
	}
	command, err := q.prepare(r)
	if err != nil {
		answer(state.Result{Err: model.AsError(err)})
		return
	}
	command.Key = q.key
	r.propose(func(results []state.Result, committed bool) {
		switch {
		case !committed:
		case retries > 0 && model.HasCode(results[0].Failure(), model.Stale):
			r.commitFresh(q, retries-1, answer)
		default:
			answer(results[0])
		}
	}, command)
}
