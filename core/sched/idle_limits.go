package sched

import (
	"fmt"
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// This file applies max_idle, which is Maui's MAXIJOB. As the pass goes down the priority order, it counts each job
// that stays waiting as idle. Once a limit's count is full, the later jobs under that limit are blocked: they do not
// start, preempt or get a backfill reservation.
//
// A job's wait counts only from when it became idle. The state remembers that time, and each pass updates it.

// idleJob is a job that the pass has counted as idle.
type idleJob struct {
	id   model.JobID
	step int
}

func isIdleLimit(limit model.Limit) bool { return limit.Measure() == model.IdleJobs }

// idleLimits lists the limits on idle jobs that apply to a job.
func (in *Inputs) idleLimits(spec *model.Spec) []state.Quota {
	return in.schedulerLimits(spec, isIdleLimit)
}

// countAsIdle counts a job that stays waiting against its limits. It returns false if it has none.
func (p *pools) countAsIdle(q *query) bool {
	quotas := p.idleLimits(q.spec)
	if len(quotas) == 0 {
		return false
	}
	if p.idle == nil {
		p.idle = map[state.Scope][]idleJob{}
		p.idleSteps = map[model.JobID]int{}
	}
	if _, counted := p.idleSteps[q.job]; !counted {
		p.idleSteps[q.job] = q.step
		for _, quota := range quotas {
			p.idle[quota.Scope] = append(p.idle[quota.Scope], idleJob{q.job, q.step})
		}
	}
	return true
}

// isIdleLimitFull reports whether the jobs ahead of a job fill a limit at the query's start. Each counts until the
// start that it has been given.
func (p *pools) isIdleLimitFull(q *query, quota state.Quota) bool {
	ahead := p.idle[quota.Scope]
	// A job that is idle stays so until it starts.
	if step, counted := p.idleSteps[q.job]; counted && step < q.step || int64(len(ahead)) < quota.Max.Amount {
		return false
	}
	count := int64(0)
	for _, other := range ahead {
		if other.step >= q.step || other.id == q.job {
			continue
		}
		if q.Start <= p.soon() || !p.hasStartedBy(other.id, q.Start) {
			count++
		}
	}
	return count >= quota.Max.Amount
}

func (p *pools) hasStartedBy(id model.JobID, at model.Time) bool {
	planned, found := p.starts[id]
	return found && planned.start <= at
}

// checkIdleLimits checks that the job is among the idle jobs that its limits let the scheduler consider.
func (p *pools) checkIdleLimits(q *query, report func(obstacle)) {
	if p.idle == nil {
		return
	}
	for _, quota := range p.idleLimits(q.spec) {
		if !p.isIdleLimitFull(q, quota) {
			continue
		}
		report(obstacle{kind: model.AtLimit, text: func() string {
			return fmt.Sprintf("%s already has %s waiting ahead of this one, and the limit is %s",
				quota.Subject(), model.Plural(quota.Max.Amount, "job"), quota.Setting())
		}})
	}
}

// isBeyondIdleLimit reports whether a limit on idle jobs blocks a job.
func (p *pools) isBeyondIdleLimit(q *query) (blocked bool) {
	p.checkIdleLimits(q, func(obstacle) { blocked = true })
	return blocked
}

// idleEnds lists the times at which the idle jobs under a job's limits are to start.
func (p *pools) idleEnds(q *query) (ends []model.Time) {
	for _, quota := range p.idleLimits(q.spec) {
		for _, other := range p.idle[quota.Scope] {
			if planned, found := p.starts[other.id]; found {
				ends = append(ends, max(planned.start, p.soon()+1))
			}
		}
	}
	return ends
}

// countRestOfClass has the pass visit the job after one that it has skipped, only to count it as idle.
func (p *pass) countRestOfClass(skipped *candidate) {
	next := *skipped
	next.members = next.members.Minus(next.members.Lowest(1))
	if len(next.members) == 0 {
		job := p.nextToConsider(p.nextInClass(skipped.job))
		if job == nil || skipped.ownJobOnly {
			return
		}
		next = *p.newCandidate(job)
		next.OverSoft = skipped.OverSoft
	}
	next.countOnly = true
	p.push(&next)
}

// count is the step for a candidate that is only to be counted as idle.
func (p *pass) count(next *candidate) {
	q := &query{job: next.id(), spec: next.job.Spec, step: p.step, Window: model.Window{Start: p.Now}}
	if p.isBeyondIdleLimit(q) {
		p.blockedAt[p.classOf(next.job)] = p.step
		return
	}
	p.countAsIdle(q)
	p.countRestOfClass(next)
}

// idleSince returns from when a job's wait counts under its limits on idle jobs. It is zero if it has none.
func (in *Inputs) idleSince(spec *model.Spec, id model.JobID) model.Time {
	if len(in.idleLimits(spec)) == 0 {
		return 0
	}
	if since := in.State.IdleJobs.Get(id).Since; since != 0 {
		return since
	}
	return in.Now
}

// updateIdleJobs adds the command that makes the state's idle jobs those of a complete pass. If there are too many
// changes for one command, the next pass makes the rest.
func (p *pass) updateIdleJobs() {
	// While scheduling is off, the pass counts nothing, and the jobs keep their waits.
	if len(p.idleSteps) == 0 && p.State.IdleJobs.Len() == 0 || !p.State.Server.Scheduling {
		return
	}
	var change state.SetIdleJobs
	for _, id := range slices.SortedFunc(maps.Keys(p.idleSteps), model.JobID.Compare) {
		if p.State.IdleJobs.Get(id).Since == 0 && len(change.Add) < maxCommands {
			change.Add = append(change.Add, id)
		}
	}
	for id := range p.State.IdleJobs.Keys() {
		if _, isIdle := p.idleSteps[id]; !isIdle && len(change.Remove) < maxCommands && !p.isPaused(id) {
			change.Remove = append(change.Remove, id)
		}
	}
	if len(change.Add)+len(change.Remove) > 0 {
		p.plan.Commands = append(p.plan.Commands, state.Command{Op: &change})
	}
}

// isPaused reports whether a pass leaves out a job through no doing of its owner, because its queue is stopped or the
// hooks have yet to see it. Such a job keeps its wait.
func (p *pass) isPaused(id model.JobID) bool {
	job := p.State.Find(id)
	if job == nil || job.Startable() == 0 {
		return false
	}
	return !p.isScheduled(job.Spec.Queue) || p.HookResults != nil && p.hookResult(id) == nil
}
