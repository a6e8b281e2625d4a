package sched

import (
	"cmp"
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/core/state/ledger"
)

// preemptionLevel returns a job's level. A job may preempt only jobs of a lower level. While preemption is off, every
// job has level zero.
func (in *Inputs) preemptionLevel(spec *model.Spec) int64 {
	if len(in.Policy.PreemptOrder) == 0 {
		return 0
	}
	queue := model.WithDefault(model.Queue{}, in.State.Queues.Get(spec.Queue))
	flags := in.Policy.PreemptFlagsOf(spec)
	switch {
	case !in.Policy.PreemptMarked && queue.Priority != nil && *queue.Priority >= in.Policy.PreemptQueuePrio:
		return 1 + *queue.Priority - in.Policy.PreemptQueuePrio
	case flags.Express:
		return 1
	case flags.Preemptible && !in.Policy.PreemptMarked:
		return -1
	}
	return 0
}

// mayOutrankAny reports whether the policy allows for running jobs of a lower level than this job's.
func (p *pass) mayOutrankAny(q *query) bool {
	return q.level > 0 || p.State.Billing.AtZero == model.LastAtZero ||
		q.level == 0 && !p.Policy.PreemptMarked && (p.Policy.PreemptOverSoft || p.Policy.AnyPreemptible())
}

// postponedAfterPreempting reports whether a job has preempted others, and was then postponed by the before_run hook,
// or repeatedly by an outage. It preempts nobody else, because it may be postponed again each time.
func (in *Inputs) postponedAfterPreempting(job *model.Job) bool {
	return job.HasPreempted && job.Comment.Kind == model.CommentPostponed || in.hasWastedPreemptions(job)
}

// hasWastedPreemptions is true only after an outage, because a job is held for any other failure. An array
// keeps the count for all its members.
func (in *Inputs) hasWastedPreemptions(job *model.Job) bool {
	if job.ID.IsMember() {
		job = cmp.Or(in.State.Jobs.Get(model.ArrayID(job.ID.Seq)), job)
	}
	return job.WastedPreemptions >= state.MaxWastedPreemptions
}

// tryPreempt reserves nodes for a job from the next instant, and preempts whatever jobs that takes. It takes none if
// enough are already stopping. It returns false, and preempts nothing, if the job would still not fit.
func (p *pass) tryPreempt(c *cluster, q *query, next *candidate) bool {
	if len(p.Policy.PreemptOrder) == 0 || c.reservation != nil || !p.mayOutrankAny(q) && !next.preempting {
		return false
	}
	soon := c.moveQuery(q, c.soon())
	soon.earlierVictims = p.victims
	placements, _ := c.fit(soon, p.previousStart(next).placements)
	if placements == nil {
		if p.postponedAfterPreempting(next.job) {
			return false
		}
		search := victimSearch{cluster: c, q: soon, preemptible: p.preemptibleBy(q)}
		victims := search.choose()
		if len(victims) == 0 {
			return false
		}
		placements = search.try(victims)
		if c.wouldRunLast(q, placements) {
			return false
		}
		p.addPreemption(q.job, placements, victims)
	}
	planned := c.recordStart(soon, placements)
	planned.preempting = true
	p.addToPlan(c, q, planned)
	return true
}

// addPreemption adds the command that preempts the victims for a job.
func (p *pass) addPreemption(job model.JobID, placements []state.Placement, victims victimSet) {
	command := &state.Preempt{For: job, Placements: placements}
	for _, id := range slices.SortedFunc(maps.Keys(victims), model.JobID.Compare) {
		command.Victims = append(command.Victims, state.Victim{Run: p.State.Jobs.Get(id).Run(), Method: victims[id]})
	}
	p.plan.Commands = append(p.plan.Commands, state.Command{Op: command})
	maps.Copy(p.victims, victims)
}

// resumePreempted lets each suspended victim wait for its cores again, once the job that preempted it has started or
// will not start.
func (p *pass) resumePreempted() {
	for job := range p.State.PreemptedJobs() {
		if !p.isStillPreempting(job.Suspension.PreemptedBy.Seq) {
			resume := &state.ResumePreempted{Run: job.Run()}
			p.plan.Commands = append(p.plan.Commands, state.Command{Op: resume})
		}
	}
}

