package simulation

import (
	"fmt"
	"slices"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/state/ledger"
)

const operator = "root"

// workload is what the users have asked for.
type workload struct {
	// submissions has the submissions by their jobs' names, which are all different.
	submissions          map[string]*submission
	acknowledged         []*submission
	requests, unanswered int
}

// submission is one qsub.
type submission struct {
	api.Submission
	demand demand
	// id is set by the first commit that makes a job of it.
	id *model.JobID
	// held and deleted are true once anyone has asked for that.
	held, deleted bool
}

func (w *world) submissionOf(spec *model.Spec) *submission { return w.workload.submissions[spec.Name] }

// planWork schedules the users' submissions and actions, and the admin's rounds.
func (w *world) planWork() {
	w.workload.submissions = map[string]*submission{}
	// Most of it comes in a rush, so that jobs compete.
	rush := w.between(second, w.faults.until/2)
	sometime := func() millis {
		return oneOf(w, w.between(second, w.faults.until), rush+w.between(0, 12*second), rush+w.between(0, 12*second))
	}
	for range 8 + w.IntN(14) {
		w.after(sometime(), nil, w.submit)
	}
	for range w.IntN(16) {
		w.after(sometime(), nil, w.controlRandomJob)
	}
	w.every(4*second, nil, w.runAdmin)
}

// submit submits a random job.
func (w *world) submit() {
	s := &submission{demand: oneOf(w, demands...)}
	walltimes := []int{0, 4, 30, 60}
	if w.hasBudgets() {
		walltimes = walltimes[1:]
	}
	s.Submission = api.Submission{
		User:      oneOf(w, "ann", "ben", "cat"),
		Resources: s.demand.resources(oneOf(w, walltimes...)),
		Hold:      w.oneIn(12),
		Options: api.Options{
			Name:    fmt.Sprint("j", len(w.workload.submissions)),
			WorkDir: "/",
			NoRerun: w.oneIn(3),
			Queue:   oneOf(w, "batch", "batch", "batch", "urgent"),
		},
	}
	if w.oneIn(8) {
		s.Array = oneOf(w, "1-3", "1-4%2")
	}
	if w.oneIn(15) {
		s.NotBefore = epoch + w.now + 10*second
	}
	if parents := w.workload.acknowledged; len(parents) > 0 && w.oneIn(5) {
		on := oneOf(w, model.AfterOK, model.AfterOK, model.AfterAny, model.AfterNotOK, model.AfterStart)
		s.Depends = []api.DependencyRef{{On: on, Job: model.JobRef{ID: *recent(w, parents).id}}}
	}
	s.held = s.Hold
	w.workload.submissions[s.Name] = s
	w.sendRequest(s.User, func(r *leadership) (state.Command, error) {
		admitter := admit.Admitter{
			State:         r.head.view.State,
			Config:        &w.config,
			Now:           r.head.clock(),
			FindInHistory: func(id model.JobID) (*model.Job, error) { return w.history[id], nil },
		}
		requester := admit.Requester{Identity: model.Identity{User: s.User, Group: "users", Host: "login"}}
		command, _, err := admitter.Admit(requester, &s.Submission)
		return command, err
	}, func(result state.Result) {
		w.checkAcknowledgement(s, result)
		w.workload.acknowledged = append(w.workload.acknowledged, s)
	})
}

// controlRandomJob acts on a job as its owner or an operator might. The job may have changed by the time that the
// request arrives.
func (w *world) controlRandomJob() {
	action := oneOf(w, randomActions...)
	wanted := oneOf(w, model.PhaseRunning, model.PhaseRunning, model.PhaseRunning,
		model.PhaseExiting, model.PhasePending)
	if action == state.Hold || action == state.Release || action == qrun {
		wanted = model.PhasePending
	}
	jobs := slices.Collect(w.consensus.committed.Jobs.Values())
	jobs = slices.DeleteFunc(jobs, func(job *model.Job) bool { return job.Phase != wanted })
	if len(jobs) == 0 {
		return
	}
	job := oneOf(w, jobs...)
	s := w.submissionOf(job.Spec)
	s.held = s.held || action == state.Hold
	s.deleted = s.deleted || action == state.Delete || action == state.Purge
	switch action {
	case qrun:
		w.forceStart(job)
	case state.Delete, state.Hold, state.Release:
		w.control(job.Spec.Owner, action, job.ID)
	case state.Suspend:
		w.control(operator, action, job.ID)
		w.after(w.between(0, oneOf(w, 50, 8*second)), nil, func() {
			w.control(operator, state.Resume, job.ID)
			if w.oneIn(2) {
				w.after(w.between(0, 50), nil, func() { w.control(operator, action, job.ID) })
			}
		})
	default:
		w.control(operator, action, job.ID)
	}
}

