package simulation

import (
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state/ledger"
)

// checkWaiting checks the reason of every waiting job, once the scheduler has nothing more to do. The reasons are
// current then, because nothing that they depend on changes without waking the scheduler.
func (r *leadership) checkWaiting(in sched.Inputs) {
	var explainer *sched.Explainer
	var free freeResources
	var unrunnable, runnable int
	for job := range in.State.Jobs.Values() {
		if job.Phase != model.PhasePending || job.Array != nil && len(job.Array.Pending) == 0 {
			continue
		}
		if explainer == nil {
			explainer = sched.NewExplainer(in)
			free = r.freeResources(in)
		}
		reason := explainer.Explain(job)
		if reason == nil || reason.Text == "" {
			r.fail(phantomSwap, "job %s waits, and %s does not say why", job.ID, r.name)
		} else if !r.isTrueReason(in, free, job, reason.Kind) {
			asked := r.submissionOf(job.Spec).demand.text
			const format = "job %s asks for %q, %+v is free, and %s says %+v"
			r.fail(phantomSwap, format, job.ID, asked, free, r.name, *reason)
		}
		r.counts[waitedFor(reason.Kind)]++
		if reason.Kind == model.NeverFits {
			unrunnable++
			r.checkUnrunnable(explainer, job)
		} else if job.Startable() > 0 {
			runnable++
		}
	}
	if unrunnable > 0 && runnable == 0 {
		r.checkSchedulerIdle(in)
	}
}

// isTrueReason reports whether a waiting job's reason is true, and follows from something that the job asked for.
func (r *leadership) isTrueReason(in sched.Inputs, free freeResources, job *model.Job, kind model.ReasonKind) bool {
	s := r.submissionOf(job.Spec)
	switch kind {
	case model.OnHold:
		// The server holds a job that preempts and then fails to start twice, and an array whose members fail.
		return s.held || job.HoldsWithMembers()&model.ServerHold != 0 && (job.Runs >= 2 || s.Array != "")
	case model.OnDependency:
		if len(s.Depends) == 0 {
			return false
		}
		parent := in.State.Find(s.Depends[0].Job.ID)
		return parent != nil && parent.Phase != model.PhaseDone
	case model.OnTime:
		return job.WaitUntil > in.Now && (job.WaitUntil == s.NotBefore || job.Runs > 0)
	case model.AtLimit:
		return job.ID.Index != model.PlainID(0).Index && strings.Contains(s.Array, "%")
	case model.NoBudget:
		return r.mayLackCredits(in.State, job) || r.isReservedForAnother(in, job)
	case model.NeverFits:
		// A node that has been deleted is no part of the cluster.
		return !r.isPossible(s.demand) || in.State.Nodes.Len() < len(r.nodes)
	case model.NoResources, model.NodesDown:
		return !s.demand.fits(free) || r.isReservedForAnother(in, job)
	case model.Reserved:
		return r.isReservedForAnother(in, job)
	case model.AboutToStart:
		// With the scheduler idle, this can only mean that preempted jobs have yet to make way.
		return len(r.config.Scheduler.PreemptOrder) > 0 && in.State.Ledger.NodeCounts().Busy > 0
	}
	return false
}

// isReservedForAnother reports whether backfill or preemption has reserved resources for another job.
func (r *leadership) isReservedForAnother(in sched.Inputs, job *model.Job) bool {
	for range in.State.PreemptedJobs() {
		return true
	}
	_, own := r.planned[job.ID]
	return len(r.planned) > 1 || len(r.planned) == 1 && !own
}

// freeResources returns what the allocations leave of the nodes that the head can use.
func (r *leadership) freeResources(in sched.Inputs) freeResources {
	v := freeResources{licences: licences}
	for a := range in.State.Ledger.Allocations() {
		v.licences -= r.oracle.demands[a.Run.Job.Seq].licences
	}
	for n := range in.State.Nodes.Values() {
		node := freeNode{free: capacityOf(n.Hardware)}
		usable := in.Up(n.Name) && !n.Offline
		var slots resource.Set
		for h := range heldOn(in.State, n.Name) {
			node.free = node.free.plus(amountsOf(h.resources), -1)
			// A run that is resuming claims its cores, although another may still have them.
			if !h.lent || h.Status == ledger.Resuming {
				slots = slots.Union(h.resources.Slots)
				node.busy = true
				usable = usable && !h.Exclusive
			}
		}
		node.free.cores = n.Hardware.Cores - int64(slots.Len())
		if usable {
			v.nodes = append(v.nodes, node)
		}
	}
	return v
}

// checkUnrunnable checks that a job which can never run has neither a reservation nor an estimated start.
func (r *leadership) checkUnrunnable(explainer *sched.Explainer, job *model.Job) {
	_, reserved := r.planned[job.ID]
	if estimate := explainer.Rank(job).Estimate; reserved || estimate.Start != 0 || estimate.Unknown == "" {
		r.fail(turnedNegative, "job %s can never run, and has a place or the estimate %+v", job.ID, estimate)
	}
}

// checkSchedulerIdle is called when no waiting job can ever run. It checks that a further pass does not even look at a
// node.
func (r *leadership) checkSchedulerIdle(in sched.Inputs) {
	in.Up = func(name string) bool {
		r.fail(turnedNegative, "no waiting job can ever run, nothing has changed, and the scheduler looks at %s", name)
		return false
	}
	in.Suspect = in.Up
	r.scheduler.Plan(in)
}