// isStillPreempting reports whether the plan has a job, or any member of an array, waiting for its victims to stop.
func (p *pass) isStillPreempting(seq int64) bool {
	for _, planned := range p.plan.Planned {
		if planned.preempting && planned.job.Seq == seq {
			return true
		}
	}
	return false
}

// runningJob is a job that could be preempted, with its preemption level and its cores.
type runningJob struct {
	*model.Job
	level, cores int64
}

// runningJobs lists the jobs that run outside advance reservations, newest first.
func (p *pass) runningJobs() []runningJob {
	if p.running != nil {
		return p.running
	}
	p.running = []runningJob{}
	for a := range p.State.Ledger.Allocations() {
		if a.Status != ledger.Active && a.Status != ledger.Resuming || p.State.ReservationOf(a.Queue) != nil {
			continue
		}
		job := p.State.Jobs.Get(a.Run.Job)
		cores := job.Spec.AllocatedTotals(job.NodeResources).Amounts.Cores
		level := p.preemptionLevel(job.Spec)
		if p.isRunningLast(job) {
			level = unfundedLevel
		}
		p.running = append(p.running, runningJob{job, level, cores})
	}
	// Of jobs that started together, the lower level counts as the newer. If the higher did, it would be the one over a
	// soft limit, and two users' express jobs could preempt each other for ever.
	slices.SortFunc(p.running, func(a, b runningJob) int {
		return cmp.Or(cmp.Compare(b.Started, a.Started), cmp.Compare(a.level, b.level), b.ID.Compare(a.ID))
	})
	if p.Policy.PreemptOverSoft {
		p.demoteJobsOverSoftLimits()
	}
	return p.running
}

// demoteJobsOverSoftLimits gives the newest running jobs under each soft limit level -1, until the rest are within it.
func (p *pass) demoteJobsOverSoftLimits() {
	demoted := map[state.Scope]model.JobTotals{}
	for i, job := range p.running {
		quotas := p.softLimits(job.Spec)
		charge := job.Spec.OccupiedTotals(job.NodeResources)
		stillOver := func(q state.Quota) bool {
			return q.AmountIn(charge) > 0 && q.AmountIn(p.State.Used(q))-q.AmountIn(demoted[q.Scope]) > q.Max.Amount
		}
		if !slices.ContainsFunc(quotas, stillOver) {
			continue
		}
		p.running[i].level = min(job.level, -1)
		for j, quota := range quotas {
			// Several limits may have one scope, which must count the job only once.
			if !slices.ContainsFunc(quotas[:j], func(q state.Quota) bool { return q.Scope == quota.Scope }) {
				demoted[quota.Scope] = demoted[quota.Scope].Plus(charge, 1)
			}
		}
	}
}

// preemptibleBy lists the jobs that a job may preempt: the lowest level first, then the largest, then the newest.
func (p *pass) preemptibleBy(q *query) (jobs []runningJob) {
	given := q.spec.Resources.Get(resource.PreemptTargets)
	targets, _ := resource.ParseTargets(given.Text) // Admission has checked it.
	for _, job := range p.runningJobs() {
		targeted := given.Name == "" ||
			slices.ContainsFunc(targets, func(t resource.Target) bool { return p.matchesTarget(job.Spec, t) })
		allowed := !p.Policy.PreemptMarked || p.Policy.PreemptFlagsOf(job.Spec).Preemptible ||
			p.isRunningLast(job.Job)
		if job.level < q.level && allowed && targeted && p.victims[job.ID] == "" {
			jobs = append(jobs, job)
		}
	}
	slices.SortStableFunc(jobs, func(a, b runningJob) int {
		return cmp.Or(cmp.Compare(a.level, b.level), cmp.Compare(b.cores, a.cores))
	})
	return jobs
}

// matchesTarget reports whether a job is in the queue, or has the resource value, that one of preempt_targets names.
func (in *Inputs) matchesTarget(spec *model.Spec, t resource.Target) bool {
	if t.Resource == "" {
		return t.Value == spec.Queue
	}
	wanted, err := in.State.Catalog.Parse(t.Resource, t.Value)
	if err != nil {
		return false
	}
	own := spec.Resources.Get(wanted.Name)
	return own.Name != "" && (own.Text == wanted.Text || own.Type.Numeric() && own.Amount == wanted.Amount)
}