// qrun stands for a forced start among randomActions.
const qrun state.Action = "qrun"

// randomActions lists each action as often as it should be chosen.
var randomActions = []state.Action{
	state.Delete, state.Delete, state.Purge, state.Hold, state.Release, state.Rerun, state.Evict,
	state.Suspend, state.Suspend, state.Suspend, state.Resume, qrun, qrun,
}

// forceStart is qrun. It does not look for room, and may name too few nodes, so only the state machine can stop a
// bad start.
func (w *world) forceStart(job *model.Job) {
	tried := false
	w.sendRequest(operator, func(r *leadership) (state.Command, error) {
		if tried {
			return state.Command{}, model.Errorf(model.WrongState, "the job cannot start there")
		}
		tried = true
		start := &state.Start{Job: job.ID, Forced: true}
		for range job.Spec.Request.Pieces() - oneOf[int64](w, 0, 0, 0, 1) {
			if n := oneOf(w, w.nodes...); r.nodeStatus(n.name).Up {
				start.Placements = append(start.Placements, state.Placement{Node: n.name, Count: 1})
			}
		}
		return state.Command{Op: start}, nil
	}, func(result state.Result) {
		if result.Err == nil {
			w.count(forcedStart, operator)
		} else {
			w.count(refusedForcedStart, operator)
		}
	})
}

// deleteNode purges the jobs of a node that seems gone for good, and then deletes the node. Whatever still runs on
// it is a stray.
func (w *world) deleteNode(n *node) {
	for h := range heldOn(w.consensus.committed, n.name) {
		if h.Status != ledger.Fenced {
			w.submissionOf(w.consensus.committed.Jobs.Get(h.Run.Job).Spec).deleted = true
			w.control(operator, state.Purge, h.Run.Job)
		}
	}
	w.after(w.between(0, second), nil, func() {
		w.sendRequest(operator, func(r *leadership) (state.Command, error) {
			return state.Command{
				Op: &state.Configure{Read: r.head.view.Revisions, DeleteNodes: []string{n.name}},
			}, nil
		}, nil)
	})
}

// runAdmin is one round of the admin's. It undoes only what people have done, and what a node cannot undo by
// itself.
func (w *world) runAdmin() {
	if w.workload.unanswered > 0 {
		return
	}
	committed := w.consensus.committed
	for _, n := range w.nodes {
		if known := committed.Nodes.Get(n.name); known == nil {
			w.rejoin(n)
		} else if known.Offline {
			w.bringOnline(n)
		}
	}
	w.topUpBudgets()
	if w.faultsActive() {
		return
	}
	for job := range committed.Jobs.Values() {
		s := w.submissionOf(job.Spec)
		switch {
		case job.Phase == model.PhaseDone:
		case job.AllHolds()&model.ServerHold != 0:
			w.control(operator, state.Release, job.ID)
		case job.Holds&model.UserHold != 0 || job.Array != nil && job.Array.Unheld().Len() < job.Array.Pending.Len():
			w.control(job.Spec.Owner, state.Release, job.ID)
		case job.State() == model.Suspended && job.Suspension.PreemptedBy == nil && !job.Suspension.Resuming:
			w.control(operator, state.Resume, job.ID)
		case !w.isPossible(s.demand) && committed.Ledger.NodeCounts().Busy == 0:
			s.deleted = true
			w.control(job.Spec.Owner, state.Delete, job.ID)
		}
	}
	w.skipIdleTime()
}

// rejoin enrols a deleted node with a new key, and restarts its agent.
func (w *world) rejoin(n *node) {
	key := n.key + "'"
	w.sendRequest(operator, func(*leadership) (state.Command, error) {
		return state.Command{Op: &state.Enrol{Name: n.name, Key: key, OnHead: true}}, nil
	}, func(state.Result) {
		n.key = key
		if !n.agent.dead {
			n.agent.kill()
		}
	})
}

func (w *world) bringOnline(n *node) {
	w.sendRequest(operator, func(r *leadership) (state.Command, error) {
		view := r.head.view
		known := view.Nodes.Get(n.name)
		if known == nil {
			return state.Command{}, model.Errorf(model.UnknownNode, "%s has been deleted", n.name)
		}
		node := *known
		node.Offline = false
		node.SelfDrained = false
		node.Note = ""
		return state.Command{Op: &state.Configure{Read: view.Revisions, Nodes: []*model.Node{&node}}}, nil
	}, nil)
}

// skipIdleTime moves the heads' clocks on to the next timer. After a clock has been set back, a job might otherwise
// wait through days of heartbeats.
func (w *world) skipIdleTime() {
	r := w.consensus.leader
	due := w.consensus.committed.NextTimer()
	if r != nil && due > r.head.clock()+minute {
		skipped := due - r.head.clock()
		for _, h := range w.heads {
			h.skew += skipped
		}
	}
}
