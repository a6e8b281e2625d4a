package simulation

import (
	"strings"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
)

// checkWaiting is for a scheduler that has come to rest. Nothing that a reason depends on changes without waking it.
func (r *reign) checkWaiting(in sched.Inputs) {
	var explainer *sched.Explainer
	var free vacancy
	var hopeless, hopeful int
	for job := range in.State.Jobs.Values() {
		if job.Phase != model.Pending || job.Array != nil && len(job.Array.Pending) == 0 {
			continue
		}
		if explainer == nil {
			explainer, free = sched.NewExplainer(in), r.vacancy(in)
		}
		reason := explainer.Explain(job)
		if reason == nil || reason.Text == "" {
			r.fail(phantomSwap, "job %s waits, and %s does not say why", job.ID, r.name)
		} else if !r.justifies(in, free, job, reason.Kind) {
			r.fail(phantomSwap, "job %s asks for %q, %+v is free, and %s says %+v", job.ID, r.submissionOf(job.Spec).demand.text, free, r.name, *reason)
		}
		r.counts[waitedFor(reason.Kind)]++
		if reason.Kind == model.NeverFits {
			hopeless++
			r.checkHopeless(explainer, job)
		} else if job.Startable() > 0 {
			hopeful++
		}
	}
	if hopeless > 0 && hopeful == 0 {
		r.checkAsleep(in)
	}
}

// justifies tells whether a reason is true, and comes of something that the job asked for.
func (r *reign) justifies(in sched.Inputs, free vacancy, job *model.Job, kind model.ReasonKind) bool {
	s := r.submissionOf(job.Spec)
	switch kind {
	case model.OnHold:
		// Faults may make a job that preempts fail to start twice. Its members' failures hold an array.
		return s.held || job.HoldsWithMembers()&model.ServerHold != 0 && (job.Runs >= 2 || s.Array != "")
	case model.OnDependency:
		return len(s.Depends) > 0 && model.Or(model.Job{Phase: model.Done}, in.State.Find(s.Depends[0].Job.ID)).Phase != model.Done
	case model.OnTime:
		return job.WaitUntil > in.Now && (job.WaitUntil == s.NotBefore || job.Runs > 0)
	case model.AtLimit:
		return job.ID.Index != model.PlainID(0).Index && strings.Contains(s.Array, "%")
	case model.NeverFits:
		// A node that has been deleted is no part of the cluster.
		return !r.isPossible(s.demand) || in.State.Nodes.Len() < len(r.nodes)
	case model.NoRoom, model.NodesAway:
		return !s.demand.fits(free) || r.isRoomKept(in, job)
	case model.Reserved:
		return r.isRoomKept(in, job)
	case model.AboutToStart:
		// At rest that can only mean that others have yet to make way.
		return len(r.config.Scheduler.PreemptOrder) > 0 && in.State.Ledger.NodeCounts().Busy > 0
	}
	return false
}

// isRoomKept is true if backfill or preemption, which the site has switched on, keeps a place for another job.
func (r *reign) isRoomKept(in sched.Inputs, job *model.Job) bool {
	for range in.State.Yielding() {
		return true
	}
	_, own := r.promises[job.ID]
	return len(r.promises) > 1 || len(r.promises) == 1 && !own
}

// vacancy is what the allocations leave of the nodes that the head can use.
func (r *reign) vacancy(in sched.Inputs) vacancy {
	v := vacancy{licences: licences}
	for a := range in.State.Ledger.Allocations() {
		v.licences -= r.witness.demands[a.Run.Job.Seq].licences
	}
	for n := range in.State.Nodes.Values() {
		room, usable := room{free: capacityOf(n.Hardware)}, in.Up(n.Name) && !n.Offline
		var slots resource.Set
		for h := range holdingsOf(in.State, n.Name) {
			room.free = room.free.plus(amountsOf(h.share), -1)
			// A run that is resuming claims its cores, although another may still have them.
			if !h.lent || h.Status == ledger.Resuming {
				slots, room.shared, usable = slots.Union(h.share.Slots), true, usable && !h.Exclusive
			}
		}
		if room.free.cores = n.Hardware.Cores - int64(slots.Len()); usable {
			v.nodes = append(v.nodes, room)
		}
	}
	return v
}

func (r *reign) checkHopeless(explainer *sched.Explainer, job *model.Job) {
	_, promised := r.promises[job.ID]
	if estimate := explainer.Standing(job).Estimate; promised || estimate.Start != 0 || estimate.Unknown == "" {
		r.fail(turnedNegative, "job %s can never run, and has a place or the estimate %+v", job.ID, estimate)
	}
}

// checkAsleep is for a line of jobs that can never run, for which a further pass must not so much as look at a node.
func (r *reign) checkAsleep(in sched.Inputs) {
	in.Up = func(name string) bool {
		r.fail(turnedNegative, "only jobs that can never run are waiting, nothing has changed, and the scheduler looks at %s again", name)
		return false
	}
	in.Suspect = in.Up
	r.scheduler.Plan(in)
}
