package simulation

import (
	"fmt"
	"slices"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/ledger"
	"purser/core/model"
	"purser/core/state"
)

const operator = "root"

// workload is what the users have asked for.
type workload struct {
	// submissions is by the jobs' names, which are all different.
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

func (w *world) planWork() {
	w.workload.submissions = map[string]*submission{}
	// Most of it comes in a rush, so that jobs compete.
	rush := w.between(second, w.weather.until/2)
	sometime := func() millis {
		return oneOf(w, w.between(second, w.weather.until), rush+w.between(0, 12*second), rush+w.between(0, 12*second))
	}
	for range 8 + w.IntN(14) {
		w.after(sometime(), nil, w.submit)
	}
	for range w.IntN(16) {
		w.after(sometime(), nil, w.meddle)
	}
	w.every(4*second, nil, w.lookAfterCluster)
}

func (w *world) submit() {
	s := &submission{demand: oneOf(w, demands...)}
	s.Submission = api.Submission{User: oneOf(w, "ann", "ben", "cat"), Resources: s.demand.resources(oneOf(w, 0, 4, 30, 60)), Hold: w.oneIn(12),
		Options: model.Options{Name: fmt.Sprint("j", len(w.workload.submissions)), WorkDir: "/", NoRerun: w.oneIn(3), Queue: oneOf(w, "batch", "batch", "batch", "urgent")}}
	if w.oneIn(8) {
		s.Array = oneOf(w, "1-3", "1-4%2")
	}
	if w.oneIn(15) {
		s.NotBefore = epoch + w.now + 10*second
	}
	if parents := w.workload.acknowledged; len(parents) > 0 && w.oneIn(5) {
		on := oneOf(w, model.AfterOK, model.AfterOK, model.AfterAny, model.AfterNotOK, model.AfterStart)
		s.Depends = []model.DependencyRef{{On: on, Job: model.JobRef{ID: *recent(w, parents).id}}}
	}
	w.workload.submissions[s.Name], s.held = s, s.Hold
	w.ask(s.User, func(r *reign) (state.Command, error) {
		gate := admit.Gate{State: r.head.view.State, Config: &w.config, Now: r.head.clock(), Past: func(id model.JobID) (*model.Job, error) { return w.history[id], nil }}
		command, _, err := gate.Admit(admit.Asker{Person: model.Person{User: s.User, Group: "users", Host: "login"}}, &s.Submission)
		return command, err
	}, func(result state.Result) {
		w.checkAcknowledgement(s, result)
		w.workload.acknowledged = append(w.workload.acknowledged, s)
	})
}

// meddle acts on a job as its owner or an operator might, on a glance that is soon out of date.
func (w *world) meddle() {
	action := oneOf(w, state.Delete, state.Delete, state.Purge, state.Hold, state.Release, state.Rerun, state.Evict, state.Suspend, state.Suspend, state.Suspend, state.Resume, qrun, qrun)
	wanted := oneOf(w, model.Active, model.Active, model.Active, model.Closing, model.Pending)
	if action == state.Hold || action == state.Release || action == qrun {
		wanted = model.Pending
	}
	jobs := slices.DeleteFunc(slices.Collect(w.consensus.truth.Jobs.Values()), func(job *model.Job) bool { return job.Phase != wanted })
	if len(jobs) == 0 {
		return
	}
	job := oneOf(w, jobs...)
	s := w.submissionOf(job.Spec)
	s.held, s.deleted = s.held || action == state.Hold, s.deleted || action == state.Delete || action == state.Purge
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

const qrun state.Action = "qrun"

// forceStart does not look for room, and may name too few nodes. Only the state machine is in its way.
func (w *world) forceStart(job *model.Job) {
	tried := false
	w.ask(operator, func(r *reign) (state.Command, error) {
		if tried {
			return state.Command{}, model.Errorf(model.WrongState, "the job cannot start there")
		}
		tried = true
		start := &state.Start{Job: job.ID, Forced: true}
		for range job.Spec.Request.Pieces() - oneOf[int64](w, 0, 0, 0, 1) {
			if n := oneOf(w, w.nodes...); r.seen(n.name).Up {
				start.Placements = append(start.Placements, state.Placement{Node: n.name, Count: 1})
			}
		}
		return state.Command{Start: start}, nil
	}, func(result state.Result) {
		if result.Err == nil {
			w.count(forcedStart, operator)
		} else {
			w.count(refusedForcedStart, operator)
		}
	})
}

// deleteNode purges the jobs of a node that seems gone for good, and then the node. What it still runs is stray.
func (w *world) deleteNode(n *node) {
	for h := range holdingsOf(w.consensus.truth, n.name) {
		if h.Status != ledger.Fenced {
			w.submissionOf(w.consensus.truth.Jobs.Get(h.Run.Job).Spec).deleted = true
			w.control(operator, state.Purge, h.Run.Job)
		}
	}
	w.after(w.between(0, second), nil, func() {
		w.ask(operator, func(r *reign) (state.Command, error) {
			return state.Command{Configure: &state.Configure{Read: r.head.view.Revisions, DeleteNodes: []string{n.name}}}, nil
		}, nil)
	})
}

// lookAfterCluster is the admin, who undoes only what people have done, and what a node cannot undo by itself.
func (w *world) lookAfterCluster() {
	if w.workload.unanswered > 0 {
		return
	}
	truth := w.consensus.truth
	for _, n := range w.nodes {
		if known := truth.Nodes.Get(n.name); known == nil {
			w.rejoin(n)
		} else if known.Offline {
			w.bringOnline(n)
		}
	}
	if w.isStormy() {
		return
	}
	for job := range truth.Jobs.Values() {
		switch s := w.submissionOf(job.Spec); {
		case job.Phase == model.Done:
		case job.AllHolds()&model.ServerHold != 0:
			w.control(operator, state.Release, job.ID)
		case job.Holds&model.UserHold != 0 || job.Array != nil && job.Array.Unheld().Len() < job.Array.Pending.Len():
			w.control(job.Spec.Owner, state.Release, job.ID)
		case job.State() == model.Suspended && job.Pause.For == nil && !job.Pause.Resuming:
			w.control(operator, state.Resume, job.ID)
		case !w.isPossible(s.demand) && truth.Ledger.NodeCounts().Busy == 0:
			s.deleted = true
			w.control(job.Spec.Owner, state.Delete, job.ID)
		}
	}
	w.skipIdleTime()
}

func (w *world) rejoin(n *node) {
	key := n.key + "'"
	w.ask(operator, func(*reign) (state.Command, error) {
		return state.Command{Enrol: &state.Enrol{Name: n.name, Key: key, OnHead: true}}, nil
	}, func(state.Result) {
		if n.key = key; !n.agent.dead {
			n.agent.kill()
		}
	})
}

func (w *world) bringOnline(n *node) {
	w.ask(operator, func(r *reign) (state.Command, error) {
		view := r.head.view
		known := view.Nodes.Get(n.name)
		if known == nil {
			return state.Command{}, model.Errorf(model.UnknownNode, "%s has been deleted", n.name)
		}
		node := *known
		node.Offline, node.SelfDrained, node.Note = false, false, ""
		return state.Command{Configure: &state.Configure{Read: view.Revisions, Nodes: []*model.Node{&node}}}, nil
	}, nil)
}

// skipIdleTime spares the days of heartbeats for which a job may wait after a clock has been set back.
func (w *world) skipIdleTime() {
	if r, due := w.consensus.reign, w.consensus.truth.NextTimer(); r != nil && due > r.head.clock()+minute {
		skipped := due - r.head.clock()
		for _, h := range w.heads {
			h.skew += skipped
		}
	}
}
